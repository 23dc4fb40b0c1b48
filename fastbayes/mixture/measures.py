"""Single draws of the mixing measure: as a chain takes them, and as a fitted model keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats


def evenly(items: Sequence[Any], count: int) -> list[Any]:
    """Return at most ``count`` items, evenly spaced and ending with the last."""
    count = min(count, len(items))
    return [items[(at + 1) * len(items) // count - 1] for at in range(count)]


@dataclass(frozen=True)
class Draw:
    """The last log weight is that of all the empty components, and ``unseen`` is their
    predictive."""

    log_weights: Floats
    parameters: Floats
    unseen: Floats


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The weights and predictives end with a line for all the empty components. Like the
    predictives, ``mean_log_weights`` are conditional on the labels alone."""

    counts: Floats
    log_weights: Floats
    parameters: Floats
    predictives: Floats
    mean_log_weights: Floats
    labels: NDArray[np.int16] | None = None  # kept on small data only

    @property
    def draw(self) -> Draw:
        return Draw(self.log_weights, self.parameters, self.predictives[-1])


@dataclass(frozen=True)
class Measures(Sequence[Draw]):
    """Draws end to end; the components of draw i are ``edges[i]`` up to ``edges[i + 1]``.

    The draws listed in ``grouped`` have each component's cluster in ``groups``, and on small data
    a line of ``clusters`` with each row's.
    """

    edges: NDArray[np.intp]
    log_weights: Floats
    parameters: Floats
    unseen: Floats
    grouped: NDArray[np.intp]
    groups: NDArray[np.int32]
    clusters: NDArray[np.int16] | None

    @classmethod
    def of(cls, snapshots: list[Snapshot], groups: dict[Snapshot, NDArray[np.int32]]) -> "Measures":
        sizes = [len(each.counts) for each in snapshots]
        grouped = [at for at, each in enumerate(snapshots) if each in groups]
        lines = [
            groups[s].take(s.labels) for s in snapshots if s in groups and s.labels is not None
        ]
        nowhere = np.full(max(sizes), -1, np.int32)
        return cls(
            np.cumsum([0, *sizes]),
            np.concatenate([each.log_weights for each in snapshots]),
            np.concatenate([each.parameters for each in snapshots]),
            np.array([each.predictives[-1] for each in snapshots]),
            np.array(grouped),
            np.concatenate([groups.get(each, nowhere[: len(each.counts)]) for each in snapshots]),
            np.array(lines, np.int16) if lines else None,
        )

    def __len__(self) -> int:
        return len(self.unseen)

    def __getitem__(self, at: Any) -> Any:
        at = range(len(self))[at]
        first, stop = self.edges[at : at + 2]
        log_weights = self.log_weights[first + at : stop + at + 1]
        return Draw(log_weights, self.parameters[first:stop], self.unseen[at])

    def groups_of(self, at: int) -> NDArray[np.int32]:
        return self.groups[self.edges[at] : self.edges[at + 1]]
