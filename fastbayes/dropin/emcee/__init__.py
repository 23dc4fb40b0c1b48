"""The interface of emcee 3, on fastbayes's compiled moves.

Examples
--------
>>> import numpy as np
>>> from fastbayes.dropin import emcee
>>> sampler = emcee.EnsembleSampler(16, 2, lambda x: -x @ x / 2)
>>> state = sampler.run_mcmc(np.random.default_rng(0).normal(size=(16, 2)), 100)
>>> sampler.get_chain().shape
(100, 16, 2)
"""

from . import autocorr, backends, moves
from .ensemble import EnsembleSampler, walkers_independent
from .state import VERSION as __version__
from .state import State

__all__ = [
    "EnsembleSampler",
    "State",
    "__version__",
    "autocorr",
    "backends",
    "moves",
    "walkers_independent",
]
