"""Fitting a Student-t mixture to warm-up draws, with its size chosen on held-out draws."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ._student import StudentMixture

MOST_COMPONENTS = 16
EM_ITERATIONS = 6
COMPONENT_COST = 0.015  # held-out nats that each doubling of the components must earn
HEAVIER_TAIL_COST = 0.01  # held-out nats given up for safer tails


@dataclass(frozen=True)
class Sample:
    """Correlated draws, each worth a fraction of an independent one."""

    points: Floats
    worth: float


def lower_factor(directions: Floats) -> Floats:
    """Return the Cholesky factor of directions' directions, without squaring its condition."""
    upper = np.asarray(np.linalg.qr(directions, mode="r"))
    diagonal = np.diagonal(upper)
    lower = (upper * np.where(diagonal < 0, -1, 1)[:, None]).T
    # Rounding can leave a pivot of zero, and every factor gets inverted.
    np.fill_diagonal(lower, np.maximum(np.abs(diagonal), 1e-15 * np.abs(upper).max(axis=0)))
    return lower


def lightest_dof(n_dims: int) -> float:
    """Heavier-tailed than a Gaussian, but close enough to propose for one."""
    return 15.0 + 6.0 * n_dims


def within_factor(mixture: StudentMixture) -> Floats:
    """Return the factor of the components' mean scale matrix."""
    return lower_factor(_scaled_directions(mixture))


def envelope(mixture: StudentMixture, widening: float, dof: float) -> StudentMixture:
    """Return one component that spans them all."""
    mean = mixture.weights @ mixture.means
    offsets = np.sqrt(mixture.weights)[:, None] * (mixture.means - mean)
    factor = lower_factor(np.concatenate([_scaled_directions(mixture), offsets]))
    return StudentMixture([1.0], [mean], [widening * factor], dof)


def _scaled_directions(mixture: StudentMixture) -> Floats:
    return np.concatenate(np.sqrt(mixture.weights)[:, None, None] * mixture.factors.mT)


def blend(parts: list[StudentMixture], shares: ArrayLike) -> StudentMixture:
    weights = [share * part.weights for part, share in zip(parts, np.asarray(shares), strict=True)]
    return StudentMixture(
        np.concatenate(weights),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.factors for part in parts]),
        np.concatenate([part.dofs for part in parts]),
    )


def refit(current: StudentMixture, train: Sample, test: Floats) -> StudentMixture:
    """Return the best successor of a mixture, which may have fewer components or more."""
    candidates = [current]
    spread = train.points.std(axis=0)
    if (spread > 0).all():
        fresh = StudentMixture([1], [train.points.mean(axis=0)], [np.diag(spread)], current.dofs[0])
        updated = _improved(current, train, 2 if current.n_components == 1 else EM_ITERATIONS)
        candidates += [_improved(fresh, train, 2), updated]
        affordable = len(train.points) * train.worth / (2 * current.n_dims + 4)
        if 2 * updated.n_components <= min(MOST_COMPONENTS, affordable):
            candidates.append(_improved(_split(updated, train), train, EM_ITERATIONS))
    candidates = [_with_best_tails(candidate, test) for candidate in candidates]
    return max(candidates, key=lambda candidate: merit(candidate, test))


def merit(mixture: StudentMixture, points: Floats) -> float:
    """Return the mean log density, less a charge for the components."""
    score = mixture.score(points)[0].mean() - COMPONENT_COST * math.log2(mixture.n_components)
    return float(np.nan_to_num(score, nan=-np.inf))


def _improved(parent: StudentMixture, sample: Sample, n_iterations: int) -> StudentMixture:
    """EM, with each component shrunk towards the axes in which its parent is white."""
    n_dims, mixture, dof = parent.n_dims, parent, parent.dofs[0]
    # Shape (component, coordinate, point), so that the long axis is the contiguous one.
    white = parent.inverses @ (np.ascontiguousarray(sample.points.T) - parent.means[:, :, None])
    for _ in range(n_iterations):
        _, distances, shares = mixture.score(sample.points)
        counts = shares.sum(axis=0)
        pulls = np.ascontiguousarray((shares * (dof + n_dims) / (dof + distances)).T) + 1e-300
        pulls /= pulls.sum(axis=1, keepdims=True)
        centres = white @ pulls[:, :, None]
        centred = white - centres
        scatter = _shrunk((centred * pulls[:, None]) @ centred.mT, counts * sample.worth)
        if not np.isfinite(scatter).all():
            return parent
        mixture = StudentMixture(
            counts + 1e-9,
            parent.means + (parent.factors @ centres)[:, :, 0],
            parent.factors @ np.linalg.cholesky(scatter),
            dof,
        )
    kept = mixture.weights * len(sample.points) >= 2
    if kept.all() or not kept.any():
        return mixture
    return StudentMixture(mixture.weights[kept], mixture.means[kept], mixture.factors[kept], dof)


