"""One chain of a hidden Markov model: a search on growing stretches, then exact sweeps."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..chains.thinning import Thinned
from ..families import _records
from ..families.base import Model
from ..rows.table import Floats
from ._markov import Sequences
from ._sampler import TRACED, Sampler
from ._transitions import Transitions
from .search import Search, sweep_cost
from .state import State, restricted

FIRST_STEPS = 4096
STRETCH = 128
GROWTH = 8
SEARCH_BUDGET = 1e11
SMALL_BUDGET = 1e9
LATER_SWEEPS = 36
ANCHORS = 2048
KEPT_VALUES = 1 << 23


@dataclass(frozen=True)
class Problem:
    model: Model
    data: Sequences
    n_states: int | None
    max_states: int
    concentration: float | None
    stickiness: float | None

    @property
    def fewest_steps(self) -> int:
        """A state is counted if it holds at least this many steps."""
        return int(np.clip(self.data.rows.count // 10, 1, 5))


@dataclass(frozen=True)
class Snapshot:
    """One draw, without the states that the HDP left empty.

    ``roots`` names the state that each is a copy of, or itself, and ``labels`` the anchors' roots.
    """

    stats: Floats
    parameters: Floats
    shared: Floats
    table: Floats
    roots: NDArray[np.uint8]
    labels: NDArray[np.uint8]

    @property
    def sizes(self) -> Floats:
        return self.stats[:, 0]

    @property
    def root_sizes(self) -> Floats:
        return np.bincount(self.roots, self.sizes, len(self.roots)).astype(float)


class MarkovChain:
    def __init__(self, problem: Problem, n_warmup: int | None, key: int) -> None:
        self.problem, self.n_warmup = problem, n_warmup
        self.kernel = problem.model.kernel(problem.data.rows)
        self.rng = np.random.default_rng(key)
        self.control = Control()
        self.score = -np.inf
        self.sampler: Sampler
        self.anchors: NDArray[np.intp]
        self.record: Thinned[Snapshot]

    @property
    def n_slots(self) -> int:
        return self.sampler.transitions.n_states

    @property
    def sweep_cost(self) -> float:
        return sweep_cost(self.kernel, self.problem.data.rows.count, self.n_slots)

    def warm_up(self, control: Control) -> None:
        self.control = control
        state = self._search(control)
        if control.cancelled:
            return
        self._start(state, self._slots_for(state.size))
        n_warmup = self.n_warmup
        if n_warmup is None:
            n_warmup = int(np.clip(SMALL_BUDGET / self.sweep_cost, 10, 100))
        self.sampler.run(1, control)
        for done in range(1, n_warmup, 5):
            if control.hurried:
                break
            trace = self.sampler.run(min(5, n_warmup - done), control)
            wanted = self._slots_for(int(trace[:, TRACED.index("n_occupied")].min()))
            if wanted > self.n_slots:
                self.widen(wanted)

    def widen(self, n_slots: int) -> None:
        """Raise the HDP's limit on the states."""
        self._start(State.of(self.sampler), n_slots)
        self.sampler.run(2, self.control)

    def choose_anchors(self) -> NDArray[np.intp]:
        """Return steps by which to recognise the states, the rare ones too."""
        path = np.asarray(self.sampler.path)
        occupied = np.flatnonzero(np.asarray(self.sampler.stats)[:, 0])
        members = (np.flatnonzero(path == state) for state in occupied)
        share = max(32, ANCHORS // (2 * len(occupied)))
        return np.concatenate([steps[:: max(1, len(steps) // share)] for steps in members])

    def begin_record(self, anchors: NDArray[np.intp]) -> None:
        size = self.n_slots * (self.kernel.stats_size + self.kernel.parameters_size)
        self.anchors = anchors
        self.record = Thinned(int(np.clip(KEPT_VALUES // size, 32, 512)))

    def draw(self, n_draws: int, control: Control) -> None:
        fewest = self.problem.fewest_steps
        self.record.extend(
            n_draws, lambda batch: self.sampler.run(batch, control, fewest), self._snapshot, control
        )

    def _search(self, control: Control) -> State:
        problem, state, n_steps = self.problem, None, FIRST_STEPS
        scout = problem.model.scout()
        kernel = self.kernel if scout is problem.model else scout.kernel(problem.data.rows)
        while True:
            is_last = 2 * n_steps > problem.data.rows.count or control.hurried
            data = problem.data if is_last else self._stretches(n_steps)
            budget, reward = SEARCH_BUDGET, 0.0
            if state is not None:
                # Only what is too rare or too faint for fewer steps is left to find.
                sweeps = LATER_SWEEPS * sweep_cost(kernel, data.rows.count, state.size)
                budget = reward = max(sweeps, SMALL_BUDGET)
            search = Search(kernel, data, state, budget, reward, self.rng, control)
            search.choose_size(problem.n_states or problem.max_states, problem.n_states is not None)
            if problem.n_states is not None:
                search.fill(problem.n_states)
            state, self.score, n_steps = search.state, search.score, n_steps * GROWTH
            if is_last:
                break
        if kernel is self.kernel or control.cancelled:
            return state
        stats = _records.statistics(self.kernel, problem.data.rows, state.path, state.size)
        return replace(state, stats=stats, shared=self.kernel.shared.copy())

    def _stretches(self, n_steps: int) -> Sequences:
        """Random stretches from all over the data, each as a sequence of its own."""
        whole, count = self.problem.data, n_steps // STRETCH
        edges = np.arange(count + 1) * whole.rows.count // count
        firsts = self.rng.integers(edges[:-1], edges[1:] - STRETCH + 1)
        steps = np.add.outer(firsts, np.arange(STRETCH)).ravel()
        opens = whole.bounds[np.searchsorted(whole.bounds, steps)] == steps
        opens[::STRETCH] = True
        return Sequences(whole.rows.take(steps), np.append(np.flatnonzero(opens), len(steps)))

    def _slots_for(self, n_states: int) -> int:
        """The weak limit leaves room for half as many states again, in whole vectors."""
        roomy = -(-(3 * n_states + 4) // 16) * 8
        return self.problem.n_states or min(roomy, self.problem.max_states)

    def _start(self, state: State, n_slots: int) -> None:
        problem = self.problem
        transitions = Transitions(
            n_slots, problem.n_states is None, problem.concentration, problem.stickiness
        )
        key = int(self.rng.integers(2**63))
        self.sampler = state.start(self.kernel, problem.data, transitions, key)

    def _snapshot(self) -> Snapshot:
        sampler = self.sampler
        stats, parameters = np.asarray(sampler.stats), np.asarray(sampler.parameters)
        kept = (stats[:, 0] > 0) | (self.problem.n_states is not None)
        roots = (np.cumsum(kept) - 1).astype(np.uint8)[sampler.redundancy.roots]
        return Snapshot(
            stats[kept],
            parameters[kept],
            self.kernel.shared.copy(),
            restricted(np.asarray(sampler.transitions.table), kept),
            roots[kept],
            roots.take(np.asarray(sampler.path).take(self.anchors)),
        )
