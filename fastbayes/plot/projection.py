"""The plane in which a table's clusters lie farthest apart, against their own spread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from ..rows.table import Floats, Table

MOST_DIRECTIONS = 30
ROWS_PER_DIRECTION = 10  # with fewer, some plane would separate any labels at all
SPREAD_SHARE = 1e-3  # ranks the directions in which the clusters' means do not differ
SHRINKAGE = 1e-3


def features(table: Table, rows: NDArray[np.intp]) -> Any:
    """Return some rows as numbers, with NaN for a hole. Categories would collapse a cluster onto a
    dot, so they are used, as indicators, only where there are not two numeric columns."""
    if table.sparse is not None:
        return table.sparse[rows]
    cells = table.read(rows)
    if table.n_columns - len(table.categories) >= 2:
        cells[:, list(table.categories)] = 0.0
        return cells
    parts = [
        _indicators(column) if j in table.categories else column[:, None]
        for j, column in enumerate(cells.T)
    ]
    return np.hstack(parts, dtype=np.float64)


def _indicators(codes: Floats) -> NDArray[np.bool_]:
    values, counts = np.unique(codes, return_counts=True)
    return codes[:, None] == values[np.argsort(-counts)[:MOST_DIRECTIONS]]


def separating_plane(cells: Any, probabilities: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the rows' coordinates, with the origin and the two axes in the columns' units.

    The axes are Fisher's discriminants, sought among the leading principal directions.
    """
    origin, scale = np.zeros(cells.shape[1]), np.ones(cells.shape[1])
    if sparse.issparse(cells):
        cells = cells.copy()
        cells.data = np.nan_to_num(cells.data)
    else:
        seen = np.ma.masked_invalid(cells)
        origin, scale = seen.mean(axis=0).filled(0), seen.std(axis=0).filled(1)
        scale[np.ma.ptp(seen, axis=0).filled(0) == 0] = np.inf
        cells = ((seen - origin) / scale).filled(0)
    n_rows = cells.shape[0]
    size = min(MOST_DIRECTIONS, max(2, n_rows // ROWS_PER_DIRECTION), *cells.shape)
    directions = np.zeros((cells.shape[1], max(size, 2)))
    directions[:, :size] = randomized_svd(cells, size, random_state=0)[2].T
    scores = cells @ directions
    centred = scores - scores.mean(axis=0)
    sums, sizes = probabilities.T @ centred, np.maximum(probabilities.sum(axis=0), 1e-9)
    total, between = centred.T @ centred / n_rows, (sums.T / sizes) @ sums / n_rows
    floor = SHRINKAGE * (np.trace(total) / len(total) or 1.0) * np.eye(len(total))
    ranked = between + SPREAD_SHARE * total @ total / np.trace(total + floor)
    plane = linalg.eigh(ranked, total - between + floor)[1][:, :-3:-1]
    return scores @ plane, origin, directions @ plane / scale[:, None]
