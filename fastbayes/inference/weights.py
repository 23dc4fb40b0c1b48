"""Weights that are given by their logarithms."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool]
Indices = NDArray[np.intp]


def normalized(log_weights: Floats) -> tuple[Floats, Floats]:
    """Return weights that sum to 1 along the last axis, and the log of their former sum."""
    top = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, (top + np.log(total))[..., 0]


def systematic(weights: Floats, count: int, offset: float) -> NDArray[np.intp]:
    """Return ``count`` indices in order, each about as often as its weight says."""
    totals = np.cumsum(weights)
    marks = (np.arange(count) + offset) * (totals[-1] / count)
    return np.minimum(np.searchsorted(totals, marks, side="right"), len(weights) - 1)
