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

    def __init__(self, most: int, interval: int = 1) -> None:
        self.states: list[State] = []
        self.traces: list[Floats] = []
        self.most, self.interval, self.n_draws = most - most % 2, interval, 0

    @property
    def trace(self) -> Floats:
        self.traces = [np.concatenate(self.traces)]
        return self.traces[0]

    def next_batch(self, goal: int) -> int:
        """The draws until the next state is due, or until there are ``goal`` in all."""
        return min(goal - self.n_draws, self.interval - self.n_draws % self.interval)

    def add(self, trace: Floats, state: Callable[[], State]) -> None:
        """Take the trace of the next batch. ``state`` copies its last draw."""
        self.traces.append(trace)
        self.n_draws += len(trace)
        if self.n_draws % self.interval == 0:
            self.states.append(state())
        if len(self.states) == self.most:
            self.states, self.interval = self.states[1::2], 2 * self.interval

    def extend(
        self,
        n_draws: int,
        run: Callable[[int], Floats],
        state: Callable[[], State],
        control: Control,
    ) -> None:
        """``run`` makes some draws and returns their trace, with a line for each."""
        goal = self.n_draws + n_draws
        while self.n_draws < goal:
            trace = run(self.next_batch(goal))
            if control.cancelled:
                return
            control.add_work(len(trace))
            self.add(trace, state)


def frequencies(counts: ArrayLike) -> dict[int, float]:
    """Return the posterior of a count, from its draws."""
    values, times = np.unique(counts, return_counts=True)
    return dict(zip(values.tolist(), (times / times.sum()).tolist(), strict=True))
