"""Puts values into the missing cells of a copy of the user's table, and leaves the rest alone."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .labels import positions
from .table import Table


def rows_with_holes(table: Table) -> NDArray[np.intp]:
    gappy = np.zeros(table.n_rows, bool)
    for j in np.flatnonzero(table.n_missing):
        gappy |= np.isnan(table.columns[j])
    return np.flatnonzero(gappy)


def filled(X: Any, table: Table, rows: NDArray[np.intp], cells: NDArray[Any]) -> Any:
    """``cells`` has a line for each of ``rows``. A data frame stays one; all else is an array."""
    is_frame = nw.dependencies.is_into_dataframe(X)
    if not is_frame and cells.dtype != object and not table.categories:
        plain = type(X) is np.ndarray and X.dtype.kind == "f"
        result = X.astype(np.float64, order="C") if plain else table.read(slice(None))
        given = result[rows]
        result[rows] = np.where(np.isnan(given), cells, given)
        return result
    holes = {}
    for j in np.flatnonzero(table.n_missing).tolist():
        missing = np.isnan(table.columns[j][rows])
        holes[j] = (rows[missing], cells[missing, j])
    if is_frame:
        frame = nw.from_native(X, eager_only=True)
        columns = [_series(frame[:, j], table, j, *hole) for j, hole in holes.items()]
        result = frame.clone().with_columns(columns).to_native()
        if nw.dependencies.is_pandas_like_dataframe(X):
            result.columns = X.columns  # narwhals rebuilds the names, with another type
        return result
    result = np.empty((table.n_rows, table.n_columns), object)
    for j in range(table.n_columns):
        result[:, j] = _values(table, j)
    for j, (at, values) in holes.items():
        result[at, j] = values
    return result


def _values(table: Table, j: int) -> NDArray[Any]:
    if j not in table.categories:
        return table.columns[j].astype(np.float64)
    return table.categories[j][np.nan_to_num(table.columns[j]).astype(np.intp)]


def _series(series: Any, table: Table, j: int, at: NDArray[np.intp], values: NDArray[Any]) -> Any:
    """The column keeps its type if that can hold the values."""
    labels = table.categories.get(j, np.empty(0))
    found = positions(values, labels) if len(labels) else np.zeros(1, np.intp)
    if (found < len(labels)).all():
        return series.scatter(at.tolist(), labels[found].tolist())
    numeric = j not in table.categories and isinstance(values[0], float)
    cells = _values(table, j).astype(np.float64 if numeric else object)
    cells[at] = values
    if not numeric:
        return nw.new_series(series.name, cells.tolist(), backend=series.implementation)
    dtype = series.dtype if series.dtype.is_float() else nw.Float64
    return nw.new_series(series.name, cells, dtype, backend=series.implementation)
