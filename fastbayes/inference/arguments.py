"""Checks of the arguments that posteriors, tests and regressors share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .weights import Floats


@contextmanager
def within_range() -> Iterator[None]:
    """Refuse a closed form whose arithmetic leaves the floating-point numbers."""
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            yield
    except (FloatingPointError, OverflowError, np.linalg.LinAlgError) as error:
        raise ValueError(
            "The data and the prior's parameters hold sizes too far apart to compute with "
            f"({error}). Rescale the data, or moderate the prior."
        ) from None


def as_floats(name: str, values: Any) -> Floats:
    """Return an array of any shape as float64, without a copy if it is that already."""
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; remove those rows.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"{array.dtype} is not a real number.")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def finite_vector(name: str, values: Any) -> Floats:
    """Return a non-empty vector of finite numbers. A single column counts as one."""
    vector = as_floats(name, values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or not len(vector):
        raise ValueError(f"{name} must be a vector of numbers; got shape {vector.shape}.")
    with np.errstate(all="ignore"):
        quick = vector @ vector
    if not np.isfinite(quick) and not np.isfinite(vector).all():
        row = np.isfinite(vector).argmin()
        kind = "NaN" if np.isnan(vector[row]) else "infinity"
        raise ValueError(f"{name} contains {kind}, first in row {row}; remove or fill those rows.")
    return vector


def error_bars(sd: Any, n_rows: int, zero: bool = False) -> Floats:
    """Return an error bar for each row, from one number or one per row."""
    bars = finite_vector("sd", [sd] if np.ndim(sd) == 0 else sd)
    if len(bars) not in (1, n_rows):
        raise ValueError(f"sd must be one number, or one for each of the {n_rows} rows.")
    if (least := bars.min()) < 0 or (least == 0 and not zero):
        raise ValueError(f"sd must be positive, but is {least} in row {bars.argmin()}.")
    return np.broadcast_to(bars, n_rows)
