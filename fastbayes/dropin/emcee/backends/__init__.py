"""Where the steps are kept: in memory, or in an HDF5 file."""

from .hdf import HDFBackend
from .memory import Backend

__all__ = ["Backend", "HDFBackend"]
