"""The Jeffreys-Zellner-Siow t test (Rouder, Speckman, Sun, Morey and Iverson 2009).

Under the alternative the effect size is Cauchy(0, scale); under the null it is 0. Both have
p(variance) = 1 / variance, and two samples share a flat prior on their grand mean. That is a
regression on one column under a g-prior, with g ~ InvGamma(1/2, effective rows * scale^2 / 2).
"""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, stdtr

from ..chains.settings import check_choice, check_positive
from .arguments import finite_vector
from .comparison import BayesFactor
from .g_prior import inverse_gamma, log_bayes_factor
from .weights import Floats, normalized


def ttest(
    x: Any,
    y: Any = None,
    paired: bool = False,
    scale: float = 2**-0.5,
    *,
    alternative: str = "two-sided",
) -> BayesFactor:
    """Return the Bayes factor for an effect over no effect, by the JZS t test.

    Parameters
    ----------
    x : array of shape (n,)
    y : array, optional
        A second sample with the same variance. Without it, the null is that x has mean 0.
    paired : bool
        Test the differences ``x - y``.
    scale : float
        The scale of the Cauchy prior on the effect size, in standard deviations.
    alternative : {"two-sided", "greater", "less"}
        A one-sided test keeps that half of the prior; "greater" means x above y.

    Examples
    --------
    >>> import fastbayes as fb
    >>> gain = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]
    >>> fb.ttest(gain)
    BayesFactor(17.26; log 2.8483)
    """
    check_choice("paired", bool(paired) if isinstance(paired, np.bool) else paired, (False, True))
    check_positive("scale", scale, optional=False)
    if not 1e-100 < scale < 1e100:
        raise ValueError(f"scale must lie between 1e-100 and 1e100; got {scale!r}.")
    check_choice("alternative", alternative, ("two-sided", "greater", "less"))
    t, dof, effective_rows = _t_statistic(_samples(x, y, paired))
    unexplained = np.array(dof / (dof + t * t))
    g, log_weights = inverse_gamma(1 / 2, effective_rows * scale**2 / 2, 1, t * t)
    log_weights += log_bayes_factor(g, 1, dof + 1, unexplained)
    if alternative != "two-sided":
        # Given g, the effect's posterior is Student's t; this is its location over its scale.
        ratio = t * np.sqrt(g / (1 + g) * (dof + 1) / (dof + t * t / (1 + g)))
        log_weights += math.log(2) + _log_cdf(
            ratio if alternative == "greater" else -ratio, dof + 1
        )
    return BayesFactor(float(normalized(log_weights)[1]))


def _samples(x: Any, y: Any, paired: bool) -> list[Floats]:
    first = finite_vector("x", x)
    if y is None:
        if paired:
            raise ValueError("paired=True needs y.")
        return [first]
    if np.ndim(y) == 0:
        raise ValueError(f"y must be a sample. To test for a mean of {y}, pass x - {y}.")
    second = finite_vector("y", y)
    if paired and len(first) != len(second):
        raise ValueError(f"paired=True needs equal lengths; x has {len(first)}, y {len(second)}.")
    return [first / 2 - second / 2] if paired else [first, second]


def _t_statistic(samples: list[Floats]) -> tuple[float, int, float]:
    dof = sum(len(sample) - 1 for sample in samples)
    if dof < 1:
        raise ValueError("x and y hold too few values to estimate a variance.")
    ends = [(float(sample.min()), float(sample.max())) for sample in samples]
    if all(low == high for low, high in ends):
        raise ValueError("The values in x and y do not vary, so the t statistic is undefined.")
    size = max(max(-low, high) for low, high in ends)
    if not 1e-100 < size < 1e100:  # t has no units, but squares can overflow
        samples = [sample / size for sample in samples]
    means = [sample.mean() for sample in samples]
    deviations = [sample - mean for sample, mean in zip(samples, means, strict=True)]
    variance = sum(values @ values for values in deviations) / dof
    effective_rows = 1 / sum(1 / len(sample) for sample in samples)
    if variance < (1e-100 * means[0] - 1e-100 * sum(means[1:])) ** 2:
        raise ValueError("x and y vary by less than 1e-100 of their difference; t overflows.")
    return (means[0] - sum(means[1:])) * math.sqrt(effective_rows / variance), dof, effective_rows


def _log_cdf(t: Floats, dof: float) -> Floats:
    """Where the tail underflows, the first two terms of its expansion stand in."""
    cdf = stdtr(dof, t)
    far = cdf < 1e-290
    logs = np.log(np.where(far, 1.0, cdf))
    squares = t[far] ** 2
    logs[far] = (
        -dof / 2 * np.log1p(squares / dof)
        + 0.5 * np.log1p(dof / squares)
        - math.log(dof)
        - betaln(dof / 2, 0.5)
        + np.log1p(-dof / ((dof + 2) * squares))
    )
    return logs
