"""Rank-normalised split R-hat, effective sample sizes and Monte Carlo errors.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). Every
function takes draws of shape (chain, draw) and gives a float, or (chain, draw, ...) and gives an
array. Draws that say nothing (fewer than 4 per chain, not finite, or all equal) give NaN, which
passes no threshold; the one exception is that equal draws have a Monte Carlo error of 0.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from ._diagnostics import autocorrelation_time, fold, normal_scores, sort_with_order

Floats = NDArray[np.float64]

MOST_RHAT = 1.01
LEAST_ESS = 400
FEWEST_DRAWS = 4
MOST_DIRECT_LAGS = 256
SLAB = 10_000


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
    result = np.empty(values.shape[2:])
    for index in np.ndindex(result.shape):
        result[index] = statistic(Trace(values[:, :, *index]))
    return result if result.ndim else float(result)


class Trace:
    """The (chain, draw) values of one scalar. Its diagnostics share one sort."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = np.ascontiguousarray(values, dtype=float)
        n_chains, n_draws = self.values.shape
        low, high = (self.values.min(), self.values.max()) if self.values.size else (0.0, math.nan)
        self.constant = bool(low == high)
        self.informative = n_draws >= FEWEST_DRAWS and -math.inf < low < high < math.inf
        half = n_draws // 2
        even = np.delete(self.values, half, axis=1) if n_draws % 2 else self.values
        self.halves = even.reshape(2 * n_chains, half)

    def passes(self) -> bool:
        """Whether R-hat and both effective sample sizes meet the standard rule."""
        return (
            self.ess_bulk() > LEAST_ESS and self.rhat() < MOST_RHAT and self.ess_tail() > LEAST_ESS
        )

    def rhat(self) -> float:
        if not self.informative:
            return math.nan
        ordered, middle = self._sorted[0], self.halves.size // 2
        folded = self._scores(*fold(*self._sorted, ordered[middle - 1 : middle + 1].mean()))
        return float(np.fmax(_scale_reduction(self._bulk), _scale_reduction(folded)))

    def ess_bulk(self) -> float:
        return _effective_size(self._bulk) if self.informative else math.nan

    def ess_tail(self) -> float:
        if not self.informative:
            return math.nan
        flat = self.values.ravel()
        ordered = self._sorted[0] if self.halves.size == flat.size else np.sort(flat)
        # Any cut between two neighbouring draws gives the same indicator as the lower one.
        cuts = ordered[[int(level * (flat.size - 1)) for level in (0.05, 0.95)]]
        return min(_effective_size((self.halves <= cut).astype(float)) for cut in cuts)

    def ess_mean(self) -> float:
        return (
            _effective_size(self.halves / np.abs(self.values).max())
            if self.informative
            else math.nan
        )

    def mcse_mean(self) -> float:
        if not self.informative:
            return 0.0 if self.constant and self.values.shape[1] >= FEWEST_DRAWS else math.nan
        unit = np.abs(self.values).max()  # so that squares neither overflow nor vanish
        sd = unit * np.std(self.values / unit, ddof=1)
        return float(sd / math.sqrt(_effective_size(self.halves / unit)))

    @cached_property
    def _sorted(self) -> tuple[Floats, NDArray[np.intp]]:
        return sort_with_order(self.halves.ravel())

    @cached_property
    def _bulk(self) -> Floats:
        return self._scores(*self._sorted)

    def _scores(self, ordered: Floats, order: NDArray[np.intp]) -> Floats:
        return normal_scores(ordered, order, _score_table(order.size)).reshape(self.halves.shape)


@lru_cache(maxsize=2)
def _score_table(size: int) -> Floats:
    """Blom's normal scores of the ranks 1, 1.5, 2, ..., size."""
    lower = ndtri((np.arange(size) / 2 + 5 / 8) / (size + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])


def _scale_reduction(chains: Floats) -> float:
    n_draws = chains.shape[1]
    means = chains.mean(axis=1)
    if (chains[:, 0] == chains[:, -1]).all() and (chains == chains[:, :1]).all():
        return math.inf if np.ptp(means) else math.nan
    centred = chains - means[:, None]
    within = _dot(centred, centred) / (chains.size - len(chains))
    return math.sqrt(means.var(ddof=1) / within + (n_draws - 1) / n_draws)


def _effective_size(chains: Floats) -> float:
    n_chains, n_draws = chains.shape
    means = chains.mean(axis=1)
    centred = chains - means[:, None]
    sums = [_dot(centred, centred)]
    pooled = sums[0] / chains.size + means.var(ddof=1)
    if pooled == 0:
        return float(chains.size)
    within = sums[0] / (n_chains * (n_draws - 1))

    def time_from(lagged_sums: ArrayLike) -> float | None:
        correlations = 1 - (within - np.asarray(lagged_sums) / chains.size) / pooled
        return autocorrelation_time(correlations, n_draws)

    # A chain that mixes well needs a few lags, and those cost far less than a transform.
    time = None
    while time is None and len(sums) < MOST_DIRECT_LAGS:
        for lag in range(len(sums), min(len(sums) * 3 // 2 + 7, n_draws)):
            sums.append(_dot(centred[:, lag:], centred[:, :-lag]))
        time = time_from(sums)
    if time is None:
        time = time_from(lagged_products(centred))
    assert time is not None
    return chains.size / max(time, 1 / math.log10(chains.size))


def _dot(first: Floats, second: Floats) -> float:
    """In slabs too short for BLAS to wake its threads, which stall on a busy machine."""
    slabs = (slice(start, start + SLAB) for start in range(0, first.shape[1], SLAB))
    return sum(float(np.vecdot(first[:, slab], second[:, slab]).sum()) for slab in slabs)


def lagged_products(centred: Floats) -> Floats:
    """Return sum_t x[t] x[t + lag] for every lag, summed over the rows."""
    length = centred.shape[-1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), padded)[:length]