def _shrunk(scatter: Floats, counts: Floats) -> Floats:
    """Shrink correlations by the share of them that is noise, as James and Stein would."""
    n_dims = scatter.shape[-1]
    counts, identity = counts[:, None, None] + 1e-9, np.eye(n_dims)
    variances = np.diagonal(scatter, axis1=1, axis2=2)
    spread = np.sqrt(variances[:, :, None] * variances[:, None, :]) + 1e-300
    squares = ((scatter / spread * (1 - identity)) ** 2).sum(axis=(1, 2), keepdims=True)
    noise = np.clip(n_dims * (n_dims - 1) / counts / (squares + 1e-300), 1e-9, 1)
    # A fraction of one point at the parent's scale keeps a component from collapsing.
    prior = 0.1 / (counts + 0.1)
    return (1 - prior) * scatter * (1 - noise * (1 - identity)) + prior * identity


def _split(mixture: StudentMixture, sample: Sample) -> StudentMixture:
    """Split each component across its most skewed, or else its least Gaussian, direction."""
    _, distances, shares = mixture.score(sample.points)
    n_dims, means, factors = mixture.n_dims, [], []
    for k, (mean, factor) in enumerate(zip(mixture.means, mixture.factors, strict=True)):
        white = (sample.points - mean) @ mixture.inverses[k].T
        # Outliers are drawn in, so that one of them does not set the direction.
        white *= np.minimum(1, np.sqrt(4 * (n_dims + 2) / (distances[:, k] + 1e-300)))[:, None]
        weights = shares[:, k] / (shares[:, k].sum() + 1e-300)
        white -= weights @ white
        radii = np.vecdot(white, white)
        skew = (weights * radii) @ white
        excess, axes = np.linalg.eigh((white.T * (weights * (radii - n_dims - 2))) @ white)
        odd = np.argmax(np.abs(excess))
        size = np.linalg.norm(skew)
        direction = skew / size if size > abs(excess[odd]) / 3 else axes[:, odd]
        narrowed = lower_factor((np.eye(n_dims) - 0.3 * np.outer(direction, direction)) @ factor.T)
        means += [mean + 0.7 * factor @ direction, mean - 0.7 * factor @ direction]
        factors += [narrowed, narrowed]
    return StudentMixture(np.repeat(mixture.weights, 2), means, factors, mixture.dofs[0])


def _with_best_tails(mixture: StudentMixture, points: Floats) -> StudentMixture:
    """Choose the degrees of freedom, and a common scale, from each point's likeliest component."""
    n_dims = mixture.n_dims
    _, distances, shares = mixture.score(points)
    nearest = distances[np.arange(len(points)), shares.argmax(axis=1)]
    dofs = np.geomspace(3, lightest_dof(n_dims), 6)[:, None]
    scales = np.full_like(dofs, np.median(nearest) / (n_dims - 0.5))
    for _ in range(4):
        pulls = 1 / (dofs + nearest / scales)
        scales = (pulls @ nearest / pulls.sum(axis=1) / n_dims)[:, None]
    scores = -(dofs + n_dims) / 2 * np.log1p(nearest / (scales * dofs)).mean(axis=1, keepdims=True)
    scores -= n_dims / 2 * np.log(scales * dofs)
    scores += [[math.lgamma((dof + n_dims) / 2) - math.lgamma(dof / 2)] for dof in dofs.flat]
    if not np.isfinite(scores).all():
        return mixture
    best = np.argmax(scores >= scores.max() - HEAVIER_TAIL_COST)
    # Where components overlap, the likeliest one is nearer than the one that drew the point.
    widening = np.sqrt(scales[best, 0] if mixture.n_components == 1 else max(1, scales[best, 0]))
    return StudentMixture(mixture.weights, mixture.means, mixture.factors * widening, dofs[best, 0])
