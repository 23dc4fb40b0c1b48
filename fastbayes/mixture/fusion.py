"""From one draw's components to its clusters.

Real groups are skewed, so a good density spends several components on one. Ridgelines between
components are taken from the highest down, as a falling water level would uncover them. One fuses
its two groups if they overlap and no real valley parts them:

- Their shared responsibility is over 0.1 of the smaller group. Less will do for a group under a
  fifth of the other's size, which may be a lump in its tail.
- The density on the ridgeline stays above 0.9 of the lower group's peak. A deeper dip is allowed
  for the noise in the height of a small group beside a larger one, and for the ripple that
  Gaussians leave when many of them fill a flat or sharp-edged shape.

The slabs of a flat range are fused last.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..families.base import Model
from ..rows.table import Floats
from ._mixing import Terms
from ._ridgeline import Landscape
from .anchors import Anchors
from .measures import Snapshot
from .slabs import TOUCHING, Slabs

LEAST_SADDLE = 0.9
LEAST_OVERLAP = 0.1
LUMP = 0.2
NOISE = 3.0  # in log density, over the square root of a much smaller group's rows
RIPPLE = 0.2  # in log density, for each effective component beyond two
MOST_RIPPLE = 0.6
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
    log_weights, predictives = snapshot.mean_log_weights[:-1], snapshot.predictives[:-1]
    components, overlap = Terms(kernel, predictives, log_weights).overlaps(
        anchors.rows, anchors.weights
    )
    groups = np.arange(len(log_weights), dtype=np.int32)
    sizes = overlap.sum(axis=1) + 1e-100
    neighbours = (overlap > NEIGHBOURS * np.minimum.outer(sizes, sizes)) & (
        groups[:, None] < groups
    )
    ridges = np.nonzero(neighbours)
    pairs = list(zip(*(ends.tolist() for ends in ridges), strict=True))
    shared = [(overlap[a, b], sizes[a], sizes[b]) for a, b in pairs] if fuses else []
    overlapping = any(_overlap(*each) for each in shared)
    if overlapping or any(both > TOUCHING * min(own) for both, *own in shared):
        means, covariances = model.shapes(predictives)
        if overlapping:
            landscape = Landscape(log_weights, means, covariances)
            saddles = sorted(zip(landscape.saddles(*ridges).tolist(), pairs, strict=True))[::-1]
            groups = _fuse(saddles, landscape.peaks().tolist(), overlap.copy(), sizes.tolist())
        variances, cells = np.diagonal(covariances, 0, 1, 2), partial(anchors.cells, model)
        groups = Slabs(overlap, means, variances, components, cells).fused(groups)
    return Grouping(snapshot, components, groups)


def _overlap(shared: float, size: float, other_size: float) -> bool:
    smaller, larger = sorted((size, other_size))
    return shared > LEAST_OVERLAP * smaller * math.sqrt(min(1.0, smaller / (LUMP * larger)))


def _deepest_dip(size: float, other_size: float, squared_sizes: float) -> float:
    n_effective = (size + other_size) ** 2 / squared_sizes
    ripple = min(MOST_RIPPLE, RIPPLE * max(0.0, n_effective - 2))
    smaller, larger = sorted((size, other_size))
    return ripple + NOISE * (1 - smaller / larger) / math.sqrt(smaller) - math.log(LEAST_SADDLE)


def _fuse(
    saddles: list[tuple[float, tuple[int, int]]],
    peaks: list[float],
    overlap: Floats,
    sizes: list[float],
) -> NDArray[np.int32]:
    """The arguments are updated in place, so that a group's entries stand at its leader's."""
    leaders, squares, fused = list(range(len(peaks))), [size**2 for size in sizes], True
    while fused:
        fused = False
        for saddle, (first, second) in saddles:
            a, b = leaders[first], leaders[second]
            if a == b or not _overlap(overlap[a, b], sizes[a], sizes[b]):
                continue
            dip = min(peaks[a], peaks[b]) - saddle
            if dip < _deepest_dip(sizes[a], sizes[b], squares[a] + squares[b]):
                leaders, fused = [a if leader == b else leader for leader in leaders], True
                peaks[a] = max(peaks[a], peaks[b])
                # Components that coincide leave no ripple, and so count as one.
                likeness = min(1.0, overlap[a, b] * (1 / sizes[a] + 1 / sizes[b]))
                squares[a] += squares[b] + 2 * likeness**2 * sizes[a] * sizes[b]
                sizes[a] += sizes[b]
                overlap[a] += overlap[b]
                overlap[:, a] += overlap[:, b]
    numbers = {leader: number for number, leader in enumerate(dict.fromkeys(leaders))}
    return np.array([numbers[leader] for leader in leaders], np.int32)
