"""Results spread a categorical column over an indicator per level. This folds them back."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .labels import Labels
from .table import Floats


class Layout:
    """``width`` counts the spread columns, and ``levels`` is by the user's column."""

    def __init__(self, width: int, levels: Mapping[int, Labels]) -> None:
        self.levels = levels
        sizes = np.ones(width - sum(len(labels) - 1 for labels in levels.values()), np.intp)
        sizes[list(levels)] = [len(labels) for labels in levels.values()]
        self.starts = np.cumsum(sizes) - sizes
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        # What an indicator stands for: its level if all are numbers, or else its position.
        self.values = np.ones(width)
        for j, labels in levels.items():
            self.values[self.span(j)] = labels if _are_numbers(labels) else np.arange(len(labels))

    def span(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j] + len(self.levels[j]))

    def fold(self, spread: Floats) -> Floats:
        """Sum the last axis over each column's indicators, times what they stand for."""
        if not self.levels:
            return spread
        return np.add.reduceat(spread * self.values, self.starts, axis=-1)

    def fold_variances(self, means: Floats, variances: Floats) -> Floats:
        folded = variances[..., self.starts]
        for j in self.levels:
            chances, values = means[..., self.span(j)], self.values[self.span(j)]
            folded[..., j] = (chances * (values - (chances @ values)[..., None]) ** 2).sum(axis=-1)
        return folded

    def cells(self, spread: Floats) -> NDArray[Any]:
        if not self.levels:
            return spread
        numeric = all(_are_numbers(labels) for labels in self.levels.values())
        cells = spread[:, self.starts].astype(np.float64 if numeric else object)
        for j, labels in self.levels.items():
            cells[:, j] = labels[spread[:, self.span(j)].argmax(axis=1)]
        return cells


def _are_numbers(labels: Labels) -> bool:
    return labels.dtype != object or all(isinstance(label, Real) for label in labels)
