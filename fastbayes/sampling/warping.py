"""Fitting a `Warp` to warm-up draws.

Take each coordinate's residual, given all the others. Another coordinate *bends* it if its square
predicts the residual, and *spreads* it if it predicts the residual's log size. Coordinates that do
more of this than they suffer come first, and each later one is regressed on the few that matter.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chains.diagnostics import Floats
from ._warp import KNOT, TERM, Warp
from .fitting import Sample

MOST_DRIVERS = 3
MOST_LINEAR_TERMS = 8
LEAST_GAIN = 0.02  # nats per draw
LEAST_SQUARED_SCORE = 6.0
RESIDUAL_DOF = 8.0


def fit_warp(sample: Sample) -> Warp | None:
    """Return None if no coordinate bends or spreads another."""
    n_points, n_dims = sample.points.shape
    centres, scales = sample.points.mean(axis=0), sample.points.std(axis=0)
    if n_dims == 1 or n_points < 4 * n_dims or not (scales > 0).all():
        return None
    u = (sample.points - centres) / scales
    precision = np.linalg.inv(u.T @ u / n_points + 1e-12 * np.eye(n_dims))
    residuals = _standardised(u @ precision)
    squares = u**2 - u * (u**3).mean(axis=0)
    bends = _gains(_standardised(squares), residuals)
    spreads = _gains(u, _standardised(np.log(residuals**2 + 1e-6)))
    least = max(LEAST_GAIN, (3 + 2 * math.log(n_dims)) / (n_points * sample.worth))
    bends[bends < least], spreads[spreads < least] = 0.0, 0.0
    bends[bends < spreads] = 0.0
    gains = bends + spreads
    links = precision**2 / np.outer(np.diagonal(precision), np.diagonal(precision))
    # Among those that are driven, hubs (a hierarchy's mean) come before their spokes.
    order = np.lexsort([-links.sum(axis=0), np.minimum(0, gains.sum(axis=0) - gains.sum(axis=1))])
    rows = {}
    for place, target in enumerate(order.tolist()):
        earlier = order[:place]
        bending, spreading = (_best(earlier, g[:, target], MOST_DRIVERS) for g in (bends, spreads))
        if len(bending) or len(spreading):
            others = np.setdiff1d(earlier, spreading)
            linear = np.union1d(_best(others, links[:, target], MOST_LINEAR_TERMS), bending)
            rows[target] = _regression(u, target, linear, bending, spreading, sample.worth)
    return Warp(centres, scales, rows) if rows else None


def _standardised(columns: Floats) -> Floats:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-300)


def _gains(causes: Floats, effects: Floats) -> Floats:
    """The nats that a linear fit gains, by cause and effect."""
    correlations = causes.T @ effects / len(causes)
    np.fill_diagonal(correlations, 0.0)
    return -np.log1p(-np.minimum(correlations**2, 1 - 1e-12)) / 2


def _best(candidates: NDArray[np.intp], scores: Floats, most: int) -> NDArray[np.intp]:
    chosen = candidates[np.argsort(-scores[candidates], kind="stable")[:most]]
    return np.sort(chosen[scores[chosen] > 0])


def _regression(
    u: Floats,
    target: int,
    linear: NDArray[np.intp],
    bending: NDArray[np.intp],
    spreading: NDArray[np.intp],
    worth: float,
) -> tuple[float, float, NDArray[Any]]:
    """Alternate between the mean, by weighted least squares, and the log scale."""
    y, ones, drivers = u[:, target], np.ones((1, len(u))), u.T[spreading]
    for_mean = np.concatenate([ones, u.T[linear], u.T[bending] ** 2, 0 * ones])
    hinges = np.maximum(drivers + KNOT, 0), np.maximum(drivers - KNOT, 0)
    for_scale = np.concatenate([ones, drivers, *hinges])
    projection = _solve(for_scale @ for_scale.T, for_scale)
    weights = precisions = ones[0]
    n_iterations = 7 if len(spreading) else 2
    for iteration in range(n_iterations):
        if iteration >= 3:
            # An offset that vanishes in the neck must not leak into the constant, which does not.
            for_mean[-1] = np.minimum(1 / precisions, np.median(1 / precisions) * 4)
        weighted = for_mean * weights
        gram, right = weighted @ for_mean.T, weighted @ y
        mean = (
            _pruned(gram * worth, right * worth)
            if iteration == n_iterations - 1
            else _solve(gram, right)
        )
        squares = (y - mean[:-1] @ for_mean[:-1]) ** 2 + 1e-24
        if iteration < 3:  # noisy, but right from any start; E log z^2 = -1.27
            log_scale = projection @ (np.log(squares) + 1.27) / 2
        precisions = np.exp(np.clip(-2 * log_scale @ for_scale, -40, 40))
        weights = precisions * (RESIDUAL_DOF + 1) / (RESIDUAL_DOF + squares * precisions)
        log_scale = log_scale + projection @ (weights * squares - 1) / 2
    sources = np.union1d(linear, spreading)
    terms = np.zeros(len(sources), TERM)
    terms["source"] = sources
    terms["linear"][np.isin(sources, linear)] = mean[1 : 1 + len(linear)]
    terms["square"][np.isin(sources, bending)] = mean[1 + len(linear) : -1]
    for name, values in zip(
        ("slope", "low_bend", "high_bend"), log_scale[1:].reshape(3, -1), strict=True
    ):
        terms[name][np.isin(sources, spreading)] = values
    return float(mean[0]), float(log_scale[0]), terms


def _pruned(gram: Floats, right: Floats) -> Floats:
    """Solve, dropping terms that may be noise: in the neck of a funnel, no error is small."""
    kept, solution = np.arange(len(right)), np.zeros(len(right))
    while len(kept):
        covariance = _solve(gram[np.ix_(kept, kept)], np.eye(len(kept)))
        estimates = covariance @ right[kept]
        scores = estimates**2 / np.diagonal(covariance)
        scores[kept == 0] = np.inf  # the constant undoes the centring
        if scores.min() > LEAST_SQUARED_SCORE:
            solution[kept] = estimates
            break
        kept = np.delete(kept, scores.argmin())
    return solution


def _solve(gram: Floats, right: Floats) -> Floats:
    return np.linalg.solve(gram + np.diag(1e-13 * np.diagonal(gram) + 1e-12), right)
