"""The modes of a posterior, found by climbing from draws of its prior.

Climbing from every draw would cost more than all the rest. Up to three dimensions, the draws that
top their neighbours climb. From three on, each draw is joined to the best mode by a ray, and climbs
if the log density fails to be concave along it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..space.problem import Problem
from ..weights import Flags, Floats, normalized
from .climbing import Summits, climb
from .shapes import Peak, fit_peak

MOST_DENSE_DIMS = 3
N_DRAWS = {1: 512, 2: 1024, 3: 2048}
N_FINISHERS = 28
N_RAYS = 640  # all of them miss a basin with 1% of the prior once in 600 models
RAY = np.array([1.0, 0.9, 0.68, 0.45, 0.25, 0.11, 0.035, 0.0])
NEGLIGIBLE = -25.0
MOST_SHAPED_DIMS = 100


@dataclass(frozen=True)
class Survey:
    """The peaks by falling mass. It is ``crowded`` if there were too many to fit them all."""

    peaks: list[Peak]
    crowded: bool

    @property
    def has_neck(self) -> bool:
        return any(peak.above_neck for peak in self.peaks)

    @property
    def points(self) -> Floats:
        return np.array([peak.point for peak in self.peaks])


def survey(problem: Problem) -> Survey:
    """Search from the same quasi-random draws every time, so that no seed changes the modes."""
    n_dims, space = problem.n_dims, problem.space
    dense = n_dims <= MOST_DENSE_DIMS
    draws, heights = _prior_draws(problem, N_DRAWS.get(n_dims, N_RAYS))
    low, high = np.quantile(draws, [0.25, 0.75], axis=0)
    scales = np.maximum(high - low, 1e-100 + 1e-9 * np.abs(low))

    def from_points(points: Floats, n_iterations: int, tolerance: float = 1e-4) -> Summits:
        return climb(problem, points, scales, n_iterations, tolerance, space.axes["integer"], True)

    order = np.argsort(-heights, kind="stable")[: (heights > -np.inf).sum()]
    if dense:
        summits = from_points(draws[order[_top_their_neighbours(draws, heights)[order]][:256]], 100)
    else:
        summits = from_points(draws[order[:1]], 100 + 2 * n_dims)
    if n_dims >= MOST_DENSE_DIMS:
        rows = np.sort(order)[:N_RAYS]
        top = summits.points[summits.log_masses.argmax()]
        kinks = _convexity(problem, draws[rows], heights[rows], top)
        # A rival of nearly the same shape leaves its rays concave, but less so than the others.
        count = min(max((kinks > 0).sum(), 6), 48 if dense else 1600 // n_dims)
        starts = draws[np.append(order[1:3], rows[np.argsort(-kinks, kind="stable")[:count]])]
        if len(starts) > N_FINISHERS:  # so many kinks say little, and the best draws join them
            scouts = np.vstack([starts[: 3 * count // 4], draws[order[: count // 4]]])
            starts = _far_apart(from_points(scouts, 6, 0.01), scales)
        summits += from_points(starts, 40 + n_dims, 0.01)
    most = 256 // n_dims**2 if dense else int(np.clip(4000 // n_dims**2, 4, N_FINISHERS - 4))
    return _distinct(problem, summits, most)


def _far_apart(summits: Summits, scales: Floats) -> Floats:
    """After a few steps the climbs gather by mode. Keep some from every such group."""
    order = np.argsort(-summits.log_masses, kind="stable")
    points, chosen, gaps = summits.points[order], [0], np.full(len(order), np.inf)
    while len(chosen) < N_FINISHERS:
        gaps = np.minimum(gaps, np.linalg.norm((points - points[chosen[-1]]) / scales, axis=1))
        # Stragglers are far from everything, so every other choice is from the better half.
        chosen.append(int(gaps[: len(gaps) // (1 + len(chosen) % 2)].argmax()))
    return points[chosen]


def _top_their_neighbours(draws: Floats, heights: Floats) -> Flags:
    """Ties go by position, so that a plateau does not climb as a whole."""
    ranks = draws.argsort(axis=0).argsort(axis=0)
    neighbours = KDTree(ranks).query(ranks, 3 * draws.shape[1])[1]
    places = np.argsort(-heights, kind="stable").argsort()
    return places == places[neighbours].min(axis=1)


def _prior_draws(problem: Problem, count: int) -> tuple[Floats, Floats]:
    """Return draws and their heights; more of them if hardly any are possible."""
    for n_draws in (count, 16 * count):
        draws = problem.space.scatter(_spread_evenly(n_draws, problem.n_dims))
        heights = problem(draws)
        if (heights > -np.inf).sum() >= 4:
            break
    if heights.max() == -np.inf:
        problem.strictly(draws[:count])
        raise ValueError(
            f"The likelihood is 0 at all of {n_draws} draws from the prior. Check that the prior "
            "covers the values that can explain the data, and return a log likelihood, summed "
            "from logs."
        )
    return draws, heights


def _spread_evenly(count: int, n_dims: int) -> Floats:
    """In a few dimensions, multiples of the powers of the root of x^(d + 1) = x + 1."""
    if n_dims > MOST_DENSE_DIMS:
        return np.random.default_rng(0).random((count, n_dims))
    if n_dims == 1:
        return (np.arange(count)[:, None] + 0.4142) / count
    root = np.roots([1, *[0] * (n_dims - 1), -1, -1]).real.max()
    return (0.4142 + np.outer(np.arange(count), root ** -np.arange(1.0, n_dims + 1))) % 1


def _convexity(problem: Problem, draws: Floats, heights: Floats, top: Floats) -> Floats:
    """The largest rise in slope along each draw's ray, as a share of the ray's steepest slope."""
    space, along = problem.space, RAY[:, None, None]
    # Between two bounds a ray is straight in the parameter itself: the logit would bend it.
    boxed = np.isfinite(space.axes["log_width"])
    first, last = space.values(top), space.values(draws)
    rays = np.where(boxed, space.free(first + along * (last - first)), top + along * (draws - top))
    values = np.vstack([heights, problem(rays[1:-1]), np.full(len(draws), problem(top[None])[0])])
    values += (np.logaddexp(0, rays[..., boxed]) + np.logaddexp(0, -rays[..., boxed])).sum(axis=2)
    with np.errstate(all="ignore"):
        slopes = np.diff(values, axis=0) / -np.diff(RAY)[:, None]
        rise = np.diff(slopes, axis=0).max(axis=0) / (1 + np.abs(slopes).max(axis=0))
    return np.nan_to_num(rise, nan=1.0) - 1e-6


def _distinct(problem: Problem, summits: Summits, most: int) -> Survey:
    points, heights, scales = summits.points, summits.heights, summits.scales
    masses, peaks = summits.log_masses, list[Peak]()
    problem.check_proper(points[masses.argmax(), None], np.ones(1))
    left = np.flatnonzero(~summits.necks)
    left = left[np.argsort(-heights[left], kind="stable")]
    rounds = 6 if problem.n_dims <= MOST_SHAPED_DIMS else 0
    for _ in range(most):
        if not len(left):
            break
        row, left = left[0], left[1:]
        peak = fit_peak(problem, points[row], heights[row], scales[row], rounds)
        if (
            peak.flat_along is not None
            and problem.space.improper
            and masses[row] > masses.max() - 9
        ):
            problem.refuse(peak.flat_along, "the density does not fall away")
        if all(_distances(peak.point, other) > 1 for other in peaks):
            peaks.append(peak)
        left = left[~_joined(problem, points[left], heights[left], scales[left], peak)]
        # These masses ignore correlations, so they are given twice the margin.
        left = left[masses[left] > masses[row] + 2 * NEGLIGIBLE]
    if summits.necks.any():
        row = np.where(summits.necks, masses, -np.inf).argmax()
        top = Peak(points[row], heights[row], np.diag(scales[row]), above_neck=True)
        # The slight peaks are climbs that stalled on their way down the neck.
        peaks = [top, *(peak for peak in peaks if peak.log_mass > top.log_mass - 3)]
    peaks.sort(key=lambda peak: -peak.log_mass)
    weights = normalized(np.array([peak.log_mass for peak in peaks]))[0]
    kept = [
        peak for peak, weight in zip(peaks, weights, strict=True) if weight > np.exp(NEGLIGIBLE)
    ]
    return Survey(kept, len(left) > 0)


def _distances(points: Floats, peak: Peak) -> Floats:
    return np.linalg.norm((points - peak.point) @ np.linalg.inv(peak.factor.T), axis=-1)


def _joined(problem: Problem, points: Floats, heights: Floats, scales: Floats, peak: Peak) -> Flags:
    """Whether each summit is the peak, or leads to it without a dip."""
    joined = (_distances(points, peak) < 0.5) & (heights < peak.height + 1)
    rest = np.flatnonzero(~joined)
    gaps = peak.point - points[rest]
    near = np.minimum(0.1, 2 / (np.linalg.norm(gaps / scales[rest], axis=1) + 1e-300))
    level = heights[rest] - 0.05
    for along in (0.47 + 0 * near, near, 0.23 + 0 * near, 0.78 + 0 * near):
        going = np.flatnonzero(level < np.inf)
        values = problem(points[rest[going]] + along[going, None] * gaps[going])
        level[going[values < level[going]]] = np.inf
    joined[rest] = level < np.inf
    return joined
