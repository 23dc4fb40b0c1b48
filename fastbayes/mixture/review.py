"""One look at the chains so far: the clusters that they point to, and whether they agree on them.

The draws' groups are compared on the anchor rows. The partition with the least expected variation
of information names the clusters, for all the chains together and for each alone.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ._consensus import Consensus
from ._mixing import Terms
from .anchors import Anchors, choose_anchors
from .backdrops import cut_backdrops
from .chain import MixtureChain
from .clusters import FEWEST_ROWS, adjusted_rand, component_shares, real_clusters
from .fusion import Grouping, group_components
from .measures import Snapshot, evenly
from .plan import CHOICE_WORK, Plan
from .predictive import Labels, Predictive

GROUPING_WORK = 2e9
MOST_GROUPED = 128
LABELLING_WORK = 4e9
MOST_TERMS = 1500
MOST_AVERAGED = 32
N_GAUGED = 12
DENSITY_ERROR = 0.02  # the root mean square Monte Carlo error of a log density that is enough


@dataclass(frozen=True)
class Summary:
    """``labels`` are the anchors'. ``thorough`` makes the same predictive from more draws, for the
    clusters' moments, whose cost does not grow with the rows."""

    predictive: Predictive
    labels: Labels
    thorough: Callable[[], Predictive]


class Review:
    """``effort`` multiplies the draws that it takes. An ``earlier`` review only saves work."""

    def __init__(
        self,
        plan: Plan,
        chains: Sequence[MixtureChain],
        fuses: bool,
        effort: float,
        n_threads: int,
        earlier: "Review | None",
    ) -> None:
        self.plan, self.chains, self.effort, self.n_threads = plan, chains, effort, n_threads
        self.n_drawn = chains[0].n_drawn
        self.fuses = fuses and len(plan.model.continuous) > 0
        self.fewest_rows = min(FEWEST_ROWS, max(1, plan.n_rows // 10)) if fuses else 0
        # For one row under one draw.
        self.row_work = (len(chains[0].counts) + 2) * (
            chains[0].sweeper.kernel.score_cost + 3 * CHOICE_WORK
        )
        # The anchors follow the chains' present state, so that a resumed run finds the same ones.
        self.anchors: Anchors = choose_anchors(plan, chains)
        known = earlier.groupings if earlier and self.anchors.complete else []
        self.parts = self._group({each.snapshot: each for each in known})
        self.groupings: list[Grouping] = [each for part in self.parts for each in part]
        if len(chains) == 1:  # its halves stand for two
            draws = self.groupings
            self.parts = [draws[: (len(draws) + 1) // 2], draws[len(draws) // 2 :]]
        self.pooled, self.own = self._consensuses()

    @cached_property
    def agreement(self) -> float:
        """The lowest adjusted Rand index between two chains' own summaries."""
        labels = [self._summarise(*pair).labels for pair in zip(self.parts, self.own, strict=True)]
        return min(adjusted_rand(a, b, self.anchors.weights) for a, b in combinations(labels, 2))

    def summary(self) -> Summary:
        return self._summarise(self.groupings, self.pooled)

    def count_clusters(self, grouping: Grouping) -> int:
        sizes = np.bincount(grouping.groups, grouping.snapshot.counts)
        return max(1, int((sizes >= self.fewest_rows).sum()))

    def _group(self, known: dict[Snapshot, Grouping]) -> list[list[Grouping]]:
        """Return evenly spaced draws of each chain, with their components grouped."""
        model, anchors = self.plan.model, self.anchors
        affordable = GROUPING_WORK / (anchors.rows.count * self.row_work)
        each = max(4, int(self.effort * min(affordable, MOST_GROUPED)) // len(self.chains))

        def group(chain: MixtureChain) -> list[Grouping]:
            kernel = model.kernel()
            return [
                known.get(draw) or group_components(draw, model, kernel, anchors, self.fuses)
                for draw in evenly(chain.snapshots, each)
            ]

        threaded = self.n_threads > 1 and affordable < 4 * MOST_GROUPED
        with ThreadPoolExecutor(self.n_threads) as pool:
            return list((pool.map if threaded else map)(group, self.chains))

    def _consensuses(self) -> tuple[Consensus, list[Consensus]]:
        """Each search also starts from the others' results, so that none is left in a poor local
        minimum of its own draws' loss."""
        pooled, *own = (
            Consensus([each.groups[each.components] for each in part], self.anchors.weights)
            for part in (self.groupings, *self.parts)
        )
        while True:
            for each in own:
                each.suggest(pooled.labels)
            if not sum(pooled.suggest(each.labels) for each in own):
                return pooled, own

    def _summarise(self, groupings: list[Grouping], consensus: Consensus) -> Summary:
        rows, weights, named = self.anchors.rows, self.anchors.weights, consensus.labels
        real = real_clusters(named, consensus.partitions, weights, self.fewest_rows)

        def averaged(count: int) -> Predictive:
            used = evenly(groupings, count)
            shares = np.vstack([component_shares(each, named, real, weights) for each in used])
            if not shares.any():
                shares[:, 0] = 1.0
            whole = Predictive.of(self.plan.model, [each.snapshot for each in used], shares)
            return cut_backdrops(whole, used, self.anchors) if self.fuses else whole

        whole = averaged(self._n_averaged)
        # A cluster can lose its rows once the draws are averaged.
        kept = np.flatnonzero(whole.shares.any(axis=0))
        while True:
            predictive = whole.with_clusters(kept)
            labels = predictive.classify(rows, self.n_threads)
            sizes = np.bincount(labels, weights, len(kept))
            lasting = (sizes > 0) & (sizes >= min(self.fewest_rows, sizes.max()))
            if lasting.all():
                break
            kept = kept[lasting]
        return Summary(predictive, labels, lambda: averaged(MOST_AVERAGED).with_clusters(kept))

    @cached_property
    def _n_averaged(self) -> int:
        """The draws in a predictive. Where the labels are nearly certain, so that the draws'
        predictives hardly differ, more would only slow every later call."""
        draws, probes = evenly(self.groupings, N_GAUGED), self.chains[0].probes
        kernel, values = self.plan.model.kernel(), np.empty((len(draws), probes.count))
        for each, line in zip(draws, values, strict=True):
            terms = Terms(kernel, each.snapshot.predictives, each.snapshot.mean_log_weights)
            terms.log_density(probes, 0, line)
        enough = values.var(axis=0).mean() / DENSITY_ERROR**2
        affordable = min(
            LABELLING_WORK / (self.plan.n_rows * self.row_work),
            MOST_TERMS / len(draws[0].groups),
            MOST_AVERAGED,
        )
        return max(2 * len(self.chains), int(min(self.effort * affordable, enough)))
