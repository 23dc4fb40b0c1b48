"""The warm-up's search for a start, so that the seed does not decide the answer.

Gibbs sweeps seldom split a state or merge two. The search starts from one state, makes one such
edit at a time, lets a few sweeps settle it, and keeps it if it raises

    log likelihood - the Occam factors of the emissions and of the transitions,

an estimate of the log evidence. It sees a family only through the seam.
"""

import itertools
from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from ..chains.searching import Effort
from ..families import _records
from ..families._kernel import Kernel
from ..rows._source import Rows
from ..rows.table import Floats
from ._emissions import log_evidences, occam_factor, pair_evidences
from ._markov import Sequences
from ._sampler import TRACED
from ._transitions import Transitions
from .state import State

ROUND = 3  # sweeps
MOST_ROUNDS = 12
SPLIT_ROWS = 2048
RUN = 32
CLEAR_GAIN = 10.0

_LIKELIHOOD = TRACED.index("log_likelihood")


def sweep_cost(kernel: Kernel, n_steps: int, n_states: int) -> float:
    """Roughly the multiply-adds of one sweep, with scalar steps counted at their worth."""
    per_step = 300 + n_states * (20 + n_states + kernel.score_cost) + 4 * kernel.score_cost
    per_state = 3000 * n_states + 4 * kernel.score_cost * kernel.n_columns
    return n_steps * per_step + n_states * per_state


