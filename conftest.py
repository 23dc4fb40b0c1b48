"""Settings for the tests and for the examples in the docstrings."""

import os
import signal
from importlib.util import find_spec

os.environ["MPLBACKEND"] = "Agg"
# The tests already run in parallel.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
# A job that a shell starts in the background ignores Ctrl-C, and its tests would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# h5py has no wheels for the newest Python.
collect_ignore = [] if find_spec("h5py") else ["fastbayes/dropin/emcee/backends/hdf.py"]
