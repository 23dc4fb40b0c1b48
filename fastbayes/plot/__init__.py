"""Pictures of fitted models; needs the ``plot`` extra. Each takes ``ax`` and returns it."""

from importlib.util import find_spec

import lazy_loader

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        "fastbayes.plot needs matplotlib, the plot extra. Run `pip install matplotlib`.",
        name="matplotlib",
    )

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Bound now, or importing the module of the same name would hide the function.
posterior = __getattr__("posterior")
