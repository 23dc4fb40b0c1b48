"""Jeffreys's prior for a user's model: sqrt(det I), with I = E[score score'].

From a model, the scores are central differences of its log density, and the expectation is a sum
over its quantiles at equally spaced normal scores, or over its integers.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr

from ...priors import Jeffreys
from ...priors.reading import read_distribution
from ..weights import Floats
from ._free import FreeDensity
from .blocks import Block, is_discrete, labels, new_axes

SCORES = np.arange(-6.8, 6.9, 0.4)
MOST_INTEGERS = 512
BATCH_CELLS = 2**20
DIFFERENCING_ERROR = 1e-5
STEP = 1e-4  # in standard deviations of the estimate from one observation


class Information(Block):
    """It counts as improper until ``normalize`` says otherwise."""

    compiled = False

    def __init__(self, name: str, prior: Jeffreys) -> None:
        if prior.fisher is None and prior.model is None:
            raise ValueError(
                f"The Jeffreys prior of {name!r} needs fisher= or model=: a function's Fisher "
                "information cannot be told from its values on one data set."
            )
        self.prior, self.axes, self.log_total = prior, new_axes(*prior.limits()), 0.0
        self.error = 0.0 if prior.model is None else DIFFERENCING_ERROR
        self.shapes = {name: () if len(self.axes) == 1 else (len(self.axes),)}
        if isinstance(prior.bounds, Mapping):
            self.shapes = dict.fromkeys(map(str, prior.bounds), ())
        marks = FreeDensity(self.axes).bounded(np.outer([0.3, 1.1], np.ones(len(self.axes))))[0]
        if prior.model is not None:
            self.n_rows, self.broadcasts = _inspected(prior.model, marks)
        # Two such factors cancel only if they are the same function.
        values = ", ".join(f"{value:.3g}" for value in np.exp(self.log_density(marks)))
        self.improper = (f"jeffreys({', '.join(labels(self.shapes))}: {values})",)

    def may_be_proper(self) -> bool:
        """A quick look along each free axis: does the mass die away in both directions?"""
        density = FreeDensity(self.axes)
        for axis, unit in zip(self.axes, np.eye(len(self.axes)), strict=True):
            unbounded = np.isinf(axis["low"]) and np.isinf(axis["high"])
            ladder = 2.0 ** np.arange(-2, 28) if unbounded else np.array([0.3, 1, 3, 9, 18, 30])
            free = np.outer([-1, 1], ladder)[:, :, None] * unit + 0.3 * (1 - unit)
            values, log_jacobians = density.bounds.constrain(free)
            logs = self.log_density(values.reshape(-1, len(unit))).reshape(2, -1)
            masses = logs + log_jacobians + np.log(ladder)
            for side in masses:
                known = side[np.isfinite(side)]
                if not len(known) or known[-1] > np.nanmax(masses) - 3:
                    return False
        return True

    def normalize(self, log_total: float, error: float) -> None:
        self.log_total, self.error, self.improper = log_total, self.error + error, ()

    def log_density(self, theta: Floats) -> Floats:
        """NaN where the information cannot be computed."""
        inside = ((self.axes["low"] <= theta) & (theta <= self.axes["high"])).all(axis=1)
        points = np.clip(theta[inside], self.axes["least"], self.axes["most"])
        logs = np.full(len(theta), -np.inf)
        with np.errstate(all="ignore"):
            if len(points):
                sign, log_det = np.linalg.slogdet(self._information(points))
                logs[inside] = np.where(sign < 0, np.nan, log_det / 2 - self.log_total)
        return logs

    def _information(self, points: Floats) -> Floats:
        size = points.shape[1]
        if self.prior.fisher is None:
            n_batches = len(points) * self.n_rows * MOST_INTEGERS // BATCH_CELLS + 1
            n_batches = min(n_batches, len(points)) if self.broadcasts else len(points)
            return np.concatenate(
                [self._of_model(part) for part in np.array_split(points, n_batches)]
            )
        matrices = np.array([self.prior.fisher(point.copy()) for point in points], dtype=float)
        if matrices[0].size != size**2:
            raise ValueError(
                f"fisher must return a {size} x {size} matrix, as bounds has {size} pairs; got "
                f"shape {matrices.shape[1:]}."
            )
        return matrices.reshape(-1, size, size)

    def _at(self, points: Floats) -> Any:
        """The model at each point, with parameters that broadcast to (point, row)."""
        assert self.prior.model is not None
        return self.prior.model(points.T[:, :, None] if self.broadcasts else points[0].copy())

    def _of_model(self, points: Floats) -> Floats:
        centre = self._at(points)
        outcomes, weights, method = _outcomes(centre, (len(points), self.n_rows))
        logs = getattr(centre, method)(outcomes)
        room = np.minimum(points - self.axes["low"], self.axes["high"] - points)
        least = 4 * np.spacing(np.abs(points))
        most = np.maximum(3e-3 * room, np.minimum(least, room / 2))
        steps = np.minimum(STEP * np.maximum(np.abs(points), 1), most)
        scores = np.empty((points.shape[1], *outcomes.shape))
        for dim, axis in enumerate(np.eye(points.shape[1])):
            for _ in range(6):
                ahead, behind = (points + sign * steps * axis for sign in (1, -1))
                up, down = (
                    getattr(self._at(end), method)(outcomes) - logs for end in (ahead, behind)
                )
                rise, bend = (np.where(weights > 0, part, 0) for part in (up - down, up + down))
                size, curve = (
                    (weights * part**2).sum(axis=0).mean(axis=1) for part in (rise, bend)
                )
                # Where the model has rounded to a constant, a long step finds a false slope.
                straight = (curve < 0.01 * size)[:, None]
                scores[dim] = np.where(straight, rise / (ahead - behind)[:, dim, None], 0.0)
                excess = np.sqrt(size) / (2 * STEP)
                step = steps[:, dim] / np.clip(np.nan_to_num(excess, nan=1.0), 1e-4, 1e8)
                step = np.minimum(np.maximum(step, least[:, dim]), most[:, dim])
                off = (step > 100 * steps[:, dim]) | (step < steps[:, dim] / 10)
                if not off.any():
                    break
                steps[off, dim] = step[off]
        return np.einsum("iknr,jknr->nij", scores * weights, scores)


def _inspected(model: Callable[..., Any], points: Floats) -> tuple[int, bool]:
    """Return the model's rows, and whether it gives the same for a column of points at once.

    Freezing a SciPy distribution takes far longer than evaluating it, so that saves the most.
    """
    singles = [model(point.copy()) for point in points]
    readings = [read_distribution(single, "model's result") for single in singles]
    if readings[0] is None or not hasattr(singles[0], "support"):
        raise TypeError(f"model must return a univariate SciPy distribution; got {singles[0]!r}.")
    if not np.array_equal(singles[0].support(), singles[1].support()):
        raise ValueError("The support of model depends on the parameters, so I is not defined.")
    medians = np.array([np.ravel(single.median()) for single in singles])
    method = "logpmf" if is_discrete(singles[0]) else "logpdf"
    expected = [getattr(single, method)(medians[0]) for single in singles]
    try:
        together = getattr(model(points.T[:, :, None]), method)(medians[0])
        same = together.shape == medians.shape and np.allclose(together, expected, 1e-12, 0)
    except Exception:
        same = False
    return medians.shape[1], same


def _outcomes(distribution: Any, shape: tuple[int, int]) -> tuple[Floats, Floats, str]:
    """Return nodes and weights of shape (node, point, row), and the log density's name."""
    if is_discrete(distribution):
        variance = distribution.var() if hasattr(distribution, "var") else distribution.variance()
        mean, reach = distribution.mean(), 25 * np.sqrt(variance) + 12
        low, high = distribution.support()
        low, high = np.maximum(low, np.floor(mean - reach)), np.minimum(high, mean + reach)
        stride = np.ceil((high - low + 1) / MOST_INTEGERS)
        count = int(np.fmax.reduce((high - low) / stride, axis=None, initial=0)) + 1
        nodes = low + stride // 2 + stride * np.arange(count)[:, None, None] + np.zeros(shape)
        weights, method = np.exp(distribution.logpmf(nodes)), "logpmf"
    else:
        classic = hasattr(distribution, "ppf")
        lower = distribution.ppf if classic else distribution.icdf
        upper = distribution.isf if classic else distribution.iccdf
        tails = ndtr(-np.abs(SCORES))[:, None, None]
        halves = [lower(tails[SCORES < 0]), upper(tails[SCORES >= 0])]
        nodes = np.concatenate(halves) + np.zeros(shape)
        weights = np.exp(-(SCORES**2) / 2)[:, None, None] * np.isfinite(distribution.logpdf(nodes))
        method = "logpdf"
    return nodes, weights / weights.sum(axis=0), method
