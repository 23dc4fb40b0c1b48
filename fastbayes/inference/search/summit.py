"""The exact top of a density in the user's own parameters, which may lie on a bound."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ..space.parameters import Space
from ..weights import Floats
from .climbing import climb

MOST_SIMPLEX_DIMS = 4
PAST_ANY_BOUND = 1e3
PROBE = 1e-3


def highest_point(
    log_density: Callable[[Floats], Floats], space: Space, starts: Floats, frame: Floats
) -> Floats:
    """Return the theta that maximises ``log_density``, from starts in free coordinates.

    The columns of ``frame`` span about one standard deviation of the posterior.
    """
    axes, n_dims = space.axes, space.n_dims

    def surface(free: Floats) -> Floats:
        logs = log_density(space.theta(free.reshape(-1, n_dims)))
        return np.where(logs < np.inf, logs, -np.inf).reshape(free.shape[:-1])

    scales = np.linalg.norm(frame, axis=1)
    rough = climb(surface, starts, scales, 100 + 2 * n_dims, least_steps=space.axes["integer"])
    top = rough.points[rough.heights.argmax()]
    top = np.where(space.integer, np.round(top), top)
    frame = (frame * ~space.integer[:, None])[:, ~space.integer]
    if frame.size:
        top = top + frame @ _polished(lambda white: surface(top + white @ frame.T), frame.shape[1])
    height = surface(top[None])[0]
    for dim in np.flatnonzero(np.isfinite(axes["low"]) | np.isfinite(axes["high"])):
        ends = np.stack([top, top])
        ends[:, dim] = -PAST_ANY_BOUND, PAST_ANY_BOUND
        heights = surface(ends)
        if heights.max() >= height - 1e-12 * (1 + abs(height)):
            top, height = ends[heights.argmax()], heights.max()
    values = space.values(top)
    values = np.where(values <= axes["least"], axes["low"], values)
    with np.errstate(all="ignore"):
        return space.assemble(np.where(values >= axes["most"], axes["high"], values))[0]


def _polished(surface: Callable[[Floats], Floats], n_dims: int) -> Floats:
    """A climb with small steps; then, for kinks and cliffs, a simplex that needs no gradient."""
    fine = climb(surface, np.zeros((1, n_dims)), np.ones(n_dims), 50 + n_dims, tolerance=1e-12)
    point, height = fine.points[0], fine.heights[0]
    if n_dims > MOST_SIMPLEX_DIMS:
        return point
    falls = height - surface(point + PROBE * np.vstack([np.eye(n_dims), -np.eye(n_dims)]))
    ahead, behind = falls.reshape(2, -1)
    if falls.min() > 0 and falls.max() < 30 * PROBE**2 and np.allclose(ahead, behind, 0.01, 0):
        return point  # a smooth top
    simplex = point + 0.1 * np.eye(n_dims + 1, n_dims, -1)
    with np.errstate(invalid="ignore"):
        result = minimize(
            lambda white: height - surface(white[None])[0],
            point,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-8, "fatol": np.inf},
        )
    return result.x if result.fun < -1e-13 * (1 + abs(height)) else point
