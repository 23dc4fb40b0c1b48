"""Compact pieces of the data, as k-means++ would cut them, for any family.

A component of a few rows has the prior's shape, so its predictive serves as a distance.
"""

import numpy as np
from numpy.typing import NDArray

from ..families import _records as records
from ..families._kernel import Kernel
from ..rows._source import Rows
from ..rows.table import Floats, spread_sample
from ._greedy import round_predictives
from ._mixing import Terms

N_CANDIDATES = 4
SEEDING_ROWS = 12  # per piece
LLOYD_ROWS = 60
LLOYD_STEPS = 5


def compact_pieces(kernel: Kernel, rows: Rows, n_pieces: int, key: int) -> NDArray[np.int32]:
    """Return each row's piece."""
    pool = rows.take(spread_sample(rows.count, SEEDING_ROWS * n_pieces))
    centres = _spread_seeds(kernel, pool, n_pieces, np.random.default_rng(key))
    pool = rows.take(spread_sample(rows.count, LLOYD_ROWS * n_pieces))
    for _ in range(LLOYD_STEPS):
        stats = records.statistics(kernel, pool, _nearest(kernel, pool, centres), len(centres))
        centres = round_predictives(kernel, stats)
    return _nearest(kernel, rows, centres)


def _nearest(kernel: Kernel, rows: Rows, centres: Floats) -> NDArray[np.int32]:
    return Terms(kernel, centres, np.zeros(len(centres))).likeliest(rows)


def _spread_seeds(kernel: Kernel, rows: Rows, count: int, rng: np.random.Generator) -> Floats:
    """Each seed is the best of a few rows, drawn by how badly the seeds so far fit them."""
    best, seeds = np.full(rows.count, -np.inf), []
    picks = rng.integers(rows.count, size=N_CANDIDATES)
    for _ in range(count):
        stats = records.statistics(kernel, rows.take(picks), np.arange(len(picks)), len(picks))
        candidates = round_predictives(kernel, stats)
        scores = np.maximum(records.scores(kernel, rows, candidates, predictive=True), best)
        winner = scores.sum(axis=1).argmax()
        best = scores[winner]
        seeds.append(candidates[winner])
        misfit = np.cumsum(best.max() - best)
        picks = np.searchsorted(misfit[:-1], rng.random(N_CANDIDATES) * misfit[-1])
    return np.array(seeds)
