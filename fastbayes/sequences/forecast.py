"""The steps that follow a sequence."""

from dataclasses import dataclass

import numpy as np

from ..families import _records
from ..families.base import Model
from ..rows.table import Floats
from .posterior import ParameterDraws

POOL_ROWS = 4000
BLOCK = 256  # steps


@dataclass(frozen=True)
class Forecast:
    """The next steps of a sequence, as `HiddenMarkovModel.forecast` returns them.

    Attributes
    ----------
    state_proba : ndarray of shape (n_steps, n_states)
        The probability of each state.
    mean, low, high : ndarray of shape (n_steps, n_features)
        The predictive mean, and the ends of the equal-tailed predictive interval.
    """

    state_proba: Floats
    mean: Floats
    low: Floats
    high: Floats


def forecast(
    model: Model, draws: ParameterDraws, laws: Floats, size: int, n_steps: int, level: float
) -> Forecast:
    """``laws`` has each draw's probabilities for the first step. The mean is exact given the draws.
    The interval comes from simulated rows for each state, weighted by its probability."""
    kernel, columns = model.kernel(), draws.columns.ravel()
    predictives = draws.predictives.reshape(len(columns), -1)
    means = _records.column_moments(kernel, predictives, True)[0]
    values = np.hstack([np.eye(size)[columns], means])
    expected, visits = _expectations(laws, draws.tables[:, :-1], values, n_steps)
    state_proba, mean = np.hsplit(expected, [size])

    odds, states = visits + 1e-100, np.unique(columns)
    owners = (np.flatnonzero(columns == state) for state in states)
    # Evenly spaced points give each draw its share of the pool.
    points = (np.arange(POOL_ROWS) + 0.5) / POOL_ROWS
    picks = [own[np.searchsorted(odds[own].cumsum() / odds[own].sum(), points)] for own in owners]
    rows = _records.sample_rows(kernel, predictives, np.ravel(picks), 0)
    pools = _in_columns(model, rows).reshape(len(states), POOL_ROWS, -1)
    tails = (1 - level) / 2, (1 + level) / 2
    ends = [_quantiles(pool, state_proba[:, states], tails) for pool in np.moveaxis(pools, 2, 0)]
    steps = np.minimum(np.arange(n_steps), len(expected) - 1)
    results = state_proba, _in_columns(model, mean), *np.stack(ends, axis=2)
    return Forecast(*(result[steps] for result in results))


def _expectations(
    laws: Floats, matrices: Floats, values: Floats, n_steps: int
) -> tuple[Floats, Floats]:
    """Return each step's mean of the values, which have a line for each draw and state, and the
    expected visits to those. The steps end early once their law has stopped changing."""
    laws = laws[:, None] / len(laws)
    while laws.shape[1] < min(n_steps, BLOCK):
        laws, matrices = np.hstack([laws, laws @ matrices]), matrices @ matrices
    blocks, visits = [], np.zeros(len(values))
    for first in range(0, n_steps, BLOCK):
        lines = laws[:, : n_steps - first].swapaxes(0, 1).reshape(-1, len(values))
        blocks.append(lines @ values)
        visits += lines.sum(axis=0)
        if np.ptp(lines, axis=0).sum() < 1e-12:
            visits += lines[-1] * (n_steps - first - len(lines))
            break
        laws = laws @ matrices
    return np.concatenate(blocks), visits


def _in_columns(model: Model, modelled: Floats) -> Floats:
    return model.layout.fold(model.scaling.restore(modelled))


def _quantiles(pools: Floats, weights: Floats, tails: tuple[float, float]) -> Floats:
    """The quantiles of each line of weights' mixture of the pools, by bisection: (tail, line)."""
    order = np.argsort(pools, axis=None)
    below = np.eye(len(pools), dtype=np.int16)[order // POOL_ROWS].cumsum(axis=0, dtype=np.int16)
    goals = POOL_ROWS * np.array(tails)[:, None]
    low, high = np.zeros((2, len(weights)), int), np.full((2, len(weights)), len(order) - 1)
    while np.any(low < high):
        middle = (low + high) // 2
        reached = np.vecdot(weights, below[middle]) >= goals
        high = np.where(reached, middle, high)
        low = np.minimum(np.where(reached, low, middle + 1), high)
    return pools.ravel()[order[high]]
