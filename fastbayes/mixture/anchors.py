"""The weighted rows that stand for all the others when draws are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..families.base import Model
from ..rows._source import Rows
from ..rows.table import Floats, spread_sample
from .chain import MixtureChain
from .plan import Plan

MOST_ANCHORS = 10_000
PER_COMPONENT = 20
CHUNK = 1 << 18


@dataclass(frozen=True)
class Anchors:
    rows: Rows
    weights: Floats
    _cells: dict[int, Floats] = field(default_factory=dict)

    def cells(self, model: Model, column: int) -> Floats:
        """One of the continuous columns, in the kernel's units."""
        if column not in self._cells:
            self._cells[column] = self.rows.cells(model.continuous_cells[column])
        return self._cells[column]

    @property
    def complete(self) -> bool:
        return bool((self.weights == 1).all())


def choose_anchors(plan: Plan, chains: Sequence[MixtureChain]) -> Anchors:
    """Take an even sample, and a sample of each component that it would all but miss."""
    rows, n_rows = plan.rows, plan.rows.count
    if plan.strata:
        starts = np.cumsum([0, *(count for count, _ in plan.strata)])
        picks = [spread_sample(count, MOST_ANCHORS // 2) for count, _ in plan.strata]
        samples = [start + pick for start, pick in zip(starts, picks, strict=False)]
        return _weighted(rows, samples, [size for _, size in plan.strata])
    if n_rows <= MOST_ANCHORS:
        return Anchors(rows, np.ones(n_rows))
    strata, taken = [], np.empty(0, np.int64)
    for chain in chains:
        labels, counts = chain.sweeper.data.array, chain.sweeper.components.counts()
        is_rare = (counts > 0) & (counts < PER_COMPONENT * n_rows / MOST_ANCHORS)
        if is_rare.any():
            found = [
                at + np.flatnonzero(is_rare[labels[at : at + CHUNK]])
                for at in range(0, n_rows, CHUNK)
            ]
            members = np.setdiff1d(np.concatenate(found), taken, assume_unique=True)
            members = members[np.argsort(labels[members], kind="stable")]
            strata += np.split(members, np.flatnonzero(np.diff(labels[members])) + 1)
            taken = np.concatenate([taken, members])
    strata = [stratum for stratum in strata if len(stratum)]
    each = min(PER_COMPONENT, max(1, MOST_ANCHORS // 2 // max(len(strata), 1)))
    samples = [stratum[spread_sample(len(stratum), each)] for stratum in strata]
    sizes = [len(stratum) for stratum in strata]
    n_even = max(MOST_ANCHORS - sum(map(len, samples)), MOST_ANCHORS // 2)
    even = np.setdiff1d(spread_sample(n_rows, n_even), taken, assume_unique=True)
    if len(even):
        samples, sizes = [*samples, even], [*sizes, n_rows - len(taken)]
    return _weighted(rows, samples, sizes)


def _weighted(rows: Rows, samples: list[NDArray[np.int64]], sizes: list[int]) -> Anchors:
    lengths = np.array([len(sample) for sample in samples])
    return Anchors(rows.take(np.concatenate(samples)), np.repeat(sizes / lengths, lengths))
