"""One chain of the latent feature model: a search on growing subsamples, then exact sweeps."""

from dataclasses import dataclass

import numpy as np

from ..chains._control import Control
from ..chains.thinning import Thinned
from ..rows.table import Floats
from ._allocation import Allocation
from ._membership import memberships
from ._sampler import Sampler
from .prior import FeaturePrior
from .search import search

FIRST_ROWS = 2000
GROWTH = 8
SEARCH_BUDGET = 4e10
LATER_SWEEPS = 40
DEFAULT_WARMUP = 20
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
        return int(np.clip(len(self.table) // 10, 1, 5))


@dataclass(frozen=True)
class Snapshot:
    """One draw's components: their loadings, and the share of the rows that has each.

    ``mean`` is the expected row without the rarer side of the other features.
    """

    loadings: Floats
    shares: Floats
    noise_sd: Floats
    mean: Floats


class FeatureChain:
    def __init__(self, problem: Problem, n_warmup: int | None, key: int) -> None:
        self.problem = problem
        self.n_warmup = DEFAULT_WARMUP if n_warmup is None else n_warmup
        self.rng = np.random.default_rng(key)
        self.record: Thinned[Snapshot] = Thinned(MOST_SNAPSHOTS)
        self.score = -np.inf
        self.sampler: Sampler

    def warm_up(self, control: Control) -> None:
        whole, previous = self.problem.table, None
        n_rows = FIRST_ROWS
        while not control.cancelled:
            is_last = 2 * n_rows > len(whole) or control.hurried
            table = whole if is_last else whole[self.rng.choice(len(whole), n_rows, False)]
            self.sampler, spare = self._start(table, previous, control)
            budget, reward = SEARCH_BUDGET, 0.0
            if previous is not None:
                # Only what is too rare or too faint for fewer rows is left to find.
                budget = reward = max(LATER_SWEEPS * self.sampler.sweep_cost(), SEARCH_BUDGET / 40)
            self.score = search(self.sampler, spare, budget, reward, self.rng, control)
            if is_last:
                break
            previous, n_rows = self.sampler, n_rows * GROWTH
        for done in range(0, self.n_warmup, 10):
            if control.hurried:
                break
            self.sampler.run(min(10, self.n_warmup - done), control)

    def draw(self, n_draws: int, control: Control) -> None:
        fewest = self.problem.fewest_rows
        self.record.extend(
            n_draws, lambda batch: self.sampler.run(batch, control, fewest), self._snapshot, control
        )

    def _start(
        self, table: Floats, previous: Sampler | None, control: Control
    ) -> tuple[Sampler, Allocation]:
        resolution, prior = self.problem.resolution, self.problem.prior
        missing = np.argwhere(np.isnan(table))
        filled = np.nan_to_num(table) if len(missing) else table
        if previous is not None:
            loadings, noise_sd = previous.estimate()
            shares = previous.allocation.shared_rows()[0, 1:] / (previous.allocation.n_rows + 1)
            rows = table[:, : len(resolution)]
            features = memberships(rows, loadings, noise_sd, shares, control) > 0.5
            if len(missing):
                expected = loadings[0] + features @ loadings[1:]
                filled[*missing.T] = expected[*missing.T]
        sampler = Sampler(filled, resolution, missing, prior, int(self.rng.integers(2**63)))
        if previous is not None:
            sampler.allocation.assign(features)
            sampler.alpha, sampler.loadings.ratio = previous.alpha, previous.loadings.ratio
        return sampler, Allocation(filled, prior.most_features)

    def _snapshot(self) -> Snapshot:
        loadings, noise_sd = self.sampler.loadings.values()
        n_rows = len(self.problem.table)
        counts = self.sampler.allocation.shared_rows()[0, 1:]
        kept = np.minimum(counts, n_rows - counts) >= self.problem.fewest_rows
        shares = counts / n_rows
        mean = loadings[0] + np.where(kept, shares, shares.round()) @ loadings[1:]
        return Snapshot(loadings[1:][kept], shares[kept], noise_sd, mean)
