"""Exact Bayesian samplers with their hot loops in Cython and C.

The public names are listed in ``__init__.pyi`` and load on first use.
"""

from importlib.util import find_spec

import lazy_loader

if find_spec("fastbayes.core._target") is None:
    raise ImportError(
        f"fastbayes was imported from {__path__[0]}, where its compiled modules are not built. "
        "Run `pip install .` in the root of that checkout."
    )

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
