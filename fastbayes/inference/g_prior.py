"""Integrals over g, the ratio of a Gaussian prior's variance to that of the data's estimate.

Every integrand is smooth and dies away at both ends of the log g axis, so the trapezoid rule is
exact to rounding once its step resolves the peak.
"""

import math

import numpy as np

from .weights import Floats

TAIL = 40.0  # every integrand falls at least as fast as g^(-5/8) beyond its peak


def inverse_gamma(
    shape: float, scale: float, n_coefficients: int, reach: float
) -> tuple[Floats, Floats]:
    """Return nodes and log weights for g ~ InvGamma(shape, scale): Student-t coefficients.

    ``reach`` is the largest g that the data could favour.
    """
    low = math.log(scale / (n_coefficients + 1)) - 4
    log_g, step = _grid(low, math.log(max(scale, reach)) + TAIL, n_coefficients)
    log_ratio = math.log(scale) - log_g
    log_density = shape * log_ratio - np.exp(log_ratio) - math.lgamma(shape)
    return np.exp(log_g), log_density + math.log(step)


def uniform_share(centre: float, n_coefficients: int, reach: float) -> tuple[Floats, Floats]:
    """Return nodes and log weights for g / (g + centre) ~ Uniform(0, 1)."""
    log_centre = math.log(centre)
    log_g, step = _grid(log_centre - TAIL, math.log(max(centre, reach)) + TAIL, n_coefficients)
    offset = log_g - log_centre
    return np.exp(log_g), offset - 2 * np.logaddexp(0, offset) + math.log(step)


def log_bayes_factor(g: Floats, n_coefficients: int, dof: float, unexplained: Floats) -> Floats:
    """Return the log evidence for a g-prior model over the model without its coefficients.

    ``unexplained`` is 1 - R^2, and ``dof`` the rows less the coefficients that both models share.
    """
    # (1 + g u) / (1 + g), in whichever form keeps its digits.
    explained = g * (1 - unexplained) / (1 + g)
    with np.errstate(divide="ignore"):
        left = np.where(
            explained < 0.5, np.log1p(-explained), np.log1p(g * unexplained) - np.log1p(g)
        )
    return -0.5 * (n_coefficients * np.log1p(g) + dof * left)


def _grid(low: float, high: float, n_coefficients: int) -> tuple[Floats, float]:
    step = 0.7 / math.sqrt((n_coefficients + 1) / 2 + 6)
    return np.arange(low, min(high, 600.0), step), step
