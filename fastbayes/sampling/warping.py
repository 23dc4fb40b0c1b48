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
from ._warp import KNOT, MOST_TURNED_DIMS, TERM, Warp
from .fitting import Sample

MOST_DRIVERS = 3
MOST_LINEAR_TERMS = 8
LEAST_GAIN = 0.02  # nats per draw
LEAST_SQUARED_SCORE = 6.0
RESIDUAL_DOF = 8.0
TURN_ITERATIONS = 6
LEAST_NOVELTY = 0.7  # of a pair of axes, that lies outside the earlier pairs
TURN_COST = 0.05  # nats per draw


def fit_warp(sample: Sample) -> Warp | None:
    """Return None if nothing bends or spreads anything else."""
    n_points, n_dims = sample.points.shape
    centres, scales = sample.points.mean(axis=0), sample.points.std(axis=0)
    if n_dims == 1 or n_points < 4 * n_dims or not (scales > 0).all():
        return None
    u = (sample.points - centres) / scales
    warps = []
    if rows := _rows(u, sample.worth):
        warps.append(Warp(centres, scales, rows))
    turn = _turn(u, sample.worth) if n_dims <= MOST_TURNED_DIMS else None
    if turn is not None and (rows := _rows(u @ turn.T, sample.worth)):
        warps.append(Warp(centres, scales, rows, turn))
    if len(warps) == 2:
        along, turned = (_gaussian_fit(*warp(sample.points)) for warp in warps)
        return warps[turned > along + TURN_COST]
    return warps[0] if warps else None


def _gaussian_fit(warped: Floats, log_jacobians: Floats) -> float:
    return float(log_jacobians.mean() - np.linalg.slogdet(np.cov(warped.T))[1] / 2)


def _turn(u: Floats, worth: float) -> Floats | None:
    """Return nearly white axes that begin with pairs, one bending the other, if there are any."""
    n_points, n_dims = u.shape
    whitener = np.linalg.inv(np.linalg.cholesky(u.T @ u / n_points + 1e-12 * np.eye(n_dims)))
    white, pairs, rest = u @ whitener.T, np.empty((0, n_dims)), np.eye(n_dims)
    while rest.shape[1] > 1:
        pair = _bent_pair(white, rest @ _along_an_arc(white @ rest), worth)
        if pair is None or np.linalg.svd(pair @ rest, compute_uv=False)[-1] < LEAST_NOVELTY:
            break
        pairs = np.concatenate([pairs, pair])
        rest = _complement(pairs)
    return np.concatenate([pairs, rest.T]) @ whitener if len(pairs) else None


def _complement(rows: Floats) -> Floats:
    """Return orthonormal columns at right angles to the rows."""
    return np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :]


def _along_an_arc(white: Floats) -> Floats:
    """A banana is most skewed across its arc, and its height there follows the square along it."""
    across = np.vecdot(white, white) @ white + 1e-300
    across /= np.linalg.norm(across)
    others = _complement(across[None])
    heights, rest = white @ across, white @ others
    candidates = others @ np.linalg.eigh((rest.T * heights) @ rest)[1]
    # Across another arc is a direction whose square goes with the heights too, but explains little.
    parabolas = _standardised(_parabolas(white @ candidates))
    return candidates[:, np.linalg.norm(white.T @ parabolas, axis=0).argmax()]


def _parabolas(white: Floats) -> Floats:
    """Return the squares, less what a straight line explains of them."""
    squares = white**2
    return squares - 1 - white * (squares * white).mean(axis=0)


def _bent_pair(white: Floats, along: Floats, worth: float) -> Floats | None:
    """Return the directions along and across an arc, if one lies near the guess.

    They must be far more exact than moments can give them, so Gauss-Newton steps fit the parabola.
    """
    n_points, n_dims = white.shape
    for _ in range(TURN_ITERATIONS):
        position = white @ along
        others = _complement(along[None])
        rest = white @ others
        parabola = _parabolas(position)
        # The rest are white, so this is both the most bent direction and its regression slope.
        bent = parabola @ rest / (parabola @ parabola)
        across, bend = bent / np.linalg.norm(bent), np.linalg.norm(bent)
        design = np.vstack([np.ones(n_points), position, position**2, 2 * position * rest.T])
        step = _solve(design @ design.T, design @ (rest @ across))
        along = along + others @ np.clip(step[3:] / step[2], -0.3, 0.3)
        along /= np.linalg.norm(along)
    explained = bend**2 * (parabola**2).mean()
    if not explained > max(0.3, 20 * n_dims / (n_points * worth)) or not np.isfinite(along).all():
        return None
    return np.stack([along, others @ across])


def _rows(u: Floats, worth: float) -> dict[int, tuple[float, float, NDArray[Any]]]:
    n_points, n_dims = u.shape
    precision = np.linalg.inv(u.T @ u / n_points + 1e-12 * np.eye(n_dims))
    residuals = _standardised(u @ precision)
    bends = _gains(_standardised(_parabolas(u)), residuals)
    spreads = _gains(u, _standardised(np.log(residuals**2 + 1e-6)))
    least = max(LEAST_GAIN, (3 + 2 * math.log(n_dims)) / (n_points * worth))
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
            rows[target] = _regression(u, target, linear, bending, spreading, worth)
    return rows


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
    ridge = np.diag(1e-13 * np.diagonal(gram) + 1e-12)
    return np.asarray(np.linalg.solve(gram + ridge, right), dtype=float)
