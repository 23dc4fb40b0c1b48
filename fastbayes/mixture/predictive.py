"""The posterior predictive of a fitted mixture: the components of several draws, side by side.

Each term belongs to the clusters by shares, so nothing depends on how a draw numbered its
components. A term with no share (a stray group, or the unseen components) adds to the density
only. A term that is cut stands whole in the density, and by its pieces in the clusters.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..families import _records as records
from ..families._kernel import Kernel
from ..families.base import Model
from ..families.moments import ClusterMoments, cluster_moments
from ..rows._source import Rows
from ..rows.table import Floats
from ._mixing import Classes, Terms
from .measures import Snapshot
from .plan import CHOICE_WORK

Labels = NDArray[np.int32]

CHUNK_WORK = 5e7
SAMPLED_CELLS = 1 << 15


@dataclass(frozen=True)
class Cuts:
    """Piece i has a fraction of the weight of the term ``backdrops[i]``, and its shape times a
    factor. The centre, the discrete columns and the shares are those of the term ``peaks[i]``."""

    backdrops: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    peaks: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    factors: Floats = field(default_factory=lambda: np.zeros(0))
    fractions: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Predictive:
    """``shares`` is (term, cluster), and ``unseen`` marks the terms of empty components."""

    model: Model
    records: Floats
    log_weights: Floats
    shares: Floats
    unseen: NDArray[np.bool_]
    cuts: Cuts = field(default_factory=Cuts)

    @classmethod
    def of(cls, model: Model, snapshots: list[Snapshot], shares: Floats) -> "Predictive":
        log_weights = np.concatenate([each.mean_log_weights for each in snapshots])
        unseen = np.zeros(len(log_weights), bool)
        unseen[np.cumsum([len(each.predictives) for each in snapshots]) - 1] = True
        records = np.concatenate([each.predictives for each in snapshots])
        return cls(model, records, log_weights - np.log(len(snapshots)), shares, unseen)

    @property
    def n_clusters(self) -> int:
        return self.shares.shape[1]

    @property
    def n_draws(self) -> int:
        return int(self.unseen.sum())

    @property
    def term_draws(self) -> NDArray[np.intp]:
        """The draw that each term comes from."""
        return np.cumsum(self.unseen) - self.unseen

    def with_clusters(self, order: NDArray[np.intp]) -> "Predictive":
        """Keep these clusters, in this order."""
        shares = self.shares[:, order]
        totals = shares.sum(axis=1, keepdims=True)
        lost = (totals < 1 - 1e-9) & (totals > 0)
        return replace(self, shares=shares / np.where(lost, totals, 1.0))

    def __reduce__(self) -> tuple[Any, ...]:
        """The compiled terms are rebuilt on demand."""
        return Predictive, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _kernel(self) -> Kernel:
        return self.model.kernel()

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self._kernel, self.records, self.log_weights)

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self._kernel, *self._members())

    def _members(self) -> tuple[Floats, Floats, Floats]:
        """The records, log weights and shares of the terms and pieces that are in a cluster."""
        cuts, members = self.cuts, self.shares.sum(axis=1) > 0
        kept = members[cuts.peaks]
        backdrops, peaks = cuts.backdrops[kept], cuts.peaks[kept]
        members[backdrops] = False
        pieces = records.spread_like(
            self._kernel, self.records, peaks, backdrops, cuts.factors[kept]
        )
        log_weights = self.log_weights[backdrops] + np.log(cuts.fractions[kept])
        return (
            np.concatenate([self.records[members], pieces]),
            np.concatenate([self.log_weights[members], log_weights]),
            np.concatenate([self.shares[members], self.shares[peaks]]),
        )

    def scores(self, rows: Rows, n_threads: int) -> Floats:
        """The log density in the user's units."""
        terms, scores = self._terms, np.empty(rows.count)
        self._in_chunks(rows, n_threads, lambda at: terms.log_density(rows, at.start, scores[at]))
        scores += rows.log_jacobians()
        return scores

    def probabilities(self, rows: Rows, n_threads: int) -> Floats:
        probabilities = np.empty((rows.count, self.n_clusters))
        self.classify(rows, n_threads, probabilities)
        return probabilities

    def classify(self, rows: Rows, n_threads: int, probabilities: Floats | None = None) -> Labels:
        """Return the likeliest clusters, and fill in the probabilities if given."""
        classes, labels = self._classes, np.empty(rows.count, np.int32)

        def label(at: slice) -> None:
            out = None if probabilities is None else probabilities[at]
            classes.classify(rows, at.start, labels[at], out)

        self._in_chunks(rows, n_threads, label)
        return labels

    def fill(
        self, rows: Rows, n_threads: int, draws: ArrayLike, key: int | None = None
    ) -> NDArray[Any]:
        """Return rows of the user's cells in which the missing ones are their means under the
        terms of these draws, or with a key are drawn. The others are undefined."""
        chosen = np.zeros(self.n_draws, bool)
        chosen[np.asarray(draws)] = True
        used = chosen[self.term_draws]
        kernel, parts = self.model.kernel(), {}

        def complete(at: slice) -> None:
            # Means use the kernel's own work space, so each task has a kernel.
            terms = Terms(self.model.kernel(), self.records[used], self.log_weights[used])
            out = np.zeros((at.stop - at.start, kernel.n_columns))
            terms.fill(rows, at.start, out, key)
            parts[at.start] = self.model.decode(out)

        self._in_chunks(rows, n_threads, complete)
        return np.concatenate([parts[start] for start in sorted(parts)])

    def moments(self) -> ClusterMoments:
        members, log_weights, shares = self._members()
        return cluster_moments(self.model, members, shares.T * np.exp(log_weights))

    def sample(self, n_rows: int, key: int, n_threads: int) -> tuple[NDArray[Any], Labels]:
        """Return rows in the user's units with their clusters, -1 for those from no cluster."""
        table = np.column_stack([self.shares, ~self.shares.any(axis=1)])
        terms, clusters = (index.astype(np.int32) for index in np.nonzero(table))
        masses = table[terms, clusters] * np.exp(self.log_weights[terms])
        clusters[clusters == self.n_clusters] = -1
        example = self.model.decode(np.zeros((0, self._kernel.n_columns)))
        rows, labels = np.empty((n_rows, example.shape[1]), example.dtype), np.empty(n_rows, "i4")

        def draw(at: slice) -> None:
            rng = np.random.default_rng([key, at.start])
            counts = rng.multinomial(at.stop - at.start, masses / masses.sum())
            picks, owners = terms.repeat(counts), clusters.repeat(counts)
            # Rows from one term are drawn together, which is quicker, and then shuffled.
            places, own_key = at.start + rng.permutation(len(picks)), int(rng.integers(1 << 63))
            drawn = records.sample_rows(self.model.kernel(), self.records, picks, own_key)
            rows[places] = self.model.decode(drawn)
            labels[places] = self._by_pieces(drawn, picks, owners)

        in_chunks(n_rows, SAMPLED_CELLS // max(rows.shape[1], 1), n_threads, draw)
        return rows, labels

    def _by_pieces(self, drawn: Floats, terms: Labels, clusters: Labels) -> Labels:
        """Move the rows of cut terms to their likeliest pieces' clusters. The terms ascend."""
        for term, (slopes, intercepts, owners) in self._borders.items():
            at = slice(*np.searchsorted(terms, [term, term + 1]))
            points = drawn[at][:, self.model.continuous]
            clusters[at] = owners[(points @ slopes + intercepts).argmax(axis=1)]
        return clusters

    @cached_property
    def _borders(self) -> dict[int, tuple[Floats, Floats, Labels]]:
        """A term's pieces have one shape, so their log odds are linear in a row."""
        cuts, borders = self.cuts, {}
        for term in np.unique(cuts.backdrops).tolist():
            own = cuts.backdrops == term
            means, covariances = self.model.shapes(self.records[[*cuts.peaks[own], term]])
            slopes = np.linalg.solve(covariances[-1], means[:-1].T) / cuts.factors[own] ** 2
            intercepts = np.log(cuts.fractions[own]) - np.sum(means[:-1].T * slopes, axis=0) / 2
            shares = self.shares[cuts.peaks[own]]
            borders[term] = slopes, intercepts, np.where(shares.any(1), shares.argmax(1), -1)
        return borders

    def _in_chunks(self, rows: Rows, n_threads: int, task: Callable[[slice], None]) -> None:
        row_work = len(self.records) * (self._kernel.score_cost + 2 * CHOICE_WORK)
        in_chunks(rows.count, int(CHUNK_WORK / row_work), n_threads, task)


def in_chunks(n_rows: int, size: int, n_threads: int, task: Callable[[slice], None]) -> None:
    """Run a task on consecutive slices. Ctrl-C waits only for those under way."""
    size = max(size, 256)
    chunks = [slice(at, min(at + size, n_rows)) for at in range(0, n_rows, size)]
    if len(chunks) == 1:
        return task(chunks[0])
    with ThreadPoolExecutor(n_threads) as pool:
        for _ in pool.map(task, chunks):
            pass
