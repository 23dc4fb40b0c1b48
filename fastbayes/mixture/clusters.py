"""From the chains' draws to one set of clusters, and whether the chains agree on it.

The draws' groups are compared on the anchor rows. The partition with the least expected variation
of information names the clusters, and each component of each draw is then shared out among the
clusters of the anchors that it wins.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats
from ._consensus import least_variation
from ._mixing import Terms
from .anchors import Anchors, choose_anchors
from .chain import MixtureChain
from .fusion import Grouping, group_components
from .measures import Snapshot
from .plan import CHOICE_WORK, Plan
from .predictive import Labels, Predictive

FEWEST_ROWS = 5  # in a cluster, or a tenth of all rows if that is fewer
MINOR = 0.25  # of the typical row's cluster; a smaller cluster must persist in most draws
CLUMP_ROWS = 10  # so few gather by chance in a long tail, and must persist in nearly all draws
CLUMP_PERSISTENCE = 0.85
LEAST_SHARE = 0.2

GROUPING_WORK = 2e9
MOST_GROUPED = 128
LABELLING_WORK = 4e9
MOST_TERMS = 1500
MOST_AVERAGED = 32
MOST_EFFORT = 4.0
N_GAUGED = 12
DENSITY_ERROR = 0.02  # the root mean square Monte Carlo error of a log density that is enough


def evenly(items: Sequence, count: int) -> list:
    """Return at most ``count`` items, evenly spaced and ending with the last."""
    count = min(count, len(items))
    return [items[(at + 1) * len(items) // count - 1] for at in range(count)]


@dataclass(frozen=True)
class Summary:
    """``labels`` are the anchors'. ``thorough`` makes the same predictive from more draws, for the
    clusters' moments, whose cost does not grow with the rows."""

    predictive: Predictive
    labels: Labels
    thorough: Callable[[], Predictive]


