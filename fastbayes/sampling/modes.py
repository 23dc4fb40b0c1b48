"""A search for the modes of a density, and the Gaussian that fits each one.

Newton's method runs on finite differences whose steps are fitted to the density, so no scale is
assumed. The search only shapes proposals; it moves no chain. It looks far from the mass, so a
density that fails there counts as zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice

import numpy as np

from ..chains._control import Control
from ..chains.diagnostics import Floats
from ._density import Density
from ._walkers import FARTHEST, Interrupted
from .fitting import lower_factor

STEP = 0.1  # of a standard deviation
MOST_RESCALINGS = 40
MOST_ITERATIONS = 30
MOST_MODES = 32
MOST_SCOUTED = 8
MOST_FOLLOWED = 256
VALLEY_DEPTH = 1.0
NEGLIGIBLE_LOG_MASS = -15.0
SCOUT_RADII = np.repeat([3.0, 10.0, 30.0, 100.0], 3)  # in standard deviations
SCOUT_SIZES = np.array([0.3, 0.3, 1.0, 3.0])  # relative to each coordinate of the mode
MOST_MIRRORED = 4
LINE = 2.0 ** np.arange(-10, 3)


@dataclass(frozen=True)
class Mode:
    """Where a climb ended. It is a true peak if ``reached``; else the shape is a rough guess."""

    point: Floats
    height: float
    factor: Floats
    reached: bool

    @property
    def log_mass(self) -> float:
        return self.height + float(np.log(np.abs(np.diagonal(self.factor))).sum())

    def distances(self, points: Floats) -> Floats:
        """In standard deviations."""
        return np.linalg.norm((points - self.point) @ np.linalg.inv(self.factor.T), axis=-1)

    def images(self) -> Iterator[Floats]:
        """Yield the point negated, with a clear coordinate negated, or with two of them swapped."""
        clarity = np.abs(self.point) / np.linalg.norm(self.factor, axis=1)
        clearest = np.argsort(-clarity, kind="stable")[:MOST_MIRRORED]
        yield -self.point
        for first, second in combinations_with_replacement(clearest, 2):
            image = self.point.copy()
            image[[first, second]] = self.point[[second, first]] * (-1 if first == second else 1)
            yield image


def guessed_scales(points: Floats) -> Floats:
    """A first step for each coordinate, before the density has been asked."""
    return np.where(points == 0, 1.0, np.abs(points) / 10)


class Search:
    def __init__(self, density: Density, control: Control) -> None:
        self.density, self.control, self.n_dims = density, control, density.n_dims
        self.n_evaluations = 0
        self.most_evaluations = 20_000 + 10 * self.n_dims**2

    def modes(self, starts: Floats, heights: Floats, rng: np.random.Generator) -> list[Mode]:
        """Return a mode for each group of starts that no valley divides, and any others met."""
        found = self.extended([], starts, heights)
        # From far away, the line to one mode can rise all the way out of another's basin.
        if found[0].reached:
            self._follow(np.unique(starts, axis=0)[:MOST_FOLLOWED], found[0], found)
        for home in islice(found, MOST_SCOUTED):  # the list grows as scouts succeed
            if home.reached and self.n_evaluations < self.most_evaluations:
                self._scout(home, found, rng)
        return found

    def extended(self, known: list[Mode], starts: Floats, heights: Floats) -> list[Mode]:
        """Return the known modes, then those above starts that valleys divide from them."""
        found = list(known)
        for row in np.argsort(-heights, kind="stable"):
            if len(found) < MOST_MODES and not self._joins(starts[row], heights[row], found):
                mode = self.climb(starts[row], heights[row])
                if not self._joins(mode.point, mode.height, found):
                    found.append(mode)
        return found

    def axis_scales(self, point: Floats, height: float) -> Floats:
        """Return roughly the standard deviation of each coordinate, given the others."""
        guess = guessed_scales(point)
        scales = guess.copy()
        for first in range(0, self.n_dims, 256):  # in slabs, to keep memory linear
            dims = np.arange(first, min(first + 256, self.n_dims))
            axes = np.eye(len(dims), self.n_dims, first) * guess * STEP
            steps, ahead, behind = self._fit_steps(point, height, axes)
            fitted = np.abs(steps.sum(axis=1)) / STEP
            scales[dims] = np.where(np.isfinite(ahead + behind), fitted, guess[dims])
        return scales

    def _probe(self, points: Floats) -> Floats:
        rows = points.reshape(-1, self.n_dims)
        values = np.full(len(rows), -np.inf)
        usable = np.flatnonzero(np.abs(rows).max(axis=1) < FARTHEST)
        self.n_evaluations += len(usable)
        if len(usable):
            values[usable] = self.density.probe(rows[usable], self.control)
        if self.control.hurried:
            raise Interrupted
        return values.reshape(points.shape[:-1])

    def _fit_steps(
        self, point: Floats, height: float, steps: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Rescale each step until the density bends by about STEP^2 across it.

        Returns the steps and the values at both their ends.
        """
        goal = max(STEP**2, 1e-9 * abs(height))  # well above the rounding of the density
        steps, ends = steps.copy(), np.empty((2, len(steps)))
        shrunk, todo = np.zeros(len(steps), bool), np.arange(len(steps))
        for remaining in reversed(range(MOST_RESCALINGS)):
            ends[:, todo] = self._probe(point + np.stack([steps[todo], -steps[todo]]))
            bend = np.abs(2 * height - ends[:, todo].sum(axis=0)) / goal
            off = (bend > 4) | ((bend < 1 / 4) & ~shrunk[todo])
            todo, bend = todo[off], bend[off]
            if not len(todo) or not remaining:
                break
            shrunk[todo] |= bend > 4
            steps[todo] *= np.clip(bend, 1 / 64, 64)[:, None] ** -0.5
        return steps, ends[0], ends[1]

    def climb(self, point: Floats, height: float) -> Mode:
        steps = np.diag(self.axis_scales(point, height)) * STEP
        reached, directions = False, steps / STEP
        for _ in range(MOST_ITERATIONS):
            steps, ahead, behind = self._fit_steps(point, height, steps)
            curvature = self._curvature(point, height, steps, ahead, behind)
            if not np.isfinite(curvature).all() or not curvature.any():
                break
            bends, axes = np.linalg.eigh(curvature)
            floored = np.maximum(np.abs(bends), 1e-8 * np.abs(bends).max())
            directions = (axes / np.sqrt(floored)).T @ steps
            slopes = (ahead - behind) / 2 @ axes / np.sqrt(floored)
            reached = bool(slopes @ slopes < 0.002 and bends[0] > 0.05 * bends[-1])
            if reached:
                break
            line = point + LINE[:, None] * (slopes @ directions)
            values = np.append(height, self._probe(line))
            # Stop at the first peak on the line: a higher one beyond may be another mode.
            best = np.argmax(np.append(np.diff(values) < 0, True))
            if best:
                point, height = line[best - 1], values[best]
            elif abs(bends[0]) > 0.05 * bends[-1]:
                break
            steps = directions * STEP
            if self.n_evaluations > self.most_evaluations:
                break
        return Mode(point, float(height), lower_factor(directions), reached)

    def _curvature(
        self, point: Floats, height: float, steps: Floats, ahead: Floats, behind: Floats
    ) -> Floats:
        """The lower triangle of minus the Hessian, in units of the steps."""
        curvature = np.diag(2 * height - ahead - behind)
        for row in range(1, self.n_dims):
            corners = self._probe(point + steps[row] + steps[:row])
            curvature[row, :row] = (ahead[row] - corners) + (ahead[:row] - height)
        return curvature

    def _joins(self, point: Floats, height: float, modes: list[Mode]) -> bool:
        """Whether a straight line without a valley leads to one of the nearest modes."""
        distances = [float(mode.distances(point)) for mode in modes]
        for place in np.argsort(distances)[:2]:
            mode = modes[place]
            if distances[place] < 1:
                return True
            line = point + np.linspace(0, 1, 18)[1:-1, None] * (mode.point - point)
            values = np.concatenate([[height], self._probe(line), [mode.height]])
            rim = np.minimum(
                np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1]
            )
            if (rim - values).max() < VALLEY_DEPTH:
                return True
        return False

    def _scout(self, home: Mode, found: list[Mode], rng: np.random.Generator) -> None:
        """Much data leaves modes thousands of deviations apart, often by a symmetry."""
        point, n_dims = home.point, self.n_dims
        near = SCOUT_RADII[:, None] * rng.standard_normal((len(SCOUT_RADII), n_dims))
        far = SCOUT_SIZES[:, None] * rng.standard_normal((len(SCOUT_SIZES), n_dims))
        offsets = np.concatenate([near @ home.factor.T, far * point])
        self._follow(np.vstack([point + offsets, point - offsets, *home.images()]), home, found)

    def _follow(self, points: Floats, home: Mode, found: list[Mode]) -> None:
        """Let far points slide uphill, and climb from those that end beyond a valley."""
        heights = self._probe(points)
        for _ in range(2):
            points, heights = self._strays(points, heights, found)
            points, heights = self._slide(points, heights, home.factor.T)
        points, heights = self._strays(points, heights, found)
        failures = 0
        for row in np.argsort(-heights, kind="stable"):
            if (
                failures == 2
                or len(found) == MOST_MODES
                or self.n_evaluations > self.most_evaluations
            ):
                break
            if self._joins(points[row], heights[row], found):
                continue
            mode = self.climb(points[row], heights[row])
            weighty = mode.log_mass - max(known.log_mass for known in found) > NEGLIGIBLE_LOG_MASS
            if mode.reached and weighty and not self._joins(mode.point, mode.height, found):
                found.append(mode)
            else:
                failures += 1

    def _strays(self, points: Floats, heights: Floats, found: list[Mode]) -> tuple[Floats, Floats]:
        nearest = np.min([mode.distances(points) for mode in found], axis=0)
        wanted = (nearest > 1 + np.sqrt(self.n_dims)) & (heights > -np.inf)
        return points[wanted], heights[wanted]

    def _slide(self, points: Floats, heights: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """One Newton step from each point, with a curvature borrowed from a known mode."""
        for row, point in enumerate(points):
            slopes = (self._probe(point + 0.01 * directions) - heights[row]) / 0.01
            line = point + LINE[4::2, None] * (slopes @ directions)
            values = self._probe(line)
            if values.max() > heights[row]:
                points[row], heights[row] = line[values.argmax()], values.max()
        return points, heights
