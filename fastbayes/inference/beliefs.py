"""What every route gives a `Posterior`: a distribution over the flat vector of parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .weights import Floats, systematic

ZOOM = np.linspace(0, 1, 17)


@dataclass(frozen=True)
class Marginal:
    """One parameter's distribution. Both functions take arrays.

    Attributes
    ----------
    ppf : callable
        The quantile at each probability.
    pdf : callable
        The density at each value, or the probability if ``discrete``.
    discrete : bool

    Examples
    --------
    >>> import fastbayes as fb
    >>> marginal = fb.posterior("bernoulli", [1], prior=fb.priors.Flat(0, 1)).marginal("p")
    >>> marginal.ppf([0.25, 0.81]).round(3), marginal.pdf([0.25]).round(3)
    (array([0.5, 0.9]), array([0.5]))
    """

    ppf: Callable[[Any], Any]
    pdf: Callable[[Any], Any]
    discrete: bool = False


class Belief(ABC):
    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """Return the means and the standard deviations."""

    @abstractmethod
    def marginal(self, entry: int) -> Marginal: ...

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Return rows of parameters."""

    def points(self, most: int) -> tuple[Floats, Floats]:
        """Return weighted rows of parameters that stand for the distribution."""
        return self.sample(most, np.random.default_rng(0)), np.full(most, 1 / most)


class Points(Belief):
    """Weighted rows of parameters. Where ``discrete``, a quantile is one of the values."""

    def __init__(self, theta: Floats, weights: Floats | None = None, discrete: Any = False) -> None:
        self.theta, self.discrete = theta, np.broadcast_to(discrete, theta.shape[1])
        self.weights = np.full(len(theta), 1 / len(theta)) if weights is None else weights

    def moments(self) -> tuple[Floats, Floats]:
        centre = self.theta[self.weights.argmax()]
        mean = centre + self.weights @ (self.theta - centre)
        return mean, np.sqrt(self.weights @ np.square(self.theta - mean))

    def marginal(self, entry: int) -> Marginal:
        order = np.argsort(self.theta[:, entry])
        values, weights = self.theta[order, entry], self.weights[order]
        totals = np.cumsum(weights)

        def mass(low: Floats, high: Floats) -> Floats:
            below = np.append(0, totals)
            return below[np.searchsorted(values, high)] - below[np.searchsorted(values, low)]

        if self.discrete[entry]:
            return Marginal(
                lambda shares: values[np.searchsorted(totals[:-1], shares)],
                lambda x: mass(x - 0.5, x + 0.5),
                discrete=True,
            )

        def ppf(shares: Floats) -> Floats:
            return np.interp(shares, totals - weights / 2, values)

        def pdf(x: Floats) -> Floats:
            """Windows as wide as suits the densest part, averaged to make them smooth."""
            marks = ppf(np.linspace(0.05, 0.95, 10))
            widths = np.diff(marks).min() * 12 * len(values) ** -0.2 * np.linspace(0.2, 1, 16)
            widths = widths.reshape(-1, *[1] * np.ndim(x))
            low, high = (np.clip(x + side * widths, *values[[0, -1]]) for side in (-1, 1))
            density = mass(low, high).sum(axis=0) / np.maximum((high - low).sum(axis=0), 1e-300)
            return np.where((values[0] <= x) & (x <= values[-1]), density, 0.0)

        return Marginal(ppf, pdf)

    def points(self, most: int) -> tuple[Floats, Floats]:
        if len(self.theta) <= most:
            return self.theta, self.weights
        return self.theta[systematic(self.weights, most, 0.5)], np.full(most, 1 / most)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.choice(self.theta, count, p=self.weights)


def shortest_interval(marginal: Marginal, level: float) -> tuple[float, float]:
    """Return the narrowest interval with this probability, by zooming in on its lower tail."""
    low, high = 0.0, 1 - level
    for _ in range(7):
        tails = low + (high - low) * ZOOM
        ends = marginal.ppf(np.array([tails, np.minimum(tails + level, 1.0)]))
        with np.errstate(invalid="ignore"):  # both ends may have overflowed
            best = int(np.fmin(ends[1] - ends[0], np.inf).argmin())
        low, high = tails[max(best - 1, 0)], tails[min(best + 1, len(tails) - 1)]
    return float(ends[0, best]), float(ends[1, best])
