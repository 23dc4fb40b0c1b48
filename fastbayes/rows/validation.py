"""The estimators' input, checked in scikit-learn's way with errors that name the column."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_array, validate_data

from .cells import table_of_cells, table_of_frame
from .table import Table


def read_table(estimator: Any, X: Any, *, reset: bool, **per_row: Any) -> Table:
    """``reset`` records the columns' names and number on the estimator; otherwise they must match.

    Float32 and float64 arrays and data-frame columns are not copied.
    """
    if isinstance(X, Table):  # the command line's, which has matched the columns itself
        if reset:
            estimator.n_features_in_ = X.n_columns
            if isinstance(X.names[0], str):
                estimator.feature_names_in_ = np.array(X.names, dtype=object)
        return X
    if nw.dependencies.is_into_dataframe(X):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return table_of_frame(X, **per_row)
    if np.ma.is_masked(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "iuf" else object), np.nan)
    elif isinstance(X, list | tuple):
        array = np.asarray(X)
        X = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    kind = X.dtype.kind if isinstance(X, np.ndarray) else "f"
    array = check_array(
        X,
        accept_sparse="csr",
        dtype=None if kind in "bOUSTMm" else (np.float64, np.float32),
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    validate_data(estimator, array, reset=reset, skip_check_array=True)
    if isinstance(array, np.ndarray):
        return table_of_cells(array, **per_row)
    return Table.from_sparse(array.astype(np.float64, copy=False), **per_row)
