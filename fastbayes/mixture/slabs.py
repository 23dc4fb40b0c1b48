"""Groups that are only slabs of one flat range, such as a column of ages or dates gives.

Gaussians fill a uniform range with dips as deep as those between real groups, so the density cannot
tell the two apart. The rows can: a flat range ends sharply, where Gaussians would trail off. Groups
that touch along one column, and are alike in the others, fuse if a box fits their rows in that
column better than their own components do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats

Groups = NDArray[np.int32]

TOUCHING = 0.04  # shared responsibility, of the smaller group
BORDERING = 0.01
FEWEST_ROWS = 15
ALIKE = 1.0  # standard deviations between two groups' means, in all the other columns together
EDGE = 0.008  # the scale of the box's logistic edges, in its width


@dataclass(frozen=True)
class Slabs:
    """One draw: the components' shared responsibilities, means and variances, and each anchor's
    likeliest one. ``cells`` gives the anchors' values in a column."""

    overlap: Floats
    means: Floats
    variances: Floats
    components: Groups
    cells: Callable[[int], Floats]

    def fused(self, groups: Groups) -> Groups:
        """A fusion along one column can leave slabs along another."""
        while groups.any():
            flats = (
                run for column, run in self._runs(groups) if self._is_flat(column, run[groups])
            )
            if (flat := next(flats, None)) is None:
                break
            numbers = np.where(flat, flat.argmax(), np.arange(len(flat)))
            groups = np.unique(numbers, return_inverse=True)[1].astype(np.int32)[groups]
        return groups

    def _runs(self, groups: Groups) -> list[tuple[int, NDArray[np.bool_]]]:
        """Return each column with a mask of groups that lie in a row along it. A run is taken
        whole, because only its outer ends say anything. An end that borders on another group is
        sharp whatever its shape, so such a run is left out."""
        numbers = np.arange(groups.max() + 1)
        members = (groups == numbers[:, None]).astype(np.float64)
        overlap = members @ self.overlap @ members.T
        sizes = overlap.sum(axis=1)
        smaller = np.minimum.outer(sizes, sizes)
        large = (smaller >= FEWEST_ROWS) & (numbers[:, None] < numbers)
        if not (large & (overlap > TOUCHING * smaller)).any():
            return []
        shares = members * self.overlap.sum(axis=1) / np.maximum(sizes, 1e-100)[:, None]
        means = shares @ self.means
        variances = shares @ (self.variances + (self.means - means[groups]) ** 2)
        a, b = np.nonzero(large & (overlap > BORDERING * smaller))
        squares = 2 * (means[a] - means[b]) ** 2 / (variances[a] + variances[b])
        alike = squares.sum(axis=1) - squares.max(axis=1) < ALIKE**2
        linked = alike & (overlap[a, b] > TOUCHING * smaller[a, b])
        columns, found = squares.argmax(axis=1), []
        for column in set(columns[linked].tolist()):
            along, runs = columns == column, numbers.copy()
            for first, second in zip(a[along & linked], b[along & linked], strict=True):
                runs[runs == runs[second]] = runs[first]
            lengths, borders = np.bincount(runs), along & (runs[a] != runs[b])
            lengths[runs[a[borders]]] = lengths[runs[b[borders]]] = 0
            found += [(column, runs == leader) for leader in np.flatnonzero(lengths > 1)]
        return found

    def _is_flat(self, column: int, chosen: NDArray[np.bool_]) -> bool:
        cells = self.cells(column)[chosen[self.components]]
        cells = np.sort(cells[~np.isnan(cells)])
        if len(cells) < 2 * FEWEST_ROWS:
            return False
        trimmed = len(cells) // 100
        low, high = cells[trimmed], cells[-1 - trimmed]
        width = (high - low) * (len(cells) + 1) / (len(cells) - 1 - 2 * trimmed)
        if not width > 0:
            return False
        beyond = (np.abs(cells - (low + high) / 2) / width - 0.5) / EDGE
        box = -np.logaddexp(0, beyond).sum() - len(cells) * math.log(width)
        sizes, variances = self.overlap[chosen].sum(axis=1), self.variances[chosen, column]
        terms = np.exp((cells[:, None] - self.means[chosen, column]) ** 2 / (-2 * variances))
        densities = terms @ (sizes / sizes.sum() / np.sqrt(2 * math.pi * variances))
        return bool(box > np.log(densities + 1e-300).sum())
