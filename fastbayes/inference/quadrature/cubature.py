"""Adaptive cubature in log space, outwards from the peaks.

It starts with the tiles that touch a peak. Cells with a large error are halved, and a tile's
neighbour is added when mass reaches their common face. The same is done for the second moments.
"""

from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from ..search.modes import NEGLIGIBLE
from ..search.shapes import Peak
from ..space.problem import LEAST_ESCAPED_SHARE, Problem
from ..weights import Floats, normalized
from .rule import Rule, rule_for
from .tiling import Tile, Tiling

TOLERANCES = {1: 1e-10, 2: 2e-7, 3: 2e-5}
# Past this many evaluations the tolerance grows quickly: rough densities cost too much.
CHEAP_EVALUATIONS = {1: 5000, 2: 60_000, 3: 150_000}
MOST_EVALUATIONS = 1_500_000
LOOSEST_TOLERANCE = 4e-3
# Moments are followed this many standard deviations out. One that is still growing is infinite.
REACH = {1: 1e20, 2: 1e5, 3: 1e3}
MOMENT_SLACK = 20.0
FACE_SHARE = 0.05
HEADROOM = 5.0  # how far above every node so far a hidden peak is believed to rise


@dataclass(frozen=True)
class Cells:
    """A row for each cell. Sums are logs; their second axis is for the mass and the moments."""

    tiles: NDArray[np.intp]
    low: Floats
    high: Floats
    logs: Floats  # (cell, node)
    masses: Floats  # (cell, 2)
    errors: Floats  # (cell, 2, axis)
    leaks: Floats  # (cell, 2, axis, side): what may lie beyond each face of the tile

    def replaced(self, gone: NDArray[np.bool], new: "Cells") -> "Cells":
        names = [field.name for field in fields(self)]
        return Cells(*(np.concatenate([getattr(self, n)[~gone], getattr(new, n)]) for n in names))


@dataclass(frozen=True)
class Integral:
    """``log_total`` is that of the density over the free coordinates; ``error`` is relative."""

    tiling: Tiling
    rule: Rule
    low: Floats
    high: Floats
    shares: Floats  # (cell, node): each cell's mass, were the density everywhere as at the node
    log_total: float
    error: float

    def nodes(self) -> tuple[Floats, Floats]:
        """Return the free coordinates of every node, and weights that sum to 1."""
        x = _nodes(self.rule, self.low, self.high).reshape(-1, self.rule.n_dims)
        return self.tiling.free(x), (self.shares * self.rule.grid_weights).ravel()


