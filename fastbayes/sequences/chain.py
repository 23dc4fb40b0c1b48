"""One chain of a hidden Markov model: a search on growing stretches, then exact sweeps."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..chains.searching import LEAST_EFFORT, Effort, SearchingChain, stage_sizes
from ..chains.thinning import Thinned
from ..families import _records
from ..families.base import Model
from ._markov import Sequences
from ._sampler import TRACED, Sampler
from ._transitions import Transitions
from .search import Search, sweep_cost
from .state import State

FIRST_STEPS = 4096
STRETCH = 128
EAGER_SHARE = 0.4
EAGER_CONCENTRATION = 3.0
SEARCH_EFFORT = 1e11
SHORT_SWEEP = 6e5
ANCHORS = 2048
KEPT_BYTES = 1 << 26

Snapshots = NDArray[np.void]  # one draw each, with the fields of Sampler.snapshot_type


@dataclass(frozen=True)
class Problem:
    model: Model
    data: Sequences
    n_states: int | None
    max_states: int
    concentration: float | None
    stickiness: float | None
    turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_fixed(self) -> bool:
        return self.n_states is not None

    @property
    def fewest_steps(self) -> int:
        """A state is counted if it holds at least this many steps."""
        return min(max(self.data.rows.count // 10, 1), 5)


class MarkovChain(SearchingChain[bytearray]):
    def __init__(self, problem: Problem, n_warmup: int | None, key: int) -> None:
        super().__init__(n_warmup, key)
        self.problem, self.traced = problem, TRACED[: 3 if problem.is_fixed else None]
        self.kernel = problem.model.kernel(problem.data.rows)
        self.control = Control()
        self.counts_seen: set[int] = set()  # of states, after the search and after the warm-up
        self.sampler: Sampler
        self.anchors: NDArray[np.int64]

    @property
    def n_slots(self) -> int:
        return self.sampler.transitions.n_states

    @property
    def sweep_cost(self) -> float:
        return sweep_cost(self.kernel, self.problem.data.rows.count, self.n_slots)

    @property
    def snapshots(self) -> Snapshots:
        layout = self.sampler.snapshot_type(len(self.anchors))
        return np.frombuffer(b"".join(self.record.states), layout)

    def warm_up(self, control: Control) -> None:
        self.control = control
        # On short data the search is mostly Python, and chains would only fight over the GIL.
        is_short = sweep_cost(self.kernel, self.problem.data.rows.count, 4) < SHORT_SWEEP
        with self.problem.turn if is_short else nullcontext():
            state = self._search(control)
        if state is None or control.cancelled:
            return
        self._start(state, self._slots_for(state.size))
        n_warmup = self.n_warmup
        if n_warmup is None:
            most = 25 if self.problem.is_fixed else 300
            n_warmup = int(min(max(LEAST_EFFORT / self.sweep_cost, 5), most))
        self.sampler.run(1, control)
        n_eager = 0 if self.problem.is_fixed else int(EAGER_SHARE * n_warmup)
        self._discard(n_eager, is_eager=True)
        self.counts_seen = {state.size} | self._discard(n_warmup - n_eager - 1, is_eager=False)

    def widen(self, n_slots: int) -> None:
        """Raise the HDP's limit on the states."""
        self._start(State.of(self.sampler), n_slots)
        self.sampler.run(2, self.control)

    def choose_anchors(self) -> NDArray[np.intp]:
        """Return steps by which to recognise the states, the rare ones too."""
        path = np.asarray(self.sampler.path)
        occupied = np.flatnonzero(np.asarray(self.sampler.stats)[:, 0])
        members = (np.flatnonzero(path == np.uint8(state)) for state in occupied)
        share = max(32, ANCHORS // (2 * len(occupied)))
        return np.concatenate([steps[:: max(1, len(steps) // share)].copy() for steps in members])

    def begin_record(self, anchors: NDArray[np.intp]) -> None:
        self.anchors = anchors.astype(np.int64)
        size = self.sampler.snapshot_type(len(anchors)).itemsize
        self.record = Thinned(min(max(KEPT_BYTES // size, 32), 512))

    def draw(self, n_draws: int, control: Control) -> None:
        sampler, fewest = self.sampler, self.problem.fewest_steps
        self.record.extend(
            n_draws,
            lambda batch: sampler.run(batch, control, fewest),
            lambda: sampler.snapshot(self.anchors),
            control,
        )

    def _discard(self, n_sweeps: int, is_eager: bool) -> set[int]:
        """Sweep, raising the HDP's limit as needed, and return the last count of states, if any.

        Under its prior the HDP tries a new state too seldom for a short run to find the faint
        ones. Eager sweeps try many, and the needless ones die in the plain sweeps that follow.
        """
        last = set()
        for done in range(0, n_sweeps, 5):
            self.sampler.transitions.held_top = EAGER_CONCENTRATION if is_eager else 0.0
            trace = self.sampler.run(
                min(5, n_sweeps - done), self.control, self.problem.fewest_steps, may_hurry=True
            )
            if self.control.hurried:
                break
            n_states, n_occupied = map(int, trace[:, :2].min(axis=0))
            last, wanted = {n_states}, self._slots_for(n_states if is_eager else n_occupied)
            if wanted > self.n_slots:
                self.widen(wanted)
        self.sampler.transitions.held_top = 0.0
        return last

    def _search(self, control: Control) -> State | None:
        problem, state, is_sure = self.problem, None, False
        n_steps, scout = problem.data.rows.count, problem.model.scout()
        kernel = self.kernel if scout is problem.model else scout.kernel(problem.data.rows)
        for size in stage_sizes(n_steps, FIRST_STEPS, control):
            data = problem.data if size == n_steps else self._stretches(size)
            effort = Effort(SEARCH_EFFORT, control)
            if state is not None:
                effort = Effort.later(sweep_cost(kernel, size, state.size), control)
            search = Search(kernel, data, state, effort, self.rng)
            if is_sure and not search.has_wild_steps():
                # Each state paid for itself on fewer steps, and now pays several times as much.
                effort.left -= effort.reward - LEAST_EFFORT / 4
            search.choose_size(problem.n_states or problem.max_states, problem.is_fixed)
            if state is None:
                is_sure = search.state.size == problem.n_states
            if problem.n_states is not None:
                search.fill(problem.n_states)
            state, self.score = search.state, search.score
        if state is None or kernel is self.kernel or control.cancelled:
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
            n_slots, not problem.is_fixed, problem.concentration, problem.stickiness
        )
        key = int(self.rng.integers(2**63))
        self.sampler = state.start(self.kernel, problem.data, transitions, key)
