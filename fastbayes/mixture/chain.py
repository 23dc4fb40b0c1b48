"""One chain of a mixture, as the run loop sees it: warm-up, a trace, and thinned snapshots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..core._team import Team
from ..rows.table import Floats, spread_sample
from ._truncated import TruncatedSticks
from .plan import FEWEST_SCREENED_ROWS, Plan, split_merge_attempts, sweep_work
from .search import search

N_PROBES = 256
WARM_UP_WORK = 4e9
FEWEST_WARM_UP = 10
MOST_WARM_UP = 400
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


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One draw. The weights and predictives end with a line for all the empty components."""

    counts: Floats
    log_weights: Floats
    parameters: Floats
    predictives: Floats
    labels: NDArray[np.int16] | None  # kept on small data only


class MixtureChain:
    """A resumed chain may have drawn more than the run loop has yet asked for."""

    def __init__(self, plan: Plan, key: int, n_threads: int) -> None:
        self.plan, self.key, self.team = plan, key, Team(n_threads)
        self.probes = plan.rows.take(spread_sample(plan.rows.count, N_PROBES))
        self.traces: list[NDArray[Any]] = []
        self.snapshots: list[Snapshot] = []
        self.last_weights: list[float] = []
        self.n_asked = 0
        self.n_drawn = 0
        self.thinning = 0

    @property
    def counts(self) -> Floats:
        counts = self.sweeper.components.counts()
        return counts[counts > 0]

    @property
    def work(self) -> float:
        """Of one sweep."""
        counts, kernel = self.counts, self.sweeper.kernel
        return sweep_work(kernel, counts.sum() * self._visited(), len(counts), self.plan.collapsed)

    def _visited(self) -> float:
        """The cost of a sweep beside a dense one."""
        return min(1.0, 0.03 + 2 * self._share())

    def _share(self) -> float:
        """Of the rows that a sweep visits."""
        screen = self.sweeper.screen
        return 1.0 if screen is None else screen.share

    @property
    def trace(self) -> NDArray[Any]:
        return np.concatenate(self.traces)

    def warm_up(self, control: Control) -> None:
        with self.team:
            self.sweeper = search(self.plan, self.key, self.team, control)
            self.sweeper.use_prior(self.plan.weight_prior())
            self.sweeper.settle()
            self._fix_moves()
            n_sweeps = self.plan.n_warmup
            if n_sweeps is None:
                n_sweeps = int(np.clip(WARM_UP_WORK / self.work, FEWEST_WARM_UP, MOST_WARM_UP))
            self.sweeper.run(n_sweeps // 2, 1.0)
            self._revise_moves()
            self.sweeper.run(n_sweeps - n_sweeps // 2, 1.0)

    def _fix_moves(self) -> None:
        self.sweeper.collapsed = self.plan.collapsed
        if self._fix_slices(self.plan.screen):
            self.sweeper.use_screen(forced=self.plan.screen is True)
            self.sweeper.attempts = 0.0  # until the screen shows what a sweep costs
            self.sweeper.run(1)
        self._revise_moves()

    def _revise_moves(self) -> None:
        screen = self.sweeper.screen
        if screen is not None and not screen.pays:
            self.sweeper.screen = None
            self._fix_slices(False)
        self.sweeper.attempts = split_merge_attempts(self.counts, self._visited())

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
        self.n_asked += n_draws
        self.thinning = self.thinning or max(1, n_draws // (MOST_SNAPSHOTS - 1))
        self.draw_until(self.n_asked)

    def draw_until(self, stop: int) -> None:
        with self.team:
            while self.n_drawn < stop:
                self._advance(
                    min(stop - self.n_drawn, self.thinning - self.n_drawn % self.thinning)
                )

    def _advance(self, n_sweeps: int) -> None:
        self.traces.append(self.sweeper.trace(n_sweeps, self.probes))
        self.n_drawn += n_sweeps
        if self.n_drawn % self.thinning == 0:
            self._take_snapshot()

    def _take_snapshot(self) -> None:
        """Keep evenly spaced snapshots, halving them whenever they are too many."""
        labels = None
        if self.sweeper.data.n_rows == self.plan.rows.count <= MOST_LABELLED_ROWS:
            lines = np.cumsum(self.sweeper.components.counts() > 0, dtype=np.int16) - 1
            labels = lines[self.sweeper.data.array]
        snapshot = Snapshot(*self.sweeper.snapshot(), labels)
        self.snapshots.append(snapshot)
        if isinstance(self.sweeper.prior, TruncatedSticks):
            self.last_weights.append(self.sweeper.prior.last_weight)
        affordable = SNAPSHOT_BYTES / (snapshot.parameters.nbytes + snapshot.predictives.nbytes)
        count = len(self.snapshots)
        if count % 2 == 0 and count >= min(MOST_SNAPSHOTS, max(affordable, FEWEST_SNAPSHOTS)):
            del self.snapshots[::2]
            self.thinning *= 2
