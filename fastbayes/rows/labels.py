"""Columns of names: their labels, and their cells as positions in a list of labels."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[Any]


def as_labels(values: Sequence[Any]) -> Labels:
    return np.fromiter(values, dtype=object, count=len(values))


TRUTH_VALUES = as_labels([False, True])
TRUTH_VALUES.flags.writeable = False


def as_number(label: Any) -> float | None:
    """Return the number that a label is or spells, if any."""
    try:
        return float(label)
    except (TypeError, ValueError):
        return None


def numbers_of(name: Any, labels: Labels) -> NDArray[np.float64]:
    for label in labels:
        if as_number(label) is None:
            raise ValueError(
                f"Column {name!r} is not numeric: it holds {label!r}. Correct those cells, drop "
                'the column, or give it the family "categorical".'
            )
    return labels.astype(np.float64)


def sort_order(labels: Labels) -> list[int]:
    """Numbers come first, by value, and then everything else by its text."""
    keys = [(0, label) if isinstance(label, Real) else (1, str(label)) for label in labels]
    return sorted(range(len(keys)), key=keys.__getitem__)


def recode(codes: NDArray[Any], values: ArrayLike, dtype: Any = np.float64) -> NDArray[Any]:
    """Return values[codes], and NaN where a code is NaN or -1."""
    if codes.dtype.kind == "f":
        codes = np.fmax(codes, -1).astype(np.intp)
    return np.concatenate([values, [np.nan]], dtype=dtype, casting="unsafe").take(codes)


def union(levels: Labels, labels: Labels) -> Labels:
    """Return the levels themselves if they hold every label, or else both, sorted."""
    if set(labels.tolist()) <= set(levels.tolist()):
        return levels
    new = labels[positions(labels, levels) == len(levels)]
    both = np.concatenate([levels, new])
    return both[sort_order(both)] if len(new) else levels


def positions(labels: Labels, levels: Labels) -> NDArray[np.intp]:
    """Return where each label is among the levels, or len(levels).

    A number and its spelling match, since a file's reader may give either.
    """
    exact = {level: at for at, level in enumerate(levels.tolist())}
    spelt = {as_number(level): at for level, at in exact.items()}
    spelt.pop(None, None)
    found = [
        exact[label] if label in exact else spelt.get(as_number(label), len(levels))
        for label in labels.tolist()
    ]
    return np.array(found, dtype=np.intp)
