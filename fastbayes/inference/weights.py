"""Weights that are given by their logarithms."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool]
Indices = NDArray[np.intp]

N_TAIL_WEIGHTS = 30


def normalized(log_weights: Floats) -> tuple[Floats, Floats]:
    """Return weights that sum to 1 along the last axis, and the log of their former sum."""
    top = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, (top + np.log(total))[..., 0]


def pareto_tail(log_weights: Floats) -> tuple[float, float]:
    """Return the tail index of importance weights, and the share of their mean that is unseen.

    The index is Hill's, from the largest weights; above 1/2 they have no variance. The share is
    what such a tail holds beyond the largest weight that a sample of this size is likely to meet.
    """
    weights = normalized(log_weights)[0]
    count = min(N_TAIL_WEIGHTS, int(np.count_nonzero(weights)) // 5)
    if count < 2:
        return 0.0, 0.0
    top = np.partition(weights, -count - 1)[-count - 1 :]
    index = min(float(np.log(top[1:]).mean() - np.log(top[0])), 0.8)
    return index, float(top[0] * count**index * index / (1 - index))


def systematic(weights: Floats, count: int, offset: float) -> NDArray[np.intp]:
    """Return ``count`` indices in order, each about as often as its weight says."""
    totals = np.cumsum(weights)
    marks = (np.arange(count) + offset) * (totals[-1] / count)
    return np.minimum(np.searchsorted(totals, marks, side="right"), len(weights) - 1)