class Search:
    """Holds the best state so far. Each sweep takes its `sweep_cost` from the effort."""

    def __init__(
        self,
        kernel: Kernel,
        data: Sequences,
        start: State | None,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self.kernel, self.data, self.effort, self.rng = kernel, data, effort, rng
        self.control = effort.control
        if start is None:
            stats, shared = _records.statistics(kernel, data.rows), kernel.shared.copy()
            start = State(stats, np.ones((2, 1)), shared, np.zeros(0, "u1"), np.zeros(0, "f4"))
        self.state, self.score = self._settle(start, -np.inf)
        self._turns = itertools.count()

    def has_wild_steps(self) -> bool:
        """Whether some tile fits far worse than the others, as a state that is missing would."""
        worst, poor = np.quantile(self.state.fits, [0.0, 0.25])
        return bool(RUN * (poor - worst) > 5 * CLEAR_GAIN)

    def choose_size(self, most: int, is_goal: bool) -> None:
        """Split and merge until neither pays, or until a goal is reached."""
        failures = 0
        for edit in itertools.cycle([self._add, self._split, self._merge, self._split]):
            if failures > 12 + 4 * self.state.size or self.effort.is_spent:
                return
            if is_goal and self.state.size == most:
                return
            failures += 1
            if edit == self._merge or self.state.size < most:
                failures *= not self._offer(edit(self.state))

    def fill(self, size: int) -> None:
        """Split up to this many states, and then trade a split for a merge while that pays."""
        for _ in range(2 * size):
            if self.state.size >= size or self.control.hurried:
                break
            splits = [self._split(self.state) for _ in range(1 if self.effort.is_spent else 3)]
            settled = [self._settle(split, self.score) for split in splits if split is not None]
            grown = [found for found in settled if found[0].size > self.state.size]
            if grown:
                self.state, self.score = max(grown, key=lambda found: found[1])
        failures = 0
        for edit in itertools.cycle([self._add, self._split, self._split]):
            if size == 1 or failures > 4 + 2 * size or self.effort.is_spent:
                return
            failures += 1
            edited = edit(self.state)
            if edited is not None:
                edited, score = self._settle(edited, self.score)
                if edited.size <= size:
                    failures *= not (edited.size >= self.state.size and self._take(edited, score))
                elif score > self.score - CLEAR_GAIN * size:
                    failures *= not self._offer(self._merge(edited))

    def _offer(self, edited: State | None) -> bool:
        return edited is not None and self._take(*self._settle(edited, self.score))

    def _take(self, state: State, score: float) -> bool:
        """Keep the better state, and return whether the gain was more than noise."""
        if not score > self.score:
            return False
        is_clear = score > self.score + CLEAR_GAIN
        self.state, self.score = self._settle(state, -np.inf)
        self.effort.left += is_clear * self.effort.reward
        return is_clear

    def _settle(self, state: State, goal: float) -> tuple[State, float]:
        """Sweep until the score levels off, or rises too slowly to reach the goal."""
        transitions = Transitions(state.size, False, 0.3, 1.0)
        sampler = state.start(self.kernel, self.data, transitions, self._key())
        cost = ROUND * sweep_cost(self.kernel, self.data.rows.count, state.size)
        score, key = -np.inf, self._key()
        for left in range(MOST_ROUNDS, 0, -1):
            self.effort.left -= cost
            # Out of time, a start needs only its path.
            n_sweeps = 1 if self.control.hurried else ROUND
            likelihoods = sampler.run(n_sweeps, self.control)[-2:, _LIKELIHOOD].tolist()
            if self.control.cancelled:
                return state, -np.inf
            occam = occam_factor(self.kernel, sampler.stats, transitions.counts, key + left)
            before, score = score, sum(likelihoods) / len(likelihoods) - occam
            if not score - before > max(1.0, (goal - score) / left) or self.control.hurried:
                break
        return State.of(sampler), score

    def _split(self, state: State) -> State | None:
        """Divide a state's steps between two random runs of them, by a moving average of odds."""
        parent = next(self._turns) % state.size
        members = np.flatnonzero(state.path == parent)
        if len(members) < 2:
            return None
        if len(members) > SPLIT_ROWS:
            firsts = self.rng.choice(len(members) // RUN, SPLIT_ROWS // RUN, replace=False)
            members = members[np.add.outer(RUN * np.sort(firsts), np.arange(RUN)).ravel()]
        rows = self.data.rows.take(members)
        width = min(int(self.rng.choice([1, 1, 4, 16])), len(members) // 2)
        seeds = self.rng.choice(len(members) // width, 2, replace=False)
        runs = np.add.outer(width * seeds, np.arange(width)).ravel()
        stats = _records.statistics(self.kernel, rows.take(runs), np.repeat([0, 1], width), 2)
        for _ in range(3):
            odds = np.diff(self._scores(rows, stats), axis=0)[0]
            sides = (np.convolve(odds, np.ones(width), "same") > 0).astype(np.int32)
            if sides.min() == sides.max():
                return None
            stats = _records.statistics(self.kernel, rows, sides, 2)
        pair, shares = [parent, state.size], stats[:, 0] / len(members)
        index = np.append(np.arange(state.size), parent)
        counts = state.counts[np.append(index, state.size)][:, index]
        counts[pair] *= shares[:, None]
        counts[:, pair] *= shares
        within = np.bincount(2 * sides[:-1] + sides[1:], minlength=4).reshape(2, 2)
        counts[np.ix_(pair, pair)] = within * state.counts[parent, parent] / len(members)
        both = state.stats[index]
        both[pair] = stats
        return replace(state, stats=both, counts=counts)

    def _add(self, state: State) -> State:
        """Give a new state to the steps that fit worst, in one of the tiles that fit worst."""
        rank = min(int(self.rng.geometric(0.5)), len(state.fits)) - 1
        tile, n_steps = np.argpartition(state.fits, rank)[rank], self.data.rows.count
        rows = self.data.rows.take(np.arange(RUN * tile, min(RUN * (tile + 1), n_steps)))
        worst = np.argsort(self._scores(rows, state.stats).max(axis=0))
        stats = _records.statistics(self.kernel, rows.take(worst[: self.rng.choice([1, 4, 16])]))
        counts = np.insert(np.insert(state.counts, state.size, 1.0, 0), state.size, 1.0, 1)
        counts[-2, -1] = stats[0, 0]
        return replace(state, stats=np.vstack([state.stats, stats]), counts=counts)

    def _merge(self, state: State) -> State | None:
        """Pool one of the pairs whose emissions lose least, for the labels that they save."""
        if state.size < 2:
            return None
        self.kernel.load_shared(state.shared)
        alone, sizes = log_evidences(self.kernel, state.stats, self._key()), state.stats[:, 0]
        gains = pair_evidences(self.kernel, state.stats, self._key()) - np.add.outer(alone, alone)
        both, own = np.add.outer(sizes, sizes), xlogy(sizes, sizes)
        saved = xlogy(both, both) - np.add.outer(own, own)
        rank = min(int(self.rng.geometric(0.5)), state.size * (state.size - 1) // 2) - 1
        j, k = divmod(np.argsort(-gains / (saved + CLEAR_GAIN), axis=None)[rank], state.size)
        stats, counts = state.stats.copy(), state.counts.copy()
        stats[j] = _records.pooled(self.kernel, stats[[j, k]])
        counts[j] += counts[k]
        counts[:, j] += counts[:, k]
        counts = np.delete(np.delete(counts, k, 0), k, 1)
        return replace(state, stats=np.delete(stats, k, 0), counts=counts)

    def _scores(self, rows: Rows, stats: Floats) -> Floats:
        return _records.scores(self.kernel, rows, _records.predictives(self.kernel, stats), True)

    def _key(self) -> int:
        return int(self.rng.integers(2**63))
