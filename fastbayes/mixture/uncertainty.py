"""What needs single draws rather than their average: credible bands and co-clustering."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..families import _records as records
from ..families.base import Model
from ..rows._source import Rows
from ..rows.table import Floats
from ._mixing import Classes, Terms
from .measures import Measures
from .predictive import in_chunks

MOST_COCLUSTERED = 20_000
BAND_CELLS = 1 << 19


def log_density_band(
    model: Model, draws: Measures, rows: Rows, level: float, n_threads: int
) -> Floats:
    """Return the lower and upper quantiles over the draws, in the model's units."""
    kernel = model.kernel()
    seen = [Terms(kernel, d.parameters, d.log_weights[:-1], predictive=False) for d in draws]
    log_rests = np.array([draw.log_weights[-1:] for draw in draws])
    band = np.empty((2, rows.count))

    def fill(at: slice) -> None:
        values = np.empty((len(draws), at.stop - at.start))
        for terms, line in zip(seen, values, strict=True):
            terms.log_density(rows, at.start, line)
        chunk = rows.take(np.arange(at.start, at.stop))
        values = np.logaddexp(values, log_rests + records.scores(kernel, chunk, draws.unseen, True))
        band[:, at] = np.quantile(values, [0.5 - level / 2, 0.5 + level / 2], 0, method="nearest")

    in_chunks(rows.count, BAND_CELLS // len(draws), n_threads, fill)
    return band


def _check_coclustered(n_rows: int) -> None:
    if n_rows > MOST_COCLUSTERED:
        raise ValueError(
            f"Co-clustering {n_rows:,} rows needs {8e-9 * n_rows**2:,.0f} GB; the limit is "
            f"{MOST_COCLUSTERED:,} rows. Pass rows= with a sample of them, or use predict_proba."
        )


def sampled_coclustering(clusters: NDArray[np.int16], positions: NDArray[np.intp]) -> Floats:
    """The share of the draws in which two training rows have the same cluster."""
    _check_coclustered(len(positions))
    return _mean_products([line[:, None] == np.unique(line) for line in clusters[:, positions]])


def predicted_coclustering(model: Model, draws: Measures, rows: Rows) -> Floats:
    """Given a draw, rows choose their clusters independently."""
    _check_coclustered(rows.count)
    kernel, labels, tables = model.kernel(), np.empty(rows.count, np.int32), []
    for at in draws.grouped:
        draw, groups = draws[at], draws.groups_of(at)
        shares = (groups[:, None] == np.unique(groups)).astype(np.float64)
        tables.append(np.empty((rows.count, shares.shape[1])))
        classes = Classes(kernel, draw.parameters, draw.log_weights[:-1], shares, predictive=False)
        classes.classify(rows, 0, labels, tables[-1])
    return _mean_products(tables)


def _mean_products(tables: list[NDArray[Any]]) -> Floats:
    memberships = np.hstack(tables, dtype=np.float64)
    together = memberships @ memberships.T
    together /= len(tables)
    np.fill_diagonal(together, 1.0)
    return np.minimum(together, 1.0, out=together)
