"""The priors that SciPy lacks. Every other prior is a ``scipy.stats`` distribution."""

from .conjugate import NormalInverseGamma, NormalInverseWishart
from .reference import Flat, Jeffreys

__all__ = ["Flat", "Jeffreys", "NormalInverseGamma", "NormalInverseWishart"]
