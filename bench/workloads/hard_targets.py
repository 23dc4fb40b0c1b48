"""Hard densities whose answers are known: each can be undone into independent uniforms.

Every density is plain Python, and compiles with numba as it stands.
"""

import dataclasses
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats

import fastbayes as fb
from fastbayes.chains.diagnostics import mcse_mean

from .sampling import Problem


@dataclasses.dataclass(frozen=True)
class Target:
    """``means`` are those of the coordinates, where their errors are close to normal."""

    problem: Problem
    uniforms: Callable
    means: object = None
    bounds: object = None

    def scores(self, x):
        """Errors over reported Monte Carlo errors, by kind, for (chain, draw, parameter)."""
        u = self.uniforms(x)
        checks = {"ranks": (u, 0.5), "tails": (np.abs(u - 0.5) > 0.45, 0.1)}
        if self.means is not None:
            checks["means"] = x, self.means
        return {
            kind: (values.mean(axis=(0, 1)) - truth) / mcse_mean(values)
            for kind, (values, truth) in checks.items()
        }

    def calibration(self, seeds):
        """Return how many default runs say that they converged, and those runs' scores by kind."""
        problem, found = self.problem.compiled(), []
        run = partial(fb.sample, problem.log_density, problem.start, args=problem.args)
        with warnings.catch_warnings(action="ignore", category=fb.ConvergenceWarning):
            for seed in seeds:
                draws = run(bounds=self.bounds, random_state=seed)
                if draws.converged:
                    found.append(self.scores(draws.array))
        return len(found), {kind: np.array([z[kind] for z in found]) for kind in found[0]}


def _rotation(n_dims):
    return np.linalg.qr(np.random.default_rng(n_dims).normal(size=(n_dims, n_dims)))[0]


def students_density(x, turn, dof):
    return -(dof + 1) / 2 * np.log1p((turn @ x) ** 2 / dof).sum()


def students(n_dims, dof, turned=False):
    """A product of Student-t densities, whose mass reaches out along its axes."""
    turn = _rotation(n_dims) if turned else np.eye(n_dims)
    problem = Problem(students_density, np.full(n_dims, 0.5), (turn, float(dof)))
    return Target(problem, lambda x: special.stdtr(dof, x @ turn.T))


def bananas_density(x, turn, bend, n_bent):
    y, total = turn @ x, 0.0
    for first in range(0, 2 * n_bent, 2):
        total += y[first] ** 2 / 100 + (y[first + 1] + bend * (y[first] ** 2 - 100)) ** 2
    return -(total + (y[2 * n_bent :] ** 2).sum()) / 2


def bananas(n_dims, n_bent, bend, turned=True):
    """Haario's twisted Gaussian, in several pairs of coordinates."""
    turn = _rotation(n_dims) if turned else np.eye(n_dims)

    def uniforms(x):
        y = x @ turn.T
        y[..., 1 : 2 * n_bent : 2] += bend * (y[..., : 2 * n_bent : 2] ** 2 - 100)
        y[..., : 2 * n_bent : 2] /= 10
        return special.ndtr(y)

    return Target(Problem(bananas_density, np.zeros(n_dims), (turn, bend, n_bent)), uniforms, 0.0)


def cubic_density(x, turn, bend):
    y = turn @ x
    return -(y[0] ** 2 + (y[1] - bend * y[0] ** 3) ** 2 + (y[2:] ** 2).sum()) / 2


def cubic(n_dims, bend):
    """An S-shaped ridge, which no parabola straightens."""
    turn = _rotation(n_dims)

    def uniforms(x):
        y = x @ turn.T
        y[..., 1] -= bend * y[..., 0] ** 3
        return special.ndtr(y)

    return Target(Problem(cubic_density, np.zeros(n_dims), (turn, bend)), uniforms, 0.0)


