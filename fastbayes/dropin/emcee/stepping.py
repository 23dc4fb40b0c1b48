"""Two ways to advance an ensemble: on the compiled engine, or through moves written in Python.

Each step takes one number from the sampler's generator, which picks its move and keys its random
stream. So a chain does not depend on how its steps are batched, and a stored run resumes exactly.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...chains.arrays import real_array
from ...chains.diagnostics import Floats
from ...core._team import Team
from ...sampling._density import Density, VectorizedDensity
from ...sampling._shared import Shared
from ...sampling._walkers import Kernel, Walkers
from .backends.memory import Steps
from .model import Model, packed
from .moves import GaussianMove
from .state import State

Room = tuple[Floats, Floats]
Save = Callable[[Steps], None]

SLOW_STEP_SECONDS = 5e-4  # well above the cost of waking a thread for each group of walkers


class Schedule:
    """The moves with their weights, from any of the forms that ``moves`` may take."""

    def __init__(self, moves: Any) -> None:
        entries = list(moves) if np.iterable(moves) else [moves]
        pairs = [entry if isinstance(entry, Sequence) else (entry, 1.0) for entry in entries]
        if not pairs or not all(len(pair) == 2 and hasattr(pair[0], "propose") for pair in pairs):
            raise TypeError(
                f"moves must be a move, or a list of moves or (move, weight); got {moves!r}."
            )
        self.moves = [move for move, _ in pairs]
        weights = real_array("The weights of moves", [weight for _, weight in pairs])
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise ValueError(
                f"The weights of moves must be finite and not negative; got {weights}."
            )
        self.edges = np.cumsum(weights)[:-1] / weights.sum()

    def choose(self, uniforms: Any) -> Any:
        return self.edges.searchsorted(uniforms, "right")


class BlobLog:
    """Evaluates batches, and keeps every point's blobs until the accepted ones are known."""

    def __init__(
        self, evaluate: Callable[[Floats], tuple[Floats, list[Any]]], state: State, dtype: Any
    ) -> None:
        self.evaluate, self.current, self.dtype = evaluate, state.blobs, dtype
        self.first, self.entries = len(state.coords), list[Any]()

    def __call__(self, coords: Floats) -> Floats:
        log_prob, blobs = self.evaluate(coords)
        self.entries += blobs
        return log_prob

    def gather(self, origins: NDArray[np.int64]) -> NDArray[Any] | None:
        """Return the blobs of the evaluations with these numbers, by step and walker."""
        entries, first = self.entries, self.first
        self.entries, self.first = [], first + len(entries)
        if self.current is None:
            if any(entry is not None for entry in entries):
                raise ValueError("A State that has log_prob must have its blobs too.")
            return None
        used, nwalkers = np.unique(origins[origins >= first]), len(self.current)
        table = self.current
        if len(used):
            table = np.concatenate([table, packed([entries[i] for i in used - first], self.dtype)])
        rows = np.where(
            origins >= first, nwalkers + used.searchsorted(origins), np.arange(nwalkers)
        )
        self.current = table[rows[-1]]
        return table[rows]


class Threads:
    """Shares out a compiled density's calls once steps prove slow. That never changes a chain."""

    def __init__(self, density: Density, n_threads: int, points: Floats) -> None:
        self.shared = Shared(density) if density.compiled else None
        self.density, self.points = self.shared or density, points
        self.n_threads, self.is_slow = n_threads, False

    def run(self, take_steps: Callable[[], None], n_steps: int) -> None:
        if self.shared is None or self.n_threads == 1:
            take_steps()
        elif self.is_slow:
            with Team(min(self.n_threads, len(self.points))) as self.shared.team:
                take_steps()
        else:
            before = time.thread_time()
            take_steps()
            self.is_slow = time.thread_time() - before > n_steps * SLOW_STEP_SECONDS
            if self.is_slow and not self.shared.density.suits_threads(self.points):
                self.n_threads = 1


class CompiledStepper:
    def __init__(
        self,
        source: Density | BlobLog,
        schedule: Schedule,
        state: State,
        random: np.random.RandomState,
        n_threads: int,
    ) -> None:
        self.schedule, self.random = schedule, random
        self.state: Any = random.get_state()
        self.log = source if isinstance(source, BlobLog) else None
        if isinstance(source, BlobLog):
            source = VectorizedDensity(source, state.coords.shape[1])
        self.threads = Threads(source, n_threads, state.coords)
        self.walkers = Walkers(self.threads.density, state.coords, state.log_prob, [0])
        self.kernel = Kernel([move._compiled(self.walkers) for move in schedule.moves], [0])

    def advance(self, room: Room, thin_by: int, save: Save) -> None:
        """Fill the room with steps. Save those that were finished even if the density raises."""
        kernel, (chain, log_prob) = self.kernel, room
        uniforms = self._uniforms(len(chain) * thin_by)
        kernel.follow(self.schedule.choose(uniforms), uniforms.view(np.uint64))
        origins = np.empty(log_prob.shape, np.int64) if self.log else None
        kernel.n_accepted[:] = 0
        before = [move.n_steps for move in kernel.moves]
        try:
            self.threads.run(lambda: kernel.run(chain, log_prob, thin_by, origins), len(uniforms))
        finally:
            for move, compiled, n_steps in zip(
                self.schedule.moves, kernel.moves, before, strict=True
            ):
                if isinstance(move, GaussianMove):
                    move.n_steps += compiled.n_steps - n_steps
            if done := kernel.n_recorded:
                blobs = (
                    self.log.gather(origins[:done]) if self.log and origins is not None else None
                )
                save(Steps(chain[:done], log_prob[:done], blobs, kernel.n_accepted, self.state))

    def _uniforms(self, count: int) -> Floats:
        """Asking for the state costs more than a step, and mostly just its position has moved."""
        uniforms = self.random.random_sample(count)
        name, words, position, *rest = self.state
        position += 2 * count
        moved_only = position <= len(words)
        self.state = (name, words, position, *rest) if moved_only else self.random.get_state()
        return uniforms


class PythonStepper:
    def __init__(self, model: Model, schedule: Schedule, state: State, tune: bool) -> None:
        self.model, self.schedule, self.state, self.tune = model, schedule, state, tune

    def advance(self, room: Room, thin_by: int, save: Save) -> None:
        random = self.model.random
        for _ in range(len(room[0])):
            for _ in range(thin_by):
                move = self.schedule.moves[self.schedule.choose(random.random_sample())]
                self.state, accepted = move.propose(self.model, self.state)
                if self.tune:
                    move.tune(self.state, accepted)
            self.state.random_state = random.get_state()
            save(Steps.of(self.state, accepted))
