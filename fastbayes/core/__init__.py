"""Random streams, vector targets and small linear algebra: the Cython face of csrc/."""
