"""The labels and weights that come with a classifier's rows, checked."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inference.arguments import as_floats
from ..rows.cells import is_blank
from ..rows.labels import as_labels
from ..rows.table import Floats
from ..rows.validation import read_target

LARGEST_COUNTED_CLASS = 1 << 16
LARGEST_WEIGHT = 1e15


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
        _check_numbers(found, y.dtype, name)
    if y.dtype != object:
        classes = np.array(found, y.dtype)
        return classes, classes.searchsorted(y)
    places = {label: at for at, label in enumerate(sorted(found))}
    return as_labels(list(places)), np.fromiter(map(places.get, y.tolist()), np.intp, len(y))


def _check_numbers(found: list[Any], dtype: Any, name: str) -> None:
    """The message begins as scikit-learn's does, which its checks require."""
    for label in found:
        is_whole = dtype.kind != "O" and isinstance(label, Real) and float(label) % 1 == 0
        if not is_whole and not isinstance(label, str):
            kind = "continuous" if isinstance(label, float) else "unknown"
            raise ValueError(
                f"Unknown label type: {kind}. {name} holds {label!r}, but classes must be "
                "all text, or an array of whole numbers or truth values."
            )


def is_text(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind in "OUST"


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = as_floats("sample_weight", given)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape} for {n_rows} rows.")
    if not (weights.min() >= 0 and 1 / LARGEST_WEIGHT <= weights.max() <= LARGEST_WEIGHT):
        raise ValueError(
            f"sample_weight counts rows, so it must lie between 0 and {LARGEST_WEIGHT:g}, and its "
            f"weights must not all be zero or below {1 / LARGEST_WEIGHT:g}."
        )
    return weights
