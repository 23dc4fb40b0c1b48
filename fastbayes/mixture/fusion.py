"""From one draw's components to its clusters.

Real groups are skewed, so a good density spends several components on one. Ridgelines between
components are taken from the highest down, as a falling water level would uncover them. One fuses
its two groups if the density on it stays above 0.9 of the lower group's peak, and if the groups'
shared responsibility is over 0.1 of the smaller one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..families.base import Model
from ..rows.table import Floats
from ._mixing import Terms
from ._ridgeline import Landscape
from .anchors import Anchors
from .chain import Snapshot

LEAST_SADDLE = 0.9
LEAST_OVERLAP = 0.1
NEIGHBOURS = 0.005  # components that share less have no ridgeline of their own


@dataclass(frozen=True)
class Grouping:
    """Each anchor's likeliest component in one draw, and each component's group."""

    snapshot: Snapshot
    components: NDArray[np.int32]
    groups: NDArray[np.int32]


def group_components(
    snapshot: Snapshot, model: Model, kernel: Kernel, anchors: Anchors, fuses: bool
) -> Grouping:
    """The ridgelines are those of the continuous columns. Components that differ in the others
    share too little responsibility to fuse."""
    log_weights, predictives = snapshot.log_weights[:-1], snapshot.predictives[:-1]
    components, overlap = Terms(kernel, predictives, log_weights).overlaps(
        anchors.rows, anchors.weights
    )
    groups = np.arange(len(log_weights), dtype=np.int32)
    sizes = overlap.sum(axis=1)
    shared = overlap / np.maximum(np.minimum.outer(sizes, sizes), 1e-300)
    np.fill_diagonal(shared, 0.0)
    if fuses and shared.max() > LEAST_OVERLAP:
        landscape = Landscape(log_weights, *model.shapes(predictives))
        firsts, seconds = np.nonzero((shared > NEIGHBOURS) & (groups[:, None] < groups))
        saddles = landscape.saddles(firsts, seconds)
        ridges = zip(saddles.tolist(), firsts.tolist(), seconds.tolist(), strict=True)
        groups = _fuse(sorted(ridges, reverse=True), landscape.peaks(), overlap, sizes)
    return Grouping(snapshot, components, groups)


def _fuse(
    ridges: list[tuple[float, int, int]], peaks: Floats, overlap: Floats, sizes: Floats
) -> NDArray[np.int32]:
    """The arrays are updated in place, so that a group's entries stand at its first member's."""
    leaders, fused = list(range(len(peaks))), True
    lowest = (peaks + np.log(LEAST_SADDLE)).tolist()
    while fused:
        fused = False
        for saddle, first, second in ridges:
            a, b = leaders[first], leaders[second]
            if (
                a != b
                and saddle > min(lowest[a], lowest[b])
                and overlap[a, b] > LEAST_OVERLAP * min(sizes[a], sizes[b])
            ):
                leaders, fused = [a if leader == b else leader for leader in leaders], True
                lowest[a] = max(lowest[a], lowest[b])
                sizes[a] += sizes[b]
                overlap[a] += overlap[b]
                overlap[:, a] += overlap[:, b]
    numbers = {leader: number for number, leader in enumerate(dict.fromkeys(leaders))}
    return np.array([numbers[leader] for leader in leaders], np.int32)
