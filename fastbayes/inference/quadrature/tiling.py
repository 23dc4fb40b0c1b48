"""Boxes that tile the whole space: as small as a peak beside it, and larger further off."""

import bisect
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...sampling.fitting import lower_factor
from ..search.shapes import Peak
from ..weights import Floats, Indices

Tile = tuple[int, ...]

# Edges either side of a peak, in its standard deviations.
OFFSETS = np.concatenate([6.5 * 4.0 ** np.arange(7), 1e5 * 16.0 ** np.arange(1, 22)])


@dataclass(frozen=True)
class Tiling:
    """The free coordinates are centre + frame @ x, and ``edges`` cut each axis of x."""

    centre: Floats
    frame: Floats
    edges: list[Floats]

    @classmethod
    def around(cls, peaks: list[Peak]) -> "Tiling":
        """The frame has the first peak's widths and the peaks' mean correlation."""
        widths = [np.linalg.norm(peak.factor, axis=1, keepdims=True) for peak in peaks]
        units = np.hstack([peak.factor / w for peak, w in zip(peaks, widths, strict=True)])
        factor = lower_factor(units.T / np.sqrt(len(peaks)))
        # A slight shear gains nothing at the peak, and would bend a heavy tail far from its axis.
        frame = widths[0] * factor * (np.abs(factor) > 0.15 * np.diagonal(factor)[:, None])
        inverse = np.linalg.inv(frame.T)
        places = np.array([peak.point - peaks[0].point for peak in peaks]) @ inverse
        scales = np.array([np.linalg.norm(peak.factor.T @ inverse, axis=0) for peak in peaks])
        return cls(peaks[0].point, frame, list(map(_edges, places.T, scales.T)))

    def free(self, x: Floats) -> Floats:
        return self.centre + x @ self.frame.T

    def touching(self, peaks: list[Peak]) -> set[Tile]:
        """Return the tiles that come within a standard deviation or so of a peak."""
        inverse, tiles = np.linalg.inv(self.frame.T), set[Tile]()
        for peak in peaks:
            place = (peak.point - self.centre) @ inverse
            scale = np.linalg.norm(peak.factor.T @ inverse, axis=0)
            spans = (
                np.searchsorted(edges, [x - s / 2, x + s / 2])
                for edges, x, s in zip(self.edges, place, scale, strict=True)
            )
            tiles.update(product(*(range(first - 1, last) for first, last in spans)))
        return tiles

    def corners(self, tiles: Indices) -> tuple[Floats, Floats]:
        low, high = (
            np.column_stack(
                [edges[at + side] for edges, at in zip(self.edges, tiles.T, strict=True)]
            )
            for side in (0, 1)
        )
        return low, high


def _edges(places: Floats, scales: Floats) -> Floats:
    """Every peak's edges, finest first, less those that an earlier one makes needless."""
    offsets = np.concatenate([[0], OFFSETS, -OFFSETS])
    wanted = places[:, None] + scales[:, None] * offsets
    slack = scales[:, None] * np.maximum(0.45 * np.abs(offsets), 2.0)
    edges = [-np.inf, np.inf]
    order = np.argsort(slack, axis=None, kind="stable")
    for edge, room in zip(wanted.flat[order].tolist(), slack.flat[order].tolist(), strict=True):
        at = bisect.bisect(edges, edge)
        if min(edge - edges[at - 1], edges[at] - edge) > room:
            edges.insert(at, edge)
    return np.array(edges[1:-1])
