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
    sizes = np.asarray([n_steps] if lengths is None else lengths)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or np.any((sizes < 0) | (sizes % 1 != 0)):
        raise ValueError("lengths must list a whole number of steps for each sequence.")
    if sizes.sum(dtype=float) != n_steps:
        raise ValueError(f"lengths adds up to {sizes.sum():,.0f}, but X has {n_steps:,} rows.")
    return np.append(0, np.cumsum(sizes[sizes > 0], dtype=np.int64))
