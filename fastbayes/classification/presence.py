"""Bernoulli columns in a sparse matrix, at a cost that follows its ones.

With known classes a row's log density is linear in it, so the zeros need not be written out.
"""

from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from ..families.base import Model, refuse_per_row
from ..families.binomial import BinomialModel
from ..families.counts import check_range
from ..rows.table import Floats, Table


def is_presence(model: Model, table: Table) -> TypeGuard[BinomialModel]:
    if table.sparse is None or not isinstance(model, BinomialModel) or model.per_row:
        return False
    return bool((model.usual_trials == 1).all()) and not table.n_missing.any()


def presence_statistics(
    model: BinomialModel,
    table: Table,
    labels: NDArray[np.int32],
    count: int,
    weights: Floats | None,
) -> Floats:
    _check(model, table)
    matrix, d = table.sparse, table.n_columns
    lengths, stop = np.diff(matrix.indptr), matrix.indptr[-1]
    places = (d * labels.astype(np.intp)).repeat(lengths) + matrix.indices[:stop]
    ones = matrix.data[:stop] if weights is None else matrix.data[:stop] * weights.repeat(lengths)
    stats = np.zeros((count, model.kernel().stats_size))
    stats[:, 0] = np.bincount(labels, weights, count)
    successes, failures = model.totals(stats).values()
    successes[:] = np.bincount(places, ones, count * d).reshape(count, d)
    failures[:] = np.maximum(stats[:, :1] - successes, 0.0)
    return stats


def presence_scores(model: BinomialModel, table: Table, predictives: Floats) -> Floats:
    """Return the (row, class) log densities. A predictive has logs where statistics have counts."""
    _check(model, table)
    present, absent = model.totals(predictives).values()
    return table.sparse @ (present - absent).T + absent.sum(axis=1)


def _check(model: BinomialModel, table: Table) -> None:
    refuse_per_row(table)
    table.expect_columns(len(model.shares))
    check_range(table, model.name, 1.0)
