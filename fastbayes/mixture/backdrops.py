"""Wide components that hold the tails of several clusters at once.

A posterior often explains peaked, heavy-tailed groups by a narrow component for each and one wide
one behind them all. Given whole to one cluster, that backdrop would take the rows around its
neighbours too. So where clusters are concerned it is cut into pieces, one about each peak, that
have its shape and are narrower. The density keeps it whole.

A wide cluster that merely surrounds tight ones is no backdrop: it has no peak to match theirs, or
its wide component is centred on that peak.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..families import _records as records
from ..rows.table import Floats
from .anchors import Anchors
from .clusters import FEWEST_ROWS
from .fusion import Grouping
from .predictive import Cuts, Predictive

MOST_COLUMNS = 32  # in more, any mean lies inside any wider component
WIDER = 2.0  # than a peak's components, in the geometric mean of the axes
REACH = 1.6  # standard deviations beyond a typical row's distance, which holds 99% of the rows
LEAST_PEAK = 0.2  # of the weight of the other clusters' median peak
LEAST_OFFSET = 0.25  # of the distance to the nearest other peak
NARROWEST = 0.5  # of the backdrop's width
FEWEST_PIECE_ROWS = 0.5


def cut_backdrops(
    predictive: Predictive, groupings: list[Grouping], anchors: Anchors
) -> Predictive:
    """The groupings are the predictive's draws."""
    if len(predictive.model.continuous) > MOST_COLUMNS or predictive.n_clusters < 2:
        return predictive
    terms, kernel, found = _Terms(predictive), predictive.model.kernel(), []
    counts = np.concatenate([part for each in groupings for part in (each.snapshot.counts, [0])])
    for term in np.flatnonzero(terms.have_narrow_kin() & (counts >= FEWEST_ROWS)).tolist():
        peaks, factor = terms.peaks_within(term)
        if len(peaks) == 0:
            continue
        draw = terms.draws[term]
        won = np.flatnonzero(groupings[draw].components == term - terms.edges[draw])
        if len(won) == 0:
            continue
        backdrops, factors = np.full(len(peaks), term), np.full(len(peaks), factor)
        pieces = records.spread_like(kernel, predictive.records, peaks, backdrops, factors)
        scores = records.scores(kernel, anchors.rows.take(won), pieces, True)
        odds = np.exp(scores - scores.max(axis=0))
        sizes = odds @ (anchors.weights[won] / odds.sum(axis=0))
        kept = sizes >= FEWEST_PIECE_ROWS
        if kept.sum() > 1:
            fractions = sizes[kept] / sizes[kept].sum()
            found.append((backdrops[kept], peaks[kept], factors[kept], fractions))
    if not found:
        return predictive
    return replace(predictive, cuts=Cuts(*map(np.concatenate, zip(*found, strict=True))))


class _Terms:
    """Where a predictive's terms lie, how wide they are, and whose."""

    def __init__(self, predictive: Predictive) -> None:
        self.draws = predictive.term_draws
        self.edges = np.append(0, np.flatnonzero(predictive.unseen) + 1)
        self.clusters, self.n_clusters = predictive.shares.argmax(axis=1), predictive.n_clusters
        self.means, self.covariances = predictive.model.shapes(predictive.records)
        self.d, self.weights = self.means.shape[1], np.exp(predictive.log_weights)
        signs, log_dets = np.linalg.slogdet(self.covariances)
        # A term of no cluster is neither narrow nor wide.
        counted = predictive.shares.any(axis=1) & (signs > 0)
        self.log_widths: Floats = np.where(counted, log_dets / (2 * self.d), np.nan)
        self.log_heights = predictive.log_weights - self.d * self.log_widths

    def have_narrow_kin(self) -> NDArray[np.bool_]:
        """Whether a much narrower term has the same draw and cluster."""
        kin = self.draws * self.n_clusters + self.clusters
        narrowest = np.full(kin.max() + 1, np.inf)
        np.fmin.at(narrowest, kin, self.log_widths)
        return narrowest[kin] < self.log_widths - math.log(WIDER)

    def peaks_within(self, term: int) -> tuple[NDArray[np.intp], float]:
        """Return each cluster's highest narrow term within a backdrop, and the factor by which
        their spread leaves the pieces narrower. Any other term has none."""
        first, stop = self.edges[self.draws[term] :][:2]
        limit = self.log_widths[term] - math.log(WIDER)
        narrow = first + np.flatnonzero(self.log_widths[first:stop] < limit)
        narrow = narrow[np.argsort(-self.log_heights[narrow])]
        clusters, highest = np.unique(self.clusters[narrow], return_index=True)
        peaks, own = narrow[highest], clusters == self.clusters[term]
        masses = np.bincount(self.clusters[narrow], self.weights[narrow])[clusters]
        gaps = self.means[peaks] - self.means[term]
        squares = np.einsum("kj,jk->k", gaps, np.linalg.solve(self.covariances[term], gaps.T))
        inside = squares < (math.sqrt(self.d) + REACH) ** 2
        others = inside & ~own
        if not (
            others.any()
            and inside[own].all()
            and masses[own].sum() >= LEAST_PEAK * np.median(masses[others])
            and squares[own].sum() >= LEAST_OFFSET**2 * squares[others].min()
        ):
            return peaks[:0], 1.0
        return peaks[inside], math.sqrt(max(1 - squares[inside].mean() / self.d, NARROWEST**2))
