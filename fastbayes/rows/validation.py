"""The estimators' input, checked in scikit-learn's way with errors that name the column."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_array, validate_data

from .table import Table


def read_table(estimator: Any, X: Any, *, reset: bool, **per_row: Any) -> Table:
    """``reset`` records the columns' names and number on the estimator; otherwise they must match.

    Float32 and float64 arrays and data-frame columns are not copied.
    """
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        if 0 in frame.shape:
            raise ValueError(f"X has shape {frame.shape}; it needs a row and a column.")
        columns = [_frame_column(series) for series in frame.iter_columns()]
        return Table.from_columns(columns, frame.columns, **per_row)
    array = np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else X
    try:
        array = check_array(
            array,
            dtype=(np.float64, np.float32),
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    except ValueError as error:
        if "could not convert string" in str(error):
            _name_text_column(np.asarray(X, dtype=object))
        raise
    validate_data(estimator, array, reset=reset, skip_check_array=True)
    return Table.from_columns(tuple(array.T), **per_row)


def _frame_column(series: Any) -> Any:
    if series.dtype in (nw.Float32, nw.Float64) and series.null_count() == 0:
        values = series.to_numpy()
        if values.dtype in (np.float32, np.float64):
            return values
    if series.dtype.is_temporal():
        raise TypeError(
            f"Column {series.name!r} holds dates or times. Drop it, or make it a number."
        )
    if series.dtype.is_numeric() and series.null_count() == 0:
        return _numbers(series.name, series.to_numpy())
    return _numbers(series.name, np.where(series.is_null().to_numpy(), np.nan, series.to_numpy()))


def _numbers(name: Any, values: Any) -> Any:
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} is not numeric ({error}). Drop or encode it.") from None


def _name_text_column(cells: Any) -> None:
    for index, column in enumerate(np.atleast_2d(cells).T):
        _numbers(index, column)
