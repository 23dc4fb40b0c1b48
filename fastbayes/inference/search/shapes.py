"""The Gaussian that matches a peak at about one standard deviation.

Matching at that distance, and not the curvature at the very top, also suits kinks, cliffs, flat
tops and ridges.
"""

from dataclasses import dataclass

import numpy as np

from ...sampling._student import StudentMixture
from ...sampling.fitting import lightest_dof, lower_factor
from ..weights import Floats, normalized
from .climbing import Surface, along_lines

WIDEST = 1e60


@dataclass(frozen=True)
class Peak:
    """``factor`` is lower triangular. ``flat_along`` is a direction with no end, if one was met."""

    point: Floats
    height: float
    factor: Floats
    flat_along: int | None = None
    above_neck: bool = False

    @property
    def log_mass(self) -> float:
        return self.height + float(np.log(np.diagonal(self.factor)).sum())


def mixture_of(peaks: list[Peak]) -> StudentMixture:
    """Weigh the peaks by their masses, with a little for each in case those mislead."""
    weights = normalized(np.array([peak.log_mass for peak in peaks]))[0] + 0.1 / len(peaks)
    points, factors = [peak.point for peak in peaks], [peak.factor for peak in peaks]
    return StudentMixture(weights, points, factors, lightest_dof(len(points[0])))


def fit_peak(surface: Surface, point: Floats, height: float, scales: Floats, rounds: int) -> Peak:
    """Alternate between fitting the axes' lengths, and turning them by a Newton step."""
    axes = np.diag(scales)
    with np.errstate(all="ignore"):
        for remaining in reversed(range(rounds + 1)):
            axes, falls = _fitted_lengths(surface, point, height, axes)
            if np.abs(axes).max() > WIDEST:
                endless = int(np.abs(axes).max(axis=0).argmax())
                return Peak(point, height, np.diag(scales), endless)
            curvature = _curvature(surface, point, height, axes, falls) if remaining else None
            if curvature is None:
                break
            bends, turn = np.linalg.eigh(curvature)
            whitener = (turn / np.sqrt(np.maximum(np.abs(bends), 1e-6))).T
            slopes, axes = whitener @ (falls[1] - falls[0]) / 2, whitener @ axes
            rise = 0.0
            if slopes @ slopes > 0.5:
                move = (slopes @ axes)[None]
                (length,), (top,) = along_lines(
                    surface, point[None], np.array([height]), move, np.array([slopes @ slopes])
                )
                point, height, rise = point + length * move[0], float(top), top - height
            if bends[0] > 0.1 and rise < 0.25:
                break
    factor = lower_factor(axes)
    slimness = np.diagonal(factor) / np.linalg.norm(factor, axis=1)
    # Only rounding ends a ridge that is this slim.
    return Peak(point, height, factor, int(slimness.argmin()) if slimness.min() < 1e-11 else None)


def _fitted_lengths(
    surface: Surface, point: Floats, height: float, axes: Floats
) -> tuple[Floats, Floats]:
    """Stretch each axis until the surface falls by about 1/2. Return the falls at both ends."""
    axes, falls = axes.copy(), np.empty((2, len(axes)))
    todo, limits, grew = np.arange(len(axes)), np.full(len(axes), 100.0), np.zeros(len(axes))
    for remaining in reversed(range(60)):
        falls[:, todo] = height - surface(point + np.stack([axes[todo], -axes[todo]]))
        mean, least = falls[:, todo].mean(axis=0), np.abs(falls[:, todo]).min(axis=0)
        # Beside a cliff or a wall, the gentler side holds the mass.
        fall = np.maximum(np.where(mean > 10 * least + 2, least, mean), 1e-300)
        ratio = np.sqrt(0.5 / fall)
        limits[todo] **= np.where(np.sign(ratio - 1) * grew[todo] < 0, 0.5, 1.0)
        grew[todo] = np.sign(ratio - 1)
        off = (np.abs(np.log(ratio)) > 0.4) & (limits[todo] > 1.3)
        todo, ratio = todo[off], ratio[off]
        if not len(todo) or not remaining or np.abs(axes).max() > WIDEST:
            break
        axes[todo] *= np.clip(ratio, 1 / limits[todo], limits[todo])[:, None]
    return axes, falls


def _curvature(
    surface: Surface, point: Floats, height: float, axes: Floats, falls: Floats
) -> Floats | None:
    """Minus the Hessian in units of the axes, or None where that is no guide."""
    own = falls.sum(axis=0)
    if not ((own > 0.1) & (own < 10)).all():
        return None
    first, second = np.tril_indices(len(axes), -1)
    diagonals = np.stack([axes[first] + axes[second], axes[first] - axes[second]]) / 2
    ahead, behind = surface(point + np.stack([diagonals, -diagonals]))
    together, apart = 2 * height - ahead - behind
    if not np.isfinite(together + apart).all():
        return None
    # Scaled by its own two diagonals, a correlation near 1 keeps its distance from 1.
    correlation = (together - apart) / np.maximum(np.abs(together) + np.abs(apart), 1e-300)
    curvature = np.diag(own)
    curvature[first, second] = correlation * np.sqrt(own[first] * own[second])
    return curvature
