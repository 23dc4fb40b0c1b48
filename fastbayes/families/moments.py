"""The means and covariances of mixtures of predictives, in the user's columns and units."""

from dataclasses import dataclass

import numpy as np

from ..rows.table import Floats
from . import _records as records
from .base import Model

MOST_MATRIX_COLUMNS = 1000
CHUNK_CELLS = 1 << 22


@dataclass(frozen=True)
class ClusterMoments:
    """A categorical column counts as its level if those are numbers, and otherwise as the level's
    position; ``chances`` has its (cluster, level) probabilities. Past 1,000 columns and levels,
    ``covariances`` holds only the variances."""

    weights: Floats
    means: Floats
    covariances: Floats
    chances: dict[int, Floats]


def cluster_moments(model: Model, predictives: Floats, masses: Floats) -> ClusterMoments:
    """``masses`` is (cluster, predictive)."""
    kernel, scaling, layout = model.kernel(), model.scaling, model.layout
    weights = masses.sum(axis=1)
    masses = masses / weights[:, None]
    d, whole = kernel.n_columns, len(layout.values) <= MOST_MATRIX_COLUMNS
    means, spreads = np.zeros((len(masses), d)), np.zeros((len(masses), *[d] * (1 + whole)))
    step, term_means = max(CHUNK_CELLS // spreads[0].size, 1), np.empty((len(predictives), d))
    for at in (slice(start, start + step) for start in range(0, len(predictives), step)):
        term_means[at], term_spreads = (
            records.moments(kernel, predictives[at])
            if whole
            else records.column_moments(kernel, predictives[at], True)
        )
        used = masses[:, at].any(axis=1)
        spreads[used] += np.tensordot(masses[used, at], term_spreads, 1)
    for cluster, mass in enumerate(masses):
        own, mass = term_means[mass > 0], mass[mass > 0]
        means[cluster] = mass @ own
        gaps = own - means[cluster]
        spreads[cluster] += (gaps.T * mass) @ gaps if whole else mass @ gaps**2
    means = scaling.restore(means)
    if whole:
        spreads = layout.fold(layout.fold(scaling.restore_covariances(spreads)).swapaxes(1, 2))
    else:
        spreads = layout.fold_variances(means, scaling.restore_variances(spreads))
    chances = {j: means[:, layout.span(j)] for j in layout.levels}
    return ClusterMoments(weights / weights.sum(), layout.fold(means), spreads, chances)
