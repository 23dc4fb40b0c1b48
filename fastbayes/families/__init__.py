"""Likelihoods with their sufficient statistics and priors, shared by every model."""

from .gaussian import Gaussian

__all__ = ["Gaussian"]
