"""Likelihoods with their sufficient statistics and priors, shared by every model."""

from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .gaussian import Gaussian, StudentT
from .multinomial import Multinomial
from .rates import Exponential, Poisson

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Exponential",
    "Gaussian",
    "Multinomial",
    "Poisson",
    "StudentT",
]
