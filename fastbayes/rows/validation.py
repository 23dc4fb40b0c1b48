"""The estimators' input, checked in scikit-learn's way with errors that name the column.

scikit-learn's checks cost more than a whole call on a small table, so input that is plainly in
order does not go through them.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from .cells import table_of_cells, table_of_frame
from .table import Table


def read_table(estimator: Any, X: Any, *, reset: bool, **per_row: Any) -> Table:
    """``reset`` records the columns' names and number on the estimator; otherwise they must match.

    Float32 and float64 arrays and data-frame columns are not copied, unless the frame is short.
    """
    if type(X) is not np.ndarray and nw.dependencies.is_into_dataframe(X):
        table = table_of_frame(X, **per_row)
        match_columns(estimator, X, table.names, reset)
        return table
    array = _as_matrix(estimator, X)
    match_columns(estimator, array, range(array.shape[1]), reset)
    if isinstance(array, np.ndarray):
        return table_of_cells(array, **per_row)
    return Table.from_sparse(array, **per_row)


def read_target(y: Any, n_rows: int, name: str = "y") -> NDArray[Any]:
    """Return one value for each row. A missing one is NaN, None or pandas' NA."""
    if y is None:
        raise ValueError(
            f"The estimator requires {name} to be passed, but the target {name} is None."
        )
    if np.ma.is_masked(y):
        raise ValueError(f"{name} has masked values. Drop those rows.")
    try:
        values = np.asarray(y)
    except ValueError:
        raise ValueError(f"{name} must hold one value in each row.") from None
    if values.dtype.kind in "US" and isinstance(y, list | tuple) and len({*map(type, y)}) > 1:
        values = np.asarray(y, dtype=object)  # NumPy would spell NaN and numbers as text
    if values.ndim != 1 or values.dtype.kind == "c":
        values = column_or_1d(values, warn=True)
    if len(values) != n_rows or n_rows == 0:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)}.")
    return values


def _as_matrix(estimator: Any, X: Any) -> Any:
    if isinstance(X, list | tuple):
        try:
            array = np.asarray(X)
        except ValueError:
            raise ValueError("X must have the same number of values in every row.") from None
        X = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    elif type(X) is not np.ndarray and np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "iuf" else object), np.nan)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind not in "cV":
        return X
    if (
        getattr(X, "format", None) == "csr"
        and X.dtype.kind in "biuf"
        and min(X.shape)
        and X.ndim == 2
    ):
        return X
    has_cells = isinstance(X, np.ndarray) and X.dtype.kind in "bOUSTMm"
    return check_array(
        X,
        accept_sparse="csr",
        dtype=None if has_cells else (np.float64, np.float32),
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )


def match_columns(estimator: Any, X: Any, names: Any, reset: bool) -> None:
    """``names`` is a range for an array."""
    n_texts = 0 if isinstance(names, range) else sum(type(name) is str for name in names)
    if reset and n_texts in (0, len(names)):
        return _record_columns(estimator, names)
    known = getattr(estimator, "feature_names_in_", None)
    same = n_texts == 0 if known is None else known.tolist() == list(names)
    if reset or not same or len(names) != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    if known is None and not isinstance(names, range):
        given = [str(name) for name in names]
        fitted = getattr(estimator, "_column_labels", [str(j) for j in range(len(names))])
        if given != fitted and set(given) == set(fitted):
            raise ValueError(f"X has its columns in the order {given}, but fit had {fitted}.")


def _record_columns(estimator: Any, names: Any) -> None:
    """scikit-learn takes only text for names, and would not notice that others changed places."""
    estimator.n_features_in_ = len(names)
    for earlier in ("feature_names_in_", "_column_labels"):
        vars(estimator).pop(earlier, None)
    if type(names[0]) is str:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    elif not isinstance(names, range) and names != tuple(range(len(names))):
        estimator._column_labels = [str(name) for name in names]
