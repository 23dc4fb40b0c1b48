"""Settings for the tests and for the examples in the docstrings."""

import os

os.environ["MPLBACKEND"] = "Agg"
# The tests already run in parallel.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