def funnel_density(x, turn, sd):
    y = turn @ x
    return -((y[0] / sd) ** 2 + (len(y) - 1) * y[0] + (y[1:] ** 2).sum() * np.exp(-y[0])) / 2


def funnel(n_dims, sd, turned=False):
    """Neal's funnel."""
    turn = _rotation(n_dims) if turned else np.eye(n_dims)

    def uniforms(x):
        y = x @ turn.T
        return special.ndtr(np.dstack([y[..., 0] / sd, y[..., 1:] * np.exp(-y[..., :1] / 2)]))

    return Target(Problem(funnel_density, np.full(n_dims, 0.1), (turn, sd)), uniforms)


def log_gammas_density(x, unmixing, shape):
    y = unmixing @ x
    return (shape * y - np.exp(y)).sum()


def log_gammas(n_dims, shape, decades=0.0):
    """Skewed along turned axes, with the coordinates' units spread over some decades."""
    unmixing = _rotation(n_dims) / np.logspace(-decades / 2, decades / 2, n_dims)
    return Target(
        Problem(log_gammas_density, np.zeros(n_dims), (unmixing, shape)),
        lambda x: special.gammainc(shape, np.exp(x @ unmixing.T)),
        np.linalg.solve(unmixing, np.full(n_dims, special.digamma(shape))),
    )


def gammas_density(x, shape):
    return ((shape - 1) * np.log(x) - x).sum() if x.min() > 0 else -np.inf


def gammas(n_dims, shape, bounds=None):
    """Mass against a boundary, which is a wall of -inf unless there are bounds."""
    problem = Problem(gammas_density, np.ones(n_dims), (shape,))
    return Target(problem, partial(special.gammainc, shape), shape, bounds)


def lognormals_density(x):
    return -(np.log(x) * (np.log(x) / 2 + 1)).sum() if x.min() > 0 else -np.inf


def lognormals(n_dims):
    return Target(Problem(lognormals_density, np.ones(n_dims)), stats.lognorm(1).cdf, np.exp(0.5))


def ring_density(x, width):
    radius = np.sqrt((x**2).sum())
    return -((np.log(radius) / width) ** 2) / 2 - len(x) * np.log(radius)


def ring(width):
    def uniforms(x):
        point = x[..., 0] + 1j * x[..., 1]
        return np.dstack(
            [special.ndtr(np.log(abs(point)) / width), np.angle(point) / np.pi % 2 / 2]
        )

    return Target(Problem(ring_density, np.array([1.0, 0.0]), (width,)), uniforms, 0.0)


TARGETS = {
    "cauchys_2": partial(students, 2, 1),
    "cauchys_5": partial(students, 5, 1),
    "cauchys_10": partial(students, 10, 1),
    "turned_cauchys_4": partial(students, 4, 1, turned=True),
    "students_10": partial(students, 10, 3),
    "turned_students_8": partial(students, 8, 3, turned=True),
    "banana_2": partial(bananas, 2, 1, 0.1, turned=False),
    "turned_banana_6": partial(bananas, 6, 1, 0.03),
    "thin_turned_banana_6": partial(bananas, 6, 1, 0.1),
    "bananas_6": partial(bananas, 6, 3, 0.03, turned=False),
    "turned_bananas_6": partial(bananas, 6, 3, 0.03),
    "turned_cubic_5": partial(cubic, 5, 2.0),
    "funnel_10": partial(funnel, 10, 3.0),
    "turned_funnel_4": partial(funnel, 4, 1.5, turned=True),
    "skewed_8": partial(log_gammas, 8, 0.5),
    "skewed_scales_5": partial(log_gammas, 5, 1.0, decades=12),
    "walls_6": partial(gammas, 6, 1.0),
    "spikes_at_walls_3": partial(gammas, 3, 0.5),
    "spikes_at_bounds_6": partial(gammas, 6, 0.2, bounds=(0, None)),
    "lognormals_5": partial(lognormals, 5),
    "ring_2": partial(ring, 0.03),
}
