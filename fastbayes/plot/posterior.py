"""The picture of one parameter's prior and posterior."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from ..chains.intervals import check_level
from ..inference.result import Posterior

N_POINTS = 400


def posterior(
    post: Posterior,
    parameter: str | None = None,
    *,
    level: float = 0.95,
    color: Any = "C0",
    ax: Any = None,
) -> Any:
    """Plot a parameter's marginal posterior over its prior, with its mean and an interval.

    Parameters
    ----------
    post : the result of `fb.posterior`
    parameter : str, optional
        One of ``post.labels``. The default is the first.
    level : float
        The probability of the shaded, equal-tailed interval.
    color : color
    ax : Axes, optional

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> from scipy import stats
    >>> post = fb.posterior("bernoulli", [1, 0, 1, 1], prior=stats.beta(2, 2))
    >>> posterior(post).get_xlabel()
    'p'
    """
    if not isinstance(post, Posterior):
        raise TypeError(f"post must be the result of fb.posterior; got {type(post).__name__}.")
    check_level(level)
    marginal, label = post.marginal(parameter), parameter or post.labels[0]
    first, low, high, last = marginal.ppf(
        np.array([0.002, (1 - level) / 2, (1 + level) / 2, 0.998])
    )
    # Room for the prior to show, but a heavy tail does not set the scale.
    span = np.ptp(marginal.ppf(np.array([0.05, 0.95])))
    left, right = min(low, max(first, low - span)), max(high, min(last, high + span))
    left, right = left - span / 2, right + span / 2
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    shaded = {"color": color, "alpha": 0.25, "linewidth": 0, "label": f"{100 * level:g}% interval"}
    if marginal.discrete:
        x = np.arange(np.floor(left) - 1, np.ceil(right) + 2)
        density = marginal.pdf(x)
        ax.step(x, density, where="mid", color=color, label="posterior")
        ax.bar(x, density * ((low <= x) & (x <= high)), 1, **shaded)
    else:
        # Quantiles join the even grid, so that a narrow mode is not stepped over.
        x = np.union1d(
            np.linspace(left, right, N_POINTS), marginal.ppf(np.linspace(0.002, 0.998, 150))
        )
        x = np.union1d(x[(left <= x) & (x <= right)], [low, high])
        density = marginal.pdf(x)
        ax.plot(x, density, color=color, label="posterior")
        ax.fill_between(x, density, where=(low <= x) & (x <= high), **shaded)
    prior = post.prior_pdf(x, parameter)
    if prior is not None:
        ax.plot(x, prior, color="0.45", linestyle="--", label="prior")
    means = post.mean()
    flat = np.concatenate(list(means.values()) if isinstance(means, dict) else [means], axis=None)
    if np.isfinite(mean := flat[post.labels.index(label)]):
        ax.axvline(mean, color=color, linestyle=":", label="mean")
    possible = x[(density > 0) if prior is None else (density > 0) | (prior > 0)]
    # A density that is infinite at a bound does not set the scale either.
    tallest = np.interp(marginal.ppf(np.linspace(0.15, 0.85, 71)), x, density).max()
    top = density[np.isfinite(density)].max()
    if top > 3 * tallest and x[density.argmax()] in x[density > 0][[0, -1]]:
        top = tallest
    if prior is not None:
        top = max(top, min(prior.max(), 2 * top))
    ax.set(xlabel=label, ylabel="density", ylim=(0, 1.08 * top))
    if np.ptp(possible) > 0:
        ax.set_xlim(possible[0], possible[-1])
    ax.legend(frameon=False)
    return ax
