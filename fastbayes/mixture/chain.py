"""One chain of a mixture, as the run loop sees it: warm-up, a trace, and thinned snapshots."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..chains.diagnostics import ess_bulk
from ..chains.thinning import Thinned
from ..core._team import Team
from ..rows.table import Floats, spread_sample
from ._sweeper import TRACE
from ._truncated import TruncatedSticks
from .measures import Snapshot
from .plan import FEWEST_SCREENED_ROWS, Plan, blocked_between, split_merge_attempts
from .search import search

N_PROBES = 256
WARM_UP_WORK = 4e9
FEWEST_WARM_UP = 10
MOST_WARM_UP = 400
FIRST_WATCHED = 50  # sweeps
SETTLED_ESS = 16  # of the log joint density, in the latter half of warm-up
MOST_SNAPSHOTS = 128
FEWEST_SNAPSHOTS = 8
SNAPSHOT_BYTES = 4e6  # for a chain
MOST_LABELLED_ROWS = 5000

# An atom is small below this weight, and below this many rows.
SMALL_WEIGHT = 1 / 2048
SMALL_ROWS = 512
STEADY_ROWS = 40  # per parameter, for a component that moves little enough to be screened
FEWEST_LARGE_ROWS = 100
MOST_VISIBLE_SCREENED = 1 / 32


class MixtureChain:
    """A resumed chain may have drawn more than the run loop has yet asked for."""

    def __init__(self, plan: Plan, key: int, n_threads: int) -> None:
        self.plan, self.key, self.team = plan, key, Team(n_threads)
        self.probes = plan.rows.take(spread_sample(plan.rows.count, N_PROBES))
        self.record: Thinned[Snapshot] = Thinned(MOST_SNAPSHOTS)
        self.last_weights: list[float] = []
        self.n_asked = 0

    @property
    def n_drawn(self) -> int:
        return self.record.n_draws

    @property
    def is_replaying(self) -> bool:
        """A round that a resumed run is already past was not the last one."""
        return self.n_drawn > self.n_asked

    @property
    def trace(self) -> NDArray[Any]:
        return self.record.trace.view(TRACE)[:, 0]

    @property
    def snapshots(self) -> list[Snapshot]:
        return self.record.states

    @property
    def counts(self) -> Floats:
        counts = self.sweeper.components.counts()
        return counts[counts > 0]

    @property
    def work(self) -> float:
        """Of one sweep."""
        return self.plan.work(self.sweeper.kernel, len(self.counts), self._visited())

    def _visited(self) -> float:
        """The cost of a sweep beside a dense one."""
        return min(1.0, 0.03 + 2 * self._share())

    def _share(self) -> float:
        """Of the rows that a sweep visits."""
        screen = self.sweeper.screen
        return 1.0 if screen is None else screen.share

    def warm_up(self, control: Control) -> None:
        with self.team:
            self.sweeper = search(self.plan, self.key, self.team, control)
            self.sweeper.use_prior(self.plan.weight_prior())
            self.sweeper.settle()
            self._fix_moves()
            self._burn_in()

    def _burn_in(self) -> None:
        """Left to itself it doubles, and ends early once the log joint density shows no trend."""
        most, watched = self.plan.n_warmup, self.plan.n_warmup is None
        if most is None:
            most = int(np.clip(WARM_UP_WORK / self.work, FEWEST_WARM_UP, MOST_WARM_UP))
        done = min(most // 2, FIRST_WATCHED) if watched else most // 2
        self.sweeper.run(done, 1.0)
        while done < most:
            self._revise_moves()
            batch = most - done if 3 * done > most or not watched else done
            log_joints = self.sweeper.watch(batch)
            done += batch
            if len(log_joints) < batch or (done < most and ess_bulk([log_joints]) > SETTLED_ESS):
                return

    def _fix_moves(self) -> None:
        self.sweeper.collapsed, self.sweeper.blocked_between = self.plan.collapsed, 0
        if self._fix_slices(self.plan.screen):
            self.sweeper.use_screen(forced=self.plan.screen is True)
            self.sweeper.attempts = 0.0  # until the screen shows what a sweep costs
        if self.sweeper.screen is not None or self.plan.interleaved:
            self.sweeper.run(1)
        self._revise_moves()

    def _revise_moves(self) -> None:
        screen = self.sweeper.screen
        if screen is not None and not screen.pays:
            self.sweeper.screen = None
            self._fix_slices(False)
        sweeper, counts = self.sweeper, self.counts
        sweeper.attempts = split_merge_attempts(counts, self._visited())
        if self.plan.interleaved:
            sweeper.blocked_between = blocked_between(sweeper.kernel, counts, sweeper.n_moves)

    def _fix_slices(self, screen: bool | str) -> bool:
        """Return whether the sweeps are screened."""
        n_rows, atoms, kernel = self.plan.n_rows, self.sweeper.atoms, self.sweeper.kernel
        wanted = n_rows >= FEWEST_SCREENED_ROWS if screen == "auto" else screen
        if not wanted or self.plan.collapsed or not kernel.bounded:
            atoms.small, atoms.most_visible = min(SMALL_WEIGHT, SMALL_ROWS / n_rows), 1.0
            return False
        weights = self.counts / self.counts.sum()
        steady_rows = max(SMALL_ROWS, STEADY_ROWS * kernel.score_cost)
        atoms.small = min(steady_rows / n_rows, 0.25 / len(weights))
        atoms.most_visible = MOST_VISIBLE_SCREENED
        # A weight that hovers at the threshold would rebuild the screen at every crossing.
        while (np.abs(weights - atoms.small) < 6 * np.sqrt(atoms.small / n_rows)).any():
            if atoms.small * n_rows < FEWEST_LARGE_ROWS:
                break
            atoms.small *= 0.95
        return True

    def draw(self, n_draws: int, control: Control) -> None:
        if self.n_drawn == 0:
            kernel = self.sweeper.kernel
            size = 8 * (len(self.counts) + 1) * (kernel.parameters_size + kernel.predictive_size)
            most = int(np.clip(SNAPSHOT_BYTES / size, FEWEST_SNAPSHOTS, MOST_SNAPSHOTS))
            self.record = Thinned(most, -(-n_draws // (most - 2)))
        self.n_asked += n_draws
        self.draw_until(self.n_asked)

    def draw_until(self, stop: int) -> None:
        with self.team:
            while self.n_drawn < stop:
                self._advance(self.record.next_batch(stop))

    def _advance(self, n_sweeps: int) -> None:
        self.record.add(self.sweeper.trace(n_sweeps, self.probes), self._snapshot)

    def _snapshot(self) -> Snapshot:
        sweeper = self.sweeper
        if isinstance(sweeper.prior, TruncatedSticks):
            self.last_weights.append(sweeper.prior.last_weight)
        labelled = sweeper.data.n_rows == self.plan.rows.count <= MOST_LABELLED_ROWS
        return Snapshot(*sweeper.snapshot(), sweeper.lines() if labelled else None)