class Cubature:
    def __init__(self, problem: Problem, peaks: list[Peak], tolerance: float = 0.0) -> None:
        self.problem, self.n_dims, self.rule = problem, problem.n_dims, rule_for(problem.n_dims)
        self.tiling = Tiling.around(peaks)
        self.seen = self.tiling.touching(peaks)
        self.top = max(peak.height for peak in peaks)
        self.tolerance = max(tolerance, TOLERANCES[self.n_dims], 1e-14 * abs(self.top))
        centre, widths = self.tiling.centre, np.linalg.norm(self.tiling.frame, axis=1)
        around = np.array([centre, centre - widths, centre + widths, *(p.point for p in peaks)])
        values = problem.space.values(around)
        self.middle = values[0]
        self.spread = np.maximum(np.abs(values - values[0]).max(axis=0), 1e-100)

    def run(self) -> Integral:
        before, finest = self.problem.n_evaluations, self.tolerance
        tiles = np.array(sorted(self.seen))
        with np.errstate(all="ignore"):
            cells = self._evaluate(tiles, *self.tiling.corners(tiles))
            while True:
                spent = self.problem.n_evaluations - before
                eased = finest * (spent / CHEAP_EVALUATIONS[self.n_dims]) ** 4
                self.tolerance = max(finest, min(eased, LOOSEST_TOLERANCE))
                totals = np.logaddexp.reduce(cells.masses, axis=0)
                unit = totals + np.log(self.tolerance * np.array([1, MOMENT_SLACK]))
                errors = np.exp(cells.errors - unit[:, None])
                leaks = np.exp(cells.leaks - unit[:, None, None])
                room = (MOST_EVALUATIONS - spent) // len(self.rule.grid)
                tiles, leaked = self._neighbours(cells, leaks, room)
                halved = self._worst(cells, errors.max(axis=1), room - len(tiles))
                if not len(tiles) and not halved.any():
                    break
                pieces = zip(
                    _halves(cells, halved), (tiles, *self.tiling.corners(tiles)), strict=True
                )
                new: list[Any] = [np.concatenate(pair) for pair in pieces]
                cells = cells.replaced(halved.sum(axis=1) > 0, self._evaluate(*new))
            self._raise_failures(cells)
            error = self.tolerance * (errors[:, 0].sum() + leaked + FACE_SHARE)
            return self._finished(cells, float(totals[0]), float(error))

    def _evaluate(self, tiles: NDArray[np.intp], low: Floats, high: Floats) -> Cells:
        rule, n_dims = self.rule, self.n_dims
        free = self.tiling.free(_nodes(rule, low, high))
        logs = self.problem(free)
        log_volumes = np.log(high - low).sum(axis=1)
        if logs.max() > self.top + 10:
            weights = normalized((logs + log_volumes[:, None]).ravel())[0]
            self.problem.check_proper(free.reshape(-1, n_dims), weights)
        self.top = max(self.top, logs.max())
        distances = np.abs(self.problem.space.values(free) - self.middle) / self.spread
        squares = np.square(np.minimum(distances, REACH[n_dims])).sum(axis=1).reshape(logs.shape)
        tops = np.maximum(logs.max(axis=1, keepdims=True), -1e300)
        factors = np.stack([np.ones_like(logs), 1 + squares], axis=1)
        values = np.exp(logs - tops)[:, None] * factors
        flat, scale = values.reshape(2 * len(logs), -1), tops + log_volumes[:, None]
        errors = rule.errors(np.repeat(logs - tops, 2, axis=0), factors.reshape(flat.shape))
        errors = np.log(errors).reshape(-1, 2, n_dims) + scale[:, :, None]
        hidden = rule.hidden_peaks(logs, self.top + HEADROOM) + 1 + log_volumes[:, None]
        faces = [rule.line_weights @ rule.lines(flat, axis)[..., [0, -1]] for axis in range(n_dims)]
        first, last = self.tiling.corners(tiles)
        outward = (
            np.stack([low == first, high == last], axis=-1)
            * ((last - first) / (high - low))[..., None]
        )
        leaks = np.log(np.stack(faces, axis=1).reshape(-1, 2, n_dims, 2) * outward[:, None])
        return Cells(
            tiles,
            low,
            high,
            logs,
            np.log(values @ rule.grid_weights) + scale,
            np.maximum(errors, hidden[:, None]),
            leaks + scale[:, :, None, None],
        )

    def _neighbours(self, cells: Cells, leaks: Floats, room: int) -> tuple[NDArray[np.intp], float]:
        """Return the new tiles that mass leaks into, and what leaks where there is no room."""
        found: list[Tile] = []
        leaked = 0.0
        for cell, axis, side in np.argwhere(leaks.max(axis=1) > FACE_SHARE).tolist():
            tile = cells.tiles[cell].tolist()
            tile[axis] += 2 * side - 1
            if tuple(tile) in self.seen:
                continue
            leak = leaks[cell, 0, axis, side]
            if not 0 <= tile[axis] < len(self.tiling.edges[axis]) - 1:
                if leak * self.tolerance > LEAST_ESCAPED_SHARE and self.problem.space.improper:
                    self.problem.refuse(axis, "its tail does not fall fast enough")
                leaked += leak
            elif len(found) < room:
                self.seen.add(tuple(tile))
                found.append(tuple(tile))
            else:
                leaked += leak
        return np.array(found, np.intp).reshape(-1, self.n_dims), leaked

    def _worst(self, cells: Cells, errors: Floats, room: int) -> NDArray[np.bool]:
        """Return the axes along which to halve each cell."""
        extent = np.maximum(np.abs(cells.low), np.abs(cells.high))
        errors = errors * (cells.high - cells.low > 1e-13 * np.maximum(extent, 1))
        by_cell = errors.sum(axis=1)
        order = np.argsort(-by_cell, kind="stable")
        left = np.cumsum(by_cell[order][::-1])[::-1]
        wanted = (left > 0.5) & (left[0] > 1) & (by_cell[order] >= by_cell.max() / 30)
        halved = errors >= np.maximum(errors.max(axis=1, keepdims=True) / 3, 1e-300)
        wanted &= np.cumsum(2 ** halved[order].sum(axis=1)) <= room
        halved[order[~wanted]] = False
        return halved

    def _raise_failures(self, cells: Cells) -> None:
        rows = np.flatnonzero((cells.logs == -np.inf).any(axis=1))
        logs = cells.logs[rows].reshape(len(rows), *[len(self.rule.nodes)] * self.n_dims)
        suspect = beside_mass(logs, self.top).reshape(len(rows), len(self.rule.grid))
        x = _nodes(self.rule, cells.low[rows], cells.high[rows])[suspect]
        self.problem.strictly(self.tiling.free(x))

    def _finished(self, cells: Cells, log_total: float, error: float) -> Integral:
        log_volumes = np.log(cells.high - cells.low).sum(axis=1, keepdims=True)
        shares = np.exp(cells.logs + log_volumes - log_total)
        log_total += float(np.log(np.diagonal(self.tiling.frame)).sum())
        integral = Integral(self.tiling, self.rule, cells.low, cells.high, shares, log_total, error)
        self.problem.check_proper(*integral.nodes())
        return integral


def beside_mass(grids: Floats, top: float) -> NDArray[np.bool]:
    """Flag each grid's densities of 0 that touch the mass: they may be failures in disguise."""
    beside = maximum_filter(grids, (1, *[3] * (grids.ndim - 1)), mode="nearest")
    return (grids == -np.inf) & (beside >= top + NEGLIGIBLE)


def _nodes(rule: Rule, low: Floats, high: Floats) -> Floats:
    return (low + high)[:, None] / 2 + (high - low)[:, None] / 2 * rule.grid


def _halves(cells: Cells, halved: NDArray[np.bool]) -> tuple[NDArray[np.intp], Floats, Floats]:
    middle, pieces = (cells.low + cells.high) / 2, []
    for upper in np.array(list(product([False, True], repeat=halved.shape[1]))):
        rows = halved.any(axis=1) & (halved | ~upper).all(axis=1)
        low = np.where(halved & upper, middle, cells.low)
        high = np.where(halved & ~upper, middle, cells.high)
        pieces.append((cells.tiles[rows], low[rows], high[rows]))
    tiles, low, high = map(np.concatenate, zip(*pieces, strict=True))
    return tiles, low, high
