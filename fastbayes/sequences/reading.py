"""From a user's steps and lengths to a table and the bounds of its sequences."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..rows.table import Table
from ..rows.validation import read_table


def read_steps(estimator: Any, X: Any, *, reset: bool, **per_row: Any) -> Table:
    """As `read_table`, except that one series is one column."""
    if hasattr(X, "to_frame") and len(X.shape) == 1:
        X = X.to_frame()
    elif not hasattr(X, "columns") and np.ndim(X) == 1:
        X = np.asanyarray(X)[:, None]
    return read_table(estimator, X, reset=reset, **per_row)


def sequence_bounds(lengths: ArrayLike | None, n_steps: int) -> NDArray[np.int64]:
    """Return where each sequence starts, and then the end. Empty ones are left out."""
    if lengths is None:
        return np.array([0, n_steps], np.int64)
    given = np.asarray(lengths)
    sizes = given.astype(float) if given.dtype.kind in "iuf" else np.array(np.nan)
    if sizes.ndim != 1 or not np.all((sizes >= 0) & (sizes < 2**53) & (sizes == sizes.round())):
        raise ValueError("lengths must list a whole number of steps for each sequence.")
    if sizes.sum() != n_steps:
        raise ValueError(f"lengths adds up to {sizes.sum():,.0f}, but X has {n_steps:,} rows.")
    return np.append(0, np.cumsum(sizes[sizes > 0], dtype=np.int64))
