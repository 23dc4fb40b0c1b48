"""The labels and weights that come with a classifier's rows, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from ..rows.cells import is_blank
from ..rows.labels import as_labels
from ..rows.table import Floats
from ..rows.validation import read_target

LARGEST_COUNTED_CLASS = 1 << 16


def read_labels(y: Any, n_rows: int, name: str = "y") -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, and each row's position among them."""
    y = read_target(y, n_rows, name)
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < LARGEST_COUNTED_CLASS:
        y, dtype = y.astype(np.intp, copy=False), y.dtype
        present = np.bincount(y) > 0
        return present.nonzero()[0].astype(dtype), y if present.all() else present.cumsum()[y] - 1
    try:
        found = list(dict.fromkeys(y.tolist())) if y.dtype == object else np.unique(y).tolist()
    except TypeError:
        raise ValueError(f"{name} must hold one label in each row.") from None
    if any(is_blank(label) for label in found):
        raise ValueError(f"{name} has missing labels (NaN, None or blank). Drop those rows.")
    if not all(isinstance(label, str) for label in found):
        check_classification_targets(np.array(found, y.dtype).repeat(2))
    if y.dtype != object:
        classes = np.array(found, y.dtype)
        return classes, classes.searchsorted(y)
    places = {label: at for at, label in enumerate(sorted(found))}
    return as_labels(list(places)), np.fromiter(map(places.get, y.tolist()), np.intp, len(y))


def is_text(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind in "OUST"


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
