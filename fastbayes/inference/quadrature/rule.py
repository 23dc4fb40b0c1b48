"""A tensor product of Gauss-Lobatto rules on a box, and what its values say about its error.

The rule includes the faces, so that no jump can hide between a face and the first node.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from ..weights import Floats

ORDERS = {1: 23, 2: 17, 3: 13}


@dataclass(frozen=True)
class Rule:
    """On [-1, 1], with weights that sum to 1. ``to_series`` turns values into a Legendre series."""

    n_dims: int
    nodes: Floats
    weights: Floats
    to_series: Floats
    grid: Floats
    grid_weights: Floats

    def lines(self, values: Floats, axis: int) -> Floats:
        """Reshape (cell, grid node) to (cell, line, node along the axis)."""
        boxes = values.reshape(len(values), *[len(self.nodes)] * self.n_dims)
        return np.moveaxis(boxes, axis + 1, -1).reshape(len(values), -1, len(self.nodes))

    @cached_property
    def to_integral(self) -> Floats:
        """Turns a line's values into the powers of its cumulative mean, from -1 on."""
        size, series = len(self.nodes) + 1, legendre.legint(self.to_series, lbnd=-1) / 2
        return np.array([np.append(legendre.leg2poly(s), [0] * size)[:size] for s in series.T])

    @cached_property
    def line_weights(self) -> Floats:
        return self.grid_weights.reshape(-1, len(self.nodes)).sum(axis=1)

    def errors(self, logs: Floats, factors: Floats) -> Floats:
        """Return the error, due to each axis, of each cell's mean of exp(logs) * factors."""
        errors = np.empty((len(logs), self.n_dims))
        for axis in range(self.n_dims):
            lines = self.lines(logs, axis), self.lines(factors, axis)
            values = np.exp(lines[0]) * lines[1]
            errors[:, axis] = np.fmin(self._by_series(values), self._by_logs(*lines, values))
        return errors

    def _by_series(self, values: Floats) -> Floats:
        """The last terms of a line's series are the error of interpolating it.

        Integration does far better where they fall quickly, and no better at a jump or a kink.
        """
        terms = self.line_weights @ np.abs(values @ self.to_series[-6:].T)
        older, old, last = terms.reshape(-1, 3, 2).max(axis=2).T + 1e-300
        return last * np.minimum(1, np.maximum(last / old, old / older / 2) / 0.6) ** 6 / 3

    def _by_logs(self, logs: Floats, factors: Floats, values: Floats) -> Floats:
        """The logarithm is often far smoother, and then a finer rule can integrate its series."""
        weights, refine, last_terms = self._finer
        fine = np.exp(logs @ refine) * (factors @ refine)
        doubt = np.abs(fine * np.expm1(np.abs(logs @ last_terms))) @ weights
        return (2 * np.abs(fine @ weights - values @ self.weights) + doubt) @ self.line_weights

    @cached_property
    def _finer(self) -> tuple[Floats, Floats, Floats]:
        nodes, weights = legendre.leggauss(len(self.nodes) + 7)
        basis = legendre.legvander(nodes, len(self.nodes) - 1)
        return weights / 2, (basis @ self.to_series).T, (basis[:, -3:] @ self.to_series[-3:]).T

    def hidden_peaks(self, logs: Floats, ceiling: float) -> Floats:
        """Return the log of what a peak between nodes may add to each cell's mean, by axis.

        A narrow peak leaves no trace in the density, but does in its logarithm. Where a node tops
        its neighbours along an axis, the parabola through the three gives a rise and a width. An
        oblique ridge shows the same rise along several axes, so heights stop at a ceiling.
        """
        boxes = logs.reshape(len(logs), *[len(self.nodes)] * self.n_dims)
        rises, log_widths = np.zeros((self.n_dims, *boxes.shape)), np.zeros(boxes.shape)
        gaps = np.diff(self.nodes)
        for axis in range(self.n_dims):
            slopes = np.diff(np.moveaxis(boxes, axis + 1, -1)) / gaps
            *line, at = np.nonzero((slopes[..., :-1] > 0) & (slopes[..., 1:] <= 0))
            up, down = slopes[*line, at], slopes[*line, at + 1]
            bend = (up - down) / (gaps[at] + gaps[at + 1])
            rise = (up - bend * gaps[at]) ** 2 / (4 * bend)
            far = (rise > 1) & (rise < np.inf)
            width = np.sqrt(np.pi / bend) / (2 * self.weights[at + 1])
            np.moveaxis(rises[axis], axis + 1, -1)[*line, at + 1] = np.where(far, rise, 0.0)
            np.moveaxis(log_widths, axis + 1, -1)[*line, at + 1] += np.log(np.where(far, width, 1))
        masses = np.minimum(boxes + rises.sum(axis=0), ceiling) + log_widths
        by_axis = np.where(rises > 0, masses, -np.inf).reshape(self.n_dims, *logs.shape)
        return (by_axis + np.log(self.grid_weights)).max(axis=2).T


@cache
def rule_for(n_dims: int) -> Rule:
    order = ORDERS[n_dims]
    last = legendre.Legendre.basis(order - 1)
    nodes = np.concatenate([[-1], np.sort(last.deriv().roots().real), [1]])
    weights = 1 / (order * (order - 1) * last(nodes) ** 2)
    grid = np.stack(np.meshgrid(*[nodes] * n_dims, indexing="ij"), axis=-1).reshape(-1, n_dims)
    grid_weights = np.prod(np.meshgrid(*[weights] * n_dims), axis=0).ravel()
    to_series = np.linalg.inv(legendre.legvander(nodes, order - 1))
    return Rule(n_dims, nodes, weights, to_series, grid, grid_weights)
