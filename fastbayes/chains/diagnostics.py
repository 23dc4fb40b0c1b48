"""Rank-normalised split R-hat, effective sample sizes and Monte Carlo errors.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). Every
function takes draws of shape (chain, draw) and gives a float, or (chain, draw, ...) and gives an
array. Draws that say nothing (fewer than 4 per chain, not finite, or all equal) give NaN, which
passes no threshold; the one exception is that equal draws have a Monte Carlo error of 0.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._diagnostics import Spread, fold, normal_scores, score_table, sort_with_order

Floats = NDArray[np.float64]

MOST_RHAT = 1.01
LEAST_ESS = 400
FEWEST_DRAWS = 4

_score_table = lru_cache(maxsize=2)(score_table)


def rhat(x: ArrayLike) -> Any:
    """Return the larger of the bulk and folded split R-hat. One chain is compared with itself.

    Examples
    --------
    >>> rhat(np.random.default_rng(0).normal(size=(4, 1000))) < 1.01
    True
    """
    return _each_trace(x, Trace.rhat)


def ess_bulk(x: ArrayLike) -> Any:
    """Return the effective sample size of the rank-normalised draws.

    Examples
    --------
    >>> round(ess_bulk(np.random.default_rng(0).normal(size=(4, 1000))), -3)
    4000.0
    """
    return _each_trace(x, Trace.ess_bulk)


def ess_tail(x: ArrayLike) -> Any:
    """Return the smaller effective sample size of the 5% and 95% quantiles.

    Examples
    --------
    >>> round(ess_tail(np.random.default_rng(0).normal(size=(4, 1000))), -3)
    4000.0
    """
    return _each_trace(x, Trace.ess_tail)


def ess_mean(x: ArrayLike) -> Any:
    """Return the effective sample size of the draws as they are.

    Examples
    --------
    >>> round(ess_mean(np.random.default_rng(0).normal(size=(4, 1000))), -3)
    4000.0
    """
    return _each_trace(x, Trace.ess_mean)


def mcse_mean(x: ArrayLike) -> Any:
    """Return the Monte Carlo standard error of the mean.

    Examples
    --------
    >>> round(mcse_mean(np.random.default_rng(0).normal(size=(4, 2500))), 2)
    0.01
    """
    return _each_trace(x, Trace.mcse_mean)


def _each_trace(x: ArrayLike, statistic: Callable[["Trace"], float]) -> Any:
    values = np.asarray(x)
    if values.ndim < 2:
        raise ValueError(f"x must have shape (chain, draw, ...); got {values.shape}.")
    if values.ndim == 2:
        return statistic(Trace(values))
    scalars = values.reshape(*values.shape[:2], math.prod(values.shape[2:]))
    return np.reshape([statistic(trace) for trace in traces(scalars)], values.shape[2:])


def traces(values: NDArray[Any]) -> Iterator["Trace"]:
    """Yield each scalar's trace, from shape (chain, draw, scalar)."""
    return (Trace(values[:, :, column]) for column in range(values.shape[2]))


class Trace:
    """The (chain, draw) values of one scalar. Its diagnostics share one sort."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = np.ascontiguousarray(values, dtype=float)
        n_chains, n_draws = self.values.shape
        low, high = (self.values.min(), self.values.max()) if self.values.size else (0.0, math.nan)
        self.constant = bool(low == high)
        self.informative = n_draws >= FEWEST_DRAWS and -math.inf < low < high < math.inf
        # In these units, squares neither overflow nor vanish.
        self.unit = float(max(-low, high)) if -math.inf < low < high < math.inf else 1.0
        half, even = n_draws // 2, self.values
        if n_draws % 2:
            even = np.concatenate([even[:, :half], even[:, half + 1 :]], axis=1)
        self.halves = even.reshape(2 * n_chains, half)

    def passes(self) -> bool:
        """Whether R-hat and both effective sample sizes meet the standard rule."""
        return (
            self.ess_bulk() > LEAST_ESS and self.rhat() < MOST_RHAT and self.ess_tail() > LEAST_ESS
        )

    def rhat(self) -> float:
        if not self.informative:
            return math.nan
        bulk, folded = self._bulk.scale_reduction(), self._folded_reduction
        return folded if math.isnan(bulk) or folded > bulk else bulk

    def ess_bulk(self) -> float:
        return self._bulk.effective_size() if self.informative else math.nan

    def ess_tail(self) -> float:
        return self._tail_size if self.informative else math.nan

    def ess_mean(self) -> float:
        return Spread(self.halves / self.unit).effective_size() if self.informative else math.nan

    def mcse_mean(self) -> float:
        if not self.informative:
            return 0.0 if self.constant and self.values.shape[1] >= FEWEST_DRAWS else math.nan
        return self.sd / math.sqrt(self.ess_mean())

    @cached_property
    def mean(self) -> float:
        if self.constant:
            return float(self.values.flat[0])
        with np.errstate(all="ignore"):
            return self.unit * float((self.values / self.unit).sum() / self.values.size)

    @cached_property
    def sd(self) -> float:
        if self.constant or not self.values.size:
            return 0.0 if self.constant else math.nan
        with np.errstate(all="ignore"):
            centred = self.values / self.unit - self.mean / self.unit
            return self.unit * math.sqrt(np.square(centred, out=centred).sum() / (centred.size - 1))

    def quantile(self, level: float) -> float:
        place, fraction = divmod(level * (self.values.size - 1), 1)
        low, high = self._ordered.take([int(place), int(place) + 1], mode="clip").tolist()
        return low if low == high else low * (1 - fraction) + high * fraction

    @cached_property
    def _sorted(self) -> tuple[Floats, NDArray[np.intp]]:
        return sort_with_order(self.halves.ravel())

    @cached_property
    def _ordered(self) -> Floats:
        """Unlike the halves, this has the middle draw of an odd number."""
        is_same = self.informative and self.halves.size == self.values.size
        return self._sorted[0] if is_same else np.sort(self.values, axis=None)

    @cached_property
    def _bulk(self) -> Spread:
        return self._ranked(*self._sorted)

    @cached_property
    def _folded_reduction(self) -> float:
        ordered, middle = self._sorted[0], self.halves.size // 2
        median = ordered[middle - 1] / 2 + ordered[middle] / 2
        return self._ranked(*fold(*self._sorted, median)).scale_reduction()

    @cached_property
    def _tail_size(self) -> float:
        # Any cut between two neighbouring draws gives the same indicator as the lower one.
        cuts = (self._ordered[int(level * (self.values.size - 1))] for level in (0.05, 0.95))
        return min(Spread((self.halves <= cut).astype(float)).effective_size() for cut in cuts)

    def _ranked(self, ordered: Floats, order: NDArray[np.intp]) -> Spread:
        scores = normal_scores(ordered, order, _score_table(order.size))
        return Spread(scores.reshape(self.halves.shape))
