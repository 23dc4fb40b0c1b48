"""Moments, quantiles and draws from the polynomials that a cubature leaves in its cells."""

from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from ...sampling._bounds import Bounds
from ..beliefs import Belief, Marginal, Points
from ..space.parameters import Space
from ..weights import Floats
from ._lines import line_densities, line_quantiles
from .cubature import REACH, Integral

SAMPLING_GRIDS = {1: 2048, 2: 192, 3: 48}
N_JOINT_DRAWS = 400_000
DIVERGING_SHARE = 0.02


class Cellular(Belief):
    def __init__(self, integral: Integral, space: Space, peaks: Floats) -> None:
        self.integral, self.space, self.peaks = integral, space, peaks

    def moments(self) -> tuple[Floats, Floats]:
        free, weights = self.integral.nodes()
        theta, weights = self.space.theta(free[weights > 0]), weights[weights > 0]
        tiling = self.integral.tiling
        around = np.vstack([tiling.centre + tiling.frame.T, tiling.centre - tiling.frame.T])
        with np.errstate(all="ignore"):
            mean, std = Points(theta, weights).moments()
            middle = self.space.theta(tiling.centre)
            spread = np.abs(self.space.theta(np.vstack([around, self.peaks])) - middle).max(axis=0)
            z = np.nan_to_num((theta - middle) / spread).clip(-1e140, 1e140)
            far = np.abs(z) > REACH[self.space.n_dims]
            up, down, wide = (
                weights @ (far * part) > DIVERGING_SHARE * (weights @ whole)
                for part, whole in [(z.clip(0), abs(z)), (-z.clip(None, 0), abs(z)), (z**2, z**2)]
            )
        mean = np.select([up & down, up, down], [np.nan, np.inf, -np.inf], mean)
        return mean, np.where(wide, np.inf, std)

    def marginal(self, entry: int) -> Marginal:
        dim = self.space.locate(entry)[2]
        if dim is None:
            return self._draws.marginal(entry)
        lines, axis = self._lines(dim), self.space.axes[dim]

        def ppf(shares: Floats) -> Floats:
            free = np.zeros((np.size(shares), self.space.n_dims))
            rising = np.isfinite(axis["low"]) or np.isinf(axis["high"])
            flat = np.ravel(shares).astype(float)
            free[:, dim] = line_quantiles(
                *lines, (flat if rising else 1 - flat).clip(1e-9, 1 - 1e-9)
            )
            values = self.space.values(free)[:, dim]
            # An interval that ends where the density is still high ends at the bound itself.
            span = np.ptp(values) if len(values) > 1 else 0.0
            for share, bound in ((0, axis["low"]), (1, axis["high"])):
                values[(flat == share) & (np.abs(values - bound) <= 1e-4 * span)] = bound
            return values.reshape(np.shape(shares))

        def pdf(values: Floats) -> Floats:
            shape, values = np.shape(values), np.ravel(values)
            rows = np.tile(self.space.values(self.integral.tiling.centre), (len(values), 1))
            rows[:, dim] = values
            free = self.space.free(rows)[:, dim]
            bounds = Bounds([(axis["low"], axis["high"])], 1)
            log_slopes = bounds.constrain(free[:, None])[1]
            inside = (axis["low"] < values) & (values < axis["high"])
            with np.errstate(all="ignore"):
                density = line_densities(*lines, free).clip(0) / np.exp(log_slopes)
            return np.where(inside, density, 0.0).reshape(shape)

        return Marginal(ppf, pdf)

    def points(self, most: int) -> tuple[Floats, Floats]:
        free, weights = self.integral.nodes()
        kept = weights > 1e-14
        if kept.sum() > most:
            return super().points(most)
        return self.space.theta(free[kept]), weights[kept]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Pick a cell, a box of a fine grid in it, and a point in that box."""
        integral, rule = self.integral, self.integral.rule
        size, masses = SAMPLING_GRIDS[rule.n_dims], integral.shares @ rule.grid_weights
        centres = (np.arange(size) + 0.5) * 2 / size - 1
        refine = legendre.legvander(centres, len(rule.nodes) - 1) @ rule.to_series
        counts, parts = rng.multinomial(count, masses / masses.sum()), [np.empty((0, rule.n_dims))]
        for cell in np.flatnonzero(counts):
            fine = integral.shares[cell].reshape([len(rule.nodes)] * rule.n_dims)
            for _ in range(rule.n_dims):
                fine = np.tensordot(fine, refine, (0, 1))
            totals = np.cumsum(fine.clip(0))
            boxes = np.searchsorted(totals[:-1], rng.random(counts[cell]) * totals[-1], "right")
            places = np.column_stack(np.unravel_index(boxes, fine.shape))
            places = (places + rng.random(places.shape)) / size
            parts.append(integral.low[cell] + places * (integral.high - integral.low)[cell])
        return self.space.theta(integral.tiling.free(rng.permutation(np.vstack(parts))))

    @cached_property
    def _draws(self) -> Points:
        return Points(self.sample(N_JOINT_DRAWS, np.random.default_rng(0)))

    def _lines(self, dim: int) -> tuple[Floats, Floats, Floats]:
        """Cut each cell into lines of nodes, along the axis that moves this coordinate most.

        Returns each line's middle and half-length in that coordinate, and its cumulative mass as
        a polynomial on [-1, 1].
        """
        integral, rule = self.integral, self.integral.rule
        row = integral.tiling.frame[dim]
        spans = row * (integral.high - integral.low) / 2
        middles = integral.tiling.centre[dim] + (integral.low + integral.high) / 2 @ row
        parts = []
        for axis in range(rule.n_dims):
            cells = np.flatnonzero(np.abs(spans).argmax(axis=1) == axis)
            if not len(cells):
                continue
            values = rule.lines(integral.shares[cells], axis) * rule.line_weights[:, None]
            places = rule.lines(middles[cells, None] + spans[cells] @ rule.grid.T, axis).mean(
                axis=2
            )
            halves = np.broadcast_to(np.abs(spans[cells, axis, None]), places.shape)
            values = values if row[axis] > 0 else values[..., ::-1]
            kept = values @ rule.weights > 1e-15
            parts.append((places[kept], halves[kept], values[kept] @ rule.to_integral))
        places, halves, powers = map(np.concatenate, zip(*parts, strict=True))
        return places, halves, powers
