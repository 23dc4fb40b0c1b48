"""The labels and weights that come with a classifier's rows, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from ..rows.cells import is_blank
from ..rows.table import Floats

LARGEST_COUNTED_CLASS = 1 << 16


def read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError("NaiveBayes requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(y)}.")
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < LARGEST_COUNTED_CLASS:
        present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(present).astype(y.dtype), (np.cumsum(present) - 1)[y]
    found = dict.fromkeys(y.tolist()) if y.dtype == object else np.unique(y).tolist()
    if any(is_blank(label) for label in found):
        raise ValueError("y has missing labels (NaN, None or blank). Drop those rows.")
    if y.dtype != object:
        classes = np.array(found, y.dtype)
        check_classification_targets(classes.repeat(2))
        return classes, np.searchsorted(classes, y)
    check_classification_targets(np.array(list(found), object).repeat(2))
    places = {label: at for at, label in enumerate(sorted(found))}
    return np.array(list(places), object), np.fromiter(map(places.get, y), np.intp, len(y))


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape} for {n_rows} rows.")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, and its weights not all zero.")
    return weights
