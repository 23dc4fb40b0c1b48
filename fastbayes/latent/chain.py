"""One chain of the latent feature model: a search on growing subsamples, then exact sweeps."""

from dataclasses import dataclass

import numpy as np

from ..chains._control import Control
from ..chains.searching import LEAST_EFFORT, Effort, SearchingChain, stage_sizes
from ..chains.thinning import Thinned
from ..rows._source import Rows
from ..rows.table import Floats
from ._allocation import Allocation
from ._membership import memberships
from ._sampler import TRACED, Sampler
from .prior import FeaturePrior
from .search import search

FIRST_ROWS = 2000
SEARCH_EFFORT = 4e10
MOST_SNAPSHOTS = 128


@dataclass(frozen=True)
class Problem:
    """``table`` is standardised, padded with zeros, and holds NaN in its missing cells."""

    table: Floats
    resolution: Floats
    prior: FeaturePrior

    @property
    def fewest_rows(self) -> int:
        """A feature is a component if at least this many rows have it, and as many lack it."""
        return min(max(len(self.table) // 10, 1), 5)


class FeatureChain(SearchingChain[Floats]):
    traced = TRACED

    def __init__(self, problem: Problem, n_warmup: int | None, key: int) -> None:
        super().__init__(n_warmup, key)
        self.problem, self.record = problem, Thinned(MOST_SNAPSHOTS)
        self.sampler: Sampler

    @property
    def sweep_cost(self) -> float:
        return self.sampler.sweep_cost()

    def warm_up(self, control: Control) -> None:
        whole, previous = self.problem.table, None
        for size in stage_sizes(len(whole), FIRST_ROWS, control):
            table = whole if size == len(whole) else whole[self.rng.choice(len(whole), size, False)]
            self.sampler, spare = self._start(table, previous, control)
            effort = Effort(SEARCH_EFFORT, control)
            if previous is not None:
                effort = Effort.later(self.sweep_cost, control)
            self.score, previous = search(self.sampler, spare, effort, self.rng), self.sampler
        if control.cancelled:
            return
        n_warmup = self.n_warmup
        if n_warmup is None:
            n_warmup = int(min(max(LEAST_EFFORT / self.sweep_cost, 8), 20))
        for _ in range(n_warmup):
            if control.hurried:
                break
            self.sampler.run(1, control)

    def draw(self, n_draws: int, control: Control) -> None:
        sampler, fewest = self.sampler, self.problem.fewest_rows
        self.record.extend(
            n_draws,
            lambda batch: sampler.run(batch, control, fewest),
            lambda: sampler.snapshot(fewest),
            control,
        )

    def _start(
        self, table: Floats, previous: Sampler | None, control: Control
    ) -> tuple[Sampler, Allocation]:
        resolution, prior = self.problem.resolution, self.problem.prior
        gappy = np.flatnonzero(np.isnan(np.einsum("ij->i", table)))
        missing = np.argwhere(np.isnan(table[gappy]))
        missing[:, 0] = gappy[missing[:, 0]]
        filled = np.nan_to_num(table) if len(missing) else table
        if previous is not None:
            loadings, noise_sd = previous.estimate()
            shares = previous.allocation.shared_rows()[0, 1:] / (previous.allocation.n_rows + 1)
            rows = Rows(tuple(table.T[: len(resolution)]))
            features = memberships(rows, loadings, noise_sd, shares, control, most_sweeps=1) > 0.5
            if len(missing):
                expected = loadings[0] + features @ loadings[1:]
                filled[*missing.T] = expected[*missing.T]
        sampler = Sampler(filled, resolution, missing, prior, int(self.rng.integers(2**63)))
        if previous is not None:
            sampler.allocation.assign(features)
            sampler.alpha, sampler.loadings.ratio = previous.alpha, previous.loadings.ratio
        return sampler, Allocation(filled, prior.most_features)
