"""A chain's record: a short trace of every draw, and whole states at even intervals."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._control import Control
from .diagnostics import Floats

State = TypeVar("State")


class Thinned(Generic[State]):
    """Whenever it holds ``most`` states it drops every other one, and doubles the interval."""

    def __init__(self, most: int) -> None:
        self.states: list[State] = []
        self._traces: list[Floats] = []
        self._most, self._interval, self.n_draws = most - most % 2, 1, 0

    @property
    def trace(self) -> Floats:
        return np.concatenate(self._traces)

    def extend(
        self,
        n_draws: int,
        run: Callable[[int], Floats],
        state: Callable[[], State],
        control: Control,
    ) -> None:
        """``run`` makes some draws and returns their trace, and ``state`` copies the last."""
        goal = self.n_draws + n_draws
        while self.n_draws < goal:
            batch = min(goal - self.n_draws, self._interval - self.n_draws % self._interval)
            self._traces.append(run(batch))
            if control.cancelled:
                return
            self.n_draws += batch
            control.add_work(batch)
            if self.n_draws % self._interval == 0:
                self.states.append(state())
            if len(self.states) == self._most:
                self.states, self._interval = self.states[1::2], 2 * self._interval


def frequencies(counts: ArrayLike) -> dict[int, float]:
    """Return the posterior of a count, from its draws."""
    values, times = np.unique(counts, return_counts=True)
    return dict(zip(values.tolist(), (times / times.sum()).tolist(), strict=True))
