"""A Metropolis step for one block of a Gibbs sampler."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..chains._control import Control
from ..chains.diagnostics import Floats
from ._bounds import Bounds, Unconstrained
from ._density import Density, PythonDensity
from ._metropolis import RandomWalk
from ._walkers import Walkers
from .arguments import check_inside, off_the_bounds
from .modes import Search, guessed_scales

MOST_CORRELATED_DIMS = 100
MOST_STEPS = 16


@dataclass(frozen=True)
class Metropolis:
    """Stands in `gibbs` for a block whose full conditional is known only as a log density.

    The block takes random-walk steps, whose shape and size are tuned in warm-up.

    Parameters
    ----------
    log_density : callable
        ``log_density(value, state)``, or ``log_density(state)`` with the proposed value in the
        state. Terms that do not involve the block may be left out.
    bounds : (low, high) or a sequence of them, optional
        As in `sample`.

    Examples
    --------
    >>> import fastbayes as fb
    >>> step = fb.Metropolis(lambda rate, state: 2 * np.log(rate) - rate, bounds=(0, None))
    >>> round(float(fb.gibbs({"rate": step}, {"rate": 1.0}, random_state=0)["rate"].mean()))
    3
    """

    log_density: Callable[..., Any]
    bounds: Any = None

    def __post_init__(self) -> None:
        if not callable(self.log_density):
            raise TypeError(f"log_density must be a function; got {self.log_density!r}.")


class BlockWalk:
    """One chain's walk for one block. It is called like any other full conditional."""

    def __init__(self, step: Metropolis, name: str, state: dict[str, Any], key: int) -> None:
        self.name, self.state, self.function = name, state, step.log_density
        self.shape, n_dims = np.shape(state[name]), np.size(state[name])
        if n_dims == 0:
            raise ValueError(f"start[{name!r}] is empty, so a Metropolis step has nothing to move.")
        parameters = inspect.signature(self.function).parameters.values()
        self.takes_value = sum(p.default is p.empty for p in parameters) != 1
        self.bounds = None if step.bounds is None else Bounds(step.bounds, n_dims)
        density: Density = PythonDensity(self._log_density, n_dims)
        if self.bounds is not None:
            density = Unconstrained(density, self.bounds)
        self.walkers = Walkers(density, np.zeros((1, n_dims)), [0.0], [key])
        self.value: Any = None
        self._adopt(state[name])
        self.n_steps = min(MOST_STEPS, n_dims + 1)
        self._walk_with(guessed_scales(self.walkers.points[0]))
        self.needs_shape = False

    def obey(self, control: Control, tuning: bool) -> None:
        """While tuning, the next call also fits the steps to the conditional as it then stands."""
        self.walkers.control, self.walkers.tuning, self.needs_shape = control, tuning, tuning

    def __call__(self, state: dict[str, Any], rng: np.random.Generator) -> Any:
        walkers = self.walkers
        if state[self.name] is not self.value:
            self._adopt(state[self.name])
        try:
            walkers.refresh()
            if walkers.log_densities[0] == -math.inf:
                raise ValueError(
                    f"The log density of {self.name!r} is -inf at its current value, "
                    f"{self.value!r}. Start where it is finite."
                )
            if self.needs_shape:
                self._fit_shape()
            self.move.apply(self.n_steps)
        finally:
            state[self.name] = self.value = self._current()
        return self.value

    def _log_density(self, point: Floats) -> Any:
        self.state[self.name] = value = point.reshape(self.shape) if self.shape else point[0]
        return self.function(value, self.state) if self.takes_value else self.function(self.state)

    def _adopt(self, value: Any) -> None:
        points = np.array(value, dtype=float).reshape(1, -1)
        if self.bounds is not None:
            check_inside(points, self.bounds)
            points = self.bounds.unconstrain(off_the_bounds(points, self.bounds))
        self.walkers.points[:] = points
        self.state[self.name] = self.value = self._current()

    def _current(self) -> Any:
        points = self.walkers.points
        points = points.copy() if self.bounds is None else self.bounds.constrain(points)[0]
        return points.reshape(self.shape) if self.shape else points[0, 0]

    def _fit_shape(self) -> None:
        walkers, self.needs_shape = self.walkers, False
        search = Search(walkers.density, walkers.control)
        point, height = walkers.points[0], walkers.log_densities[0]
        with np.errstate(all="ignore"):
            mode = search.climb(point, height) if len(point) <= MOST_CORRELATED_DIMS else None
            reached = mode is not None and mode.reached
            self._walk_with(mode.factor if mode and reached else search.axis_scales(point, height))

    def _walk_with(self, factor: Floats) -> None:
        log_step = math.log(2.38 / math.sqrt(len(factor)))
        self.move = RandomWalk(self.walkers, factor, log_step, jitter=1.0)