class Summariser:
    """A run far longer than ``usual_draws`` has a diffuse posterior. Its summaries then take more
    draws, or their own noise would keep the chains from agreeing."""

    def __init__(
        self,
        plan: Plan,
        chains: Sequence[MixtureChain],
        fuses: bool,
        usual_draws: int,
        n_threads: int,
    ) -> None:
        self.plan, self.chains, self.n_threads = plan, chains, n_threads
        self.usual_draws = usual_draws
        self.fuses = fuses and len(plan.model.continuous) > 0
        self.fewest_rows = min(FEWEST_ROWS, max(1, plan.n_rows // 10)) if fuses else 0
        self.anchors: Anchors | None = None
        self.anchored_at = 0
        self.agreements: dict[int, float] = {}
        self.sufficient: dict[int, float] = {}
        self.grouped: dict[Snapshot, Grouping] = {}

    def groupings(self) -> list[list[Grouping]]:
        """Return evenly spaced draws of each chain, with their components grouped."""
        anchors = self._anchors()
        affordable = GROUPING_WORK / (anchors.rows.count * self._row_work())
        each = max(4, int(self._effort() * min(affordable, MOST_GROUPED)) // len(self.chains))

        def group(chain: MixtureChain) -> list[Grouping]:
            model, fuses = self.plan.model, self.fuses
            kernel = model.kernel()
            return [
                self.grouped.get(draw) or group_components(draw, model, kernel, anchors, fuses)
                for draw in evenly(chain.snapshots, each)
            ]

        threaded = self.n_threads > 1 and affordable < 4 * MOST_GROUPED
        with ThreadPoolExecutor(self.n_threads) as pool:
            result = list((pool.map if threaded else map)(group, self.chains))
        self.grouped = {each.snapshot: each for chain in result for each in chain}
        return result

    def agreement(self) -> float:
        """Return the lowest adjusted Rand index between two chains' own summaries. A lone chain's
        halves stand for two."""
        n_drawn = self.chains[0].n_drawn
        if n_drawn not in self.agreements:
            self.agreements[n_drawn] = self._agreement(self.groupings())
        return self.agreements[n_drawn]

    def _agreement(self, parts: list[list[Grouping]]) -> float:
        if len(parts) == 1:
            parts = [parts[0][: (len(parts[0]) + 1) // 2], parts[0][len(parts[0]) // 2 :]]
        weights, labels = self._anchors().weights, [self.summarise(p).labels for p in parts]
        return min(adjusted_rand(a, b, weights) for a, b in combinations(labels, 2))

    def summarise(self, groupings: list[Grouping]) -> Summary:
        anchors = self._anchors()
        partitions = np.array([each.groups[each.components] for each in groupings])
        consensus = least_variation(partitions, anchors.weights)
        real = self._real_clusters(consensus, partitions, anchors.weights)

        def averaged(count: int) -> Predictive:
            used = evenly(groupings, count)
            shares = np.vstack([_shares(each, consensus, real, anchors.weights) for each in used])
            if not shares.any():
                shares[:, 0] = 1.0
            return Predictive.of(self.plan.model, [each.snapshot for each in used], shares)

        affordable = min(
            LABELLING_WORK / (self.plan.n_rows * self._row_work()),
            MOST_TERMS / len(groupings[0].groups),
            MOST_AVERAGED,
        )
        whole = averaged(
            max(2 * len(self.chains), int(min(self._effort() * affordable, self._enough())))
        )
        # A cluster can lose its rows once the draws are averaged.
        kept = np.flatnonzero(whole.shares.any(axis=0))
        while True:
            predictive = whole.with_clusters(kept)
            labels = predictive.classify(anchors.rows, self.n_threads)
            sizes = np.bincount(labels, anchors.weights, len(kept))
            lasting = (sizes > 0) & (sizes >= min(self.fewest_rows, sizes.max()))
            if lasting.all():
                break
            kept = kept[lasting]
        return Summary(predictive, labels, lambda: averaged(MOST_AVERAGED).with_clusters(kept))

    def count_clusters(self, grouping: Grouping) -> int:
        sizes = np.bincount(grouping.groups, grouping.snapshot.counts)
        return max(1, int((sizes >= self.fewest_rows).sum()))

    def _anchors(self) -> Anchors:
        """They follow the chains' present state, so that a resumed run finds the same ones."""
        n_drawn = self.chains[0].n_drawn
        if self.anchors is None or (self.anchored_at != n_drawn and not self.anchors.complete):
            self.anchors, self.anchored_at = choose_anchors(self.plan, self.chains), n_drawn
            self.grouped = {}
        return self.anchors

    def _effort(self) -> float:
        return min(max(self.chains[0].n_drawn / self.usual_draws / 2, 1.0), MOST_EFFORT)

    def _enough(self) -> float:
        """How many draws the predictive needs. Where the labels are nearly certain, so that the
        draws' predictives hardly differ, more would only slow every later call."""
        lead = self.chains[0]
        if lead.n_drawn not in self.sufficient:
            draws = evenly([each for chain in self.chains for each in chain.snapshots], N_GAUGED)
            kernel, values = self.plan.model.kernel(), np.empty((len(draws), lead.probes.count))
            for draw, line in zip(draws, values, strict=True):
                Terms(kernel, draw.predictives, draw.mean_log_weights).log_density(
                    lead.probes, 0, line
                )
            self.sufficient[lead.n_drawn] = values.var(axis=0).mean() / DENSITY_ERROR**2
        return self.sufficient[lead.n_drawn]

    def _row_work(self) -> float:
        """For one row under one draw."""
        chain = self.chains[0]
        return (len(chain.counts) + 2) * (chain.sweeper.kernel.score_cost + 3 * CHOICE_WORK)

    def _real_clusters(
        self, labels: NDArray[np.intp], partitions: NDArray[np.int32], weights: Floats
    ) -> NDArray[np.bool_]:
        sizes = np.bincount(labels, weights)
        real = sizes >= min(self.fewest_rows, sizes.max())
        minor = sizes < MINOR * (sizes @ sizes) / sizes.sum()
        if self.fewest_rows and (real & minor).any():
            matches = np.zeros(len(sizes))
            for groups in partitions:
                shared = crosstab(labels, groups, weights)
                unions = sizes[:, None] + shared.sum(axis=0) - shared
                matches += (2 * shared > unions).any(axis=1)
            needed = 0.5 + (CLUMP_PERSISTENCE - 0.5) * np.minimum(1.0, CLUMP_ROWS / sizes)
            real &= ~minor | (matches > needed * len(partitions))
        return real


def _shares(
    grouping: Grouping, labels: NDArray[np.intp], real: NDArray[np.bool_], weights: Floats
) -> Floats:
    """One line for each component, and a line of zeros for the empty ones."""
    groups = grouping.groups
    won = np.zeros((len(groups) + 1, len(real)))
    table = crosstab(grouping.components, labels, weights)
    won[: len(table)] = table
    # A component that is nowhere the likeliest follows its group.
    idle = np.flatnonzero(~won[:-1].any(axis=1))
    won[idle] = (groups[idle, None] == groups) @ won[:-1]
    won *= won >= LEAST_SHARE * won.max(axis=1, keepdims=True)
    won *= real
    return won / np.maximum(won.sum(axis=1, keepdims=True), 1e-300)


def crosstab(a: NDArray[np.integer], b: NDArray[np.integer], weights: Floats) -> Floats:
    height, width = int(a.max()) + 1, int(b.max()) + 1
    cells = np.bincount(a * width + b, weights, height * width)
    return np.asarray(cells, np.float64).reshape(height, width)


def adjusted_rand(a: NDArray[np.integer], b: NDArray[np.integer], weights: Floats) -> float:
    table = crosstab(a, b, weights)
    both, first, second, total = (
        np.sum(sizes * (sizes - 1)) for sizes in (table, table.sum(1), table.sum(0), table.sum())
    )
    if np.isclose(2 * both, first + second, rtol=1e-9, atol=0):
        return 1.0
    chance = first * second / total
    return float((both - chance) / ((first + second) / 2 - chance))
