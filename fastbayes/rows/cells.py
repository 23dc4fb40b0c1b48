"""From the cells of a data frame or an array, of whatever type, to a table."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .labels import Labels, as_labels, recode, sort_order
from .table import Table

# The values, and the labels if the values are positions among them.
Column = tuple[NDArray[Any], Labels | None]

TRUTH_VALUES = (False, True)
TEMPORAL = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def table_of_frame(frame: Any, **per_row: Any) -> Table:
    """Text, categorical and boolean columns become categories."""
    import narwhals.stable.v2 as nw

    frame = nw.from_native(frame, eager_only=True)
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs a row and a column.")
    return _table([_series(series) for series in frame.iter_columns()], frame.columns, per_row)


def table_of_cells(cells: NDArray[Any], **per_row: Any) -> Table:
    """Take a matrix of any type."""
    return _table([_vector(j, column) for j, column in enumerate(cells.T)], None, per_row)


def _table(columns: list[Column], names: Sequence[Any] | None, per_row: dict[str, Any]) -> Table:
    categories = {j: labels for j, (_, labels) in enumerate(columns) if labels is not None}
    return Table.from_columns([values for values, _ in columns], names, categories, **per_row)


def _series(series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype, native = series.dtype, series.to_native()
    if dtype.is_temporal():
        raise _temporal(series.name)
    if dtype.is_numeric():
        values = series.to_numpy()
        if values.dtype.kind not in "iuf":
            values = np.where(series.is_null().to_numpy(), np.nan, values).astype(np.float64)
        return _vector(series.name, values)
    if hasattr(native, "cat") and hasattr(native.cat, "codes"):
        levels = as_labels(native.cat.categories.tolist())
        return recode(native.cat.codes.to_numpy(), np.arange(len(levels)), np.float32), levels
    if hasattr(native, "factorize") and dtype != nw.Object:
        codes, labels = native.factorize()
        return _coded(series.name, codes, labels.tolist())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String).fill_null("")
        labels = list(dtype.categories) if dtype == nw.Enum else text.unique().to_list()
        codes = text.replace_strict(labels, range(len(labels)), default=-1, return_dtype=nw.Int32)
        return _coded(series.name, codes.to_numpy(), labels, keep_order=dtype == nw.Enum)
    return _vector(series.name, series.to_numpy())


def _vector(name: Any, cells: NDArray[Any]) -> Column:
    if cells.dtype in (np.float32, np.float64):
        return cells, None
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64), None
    if cells.dtype.kind == "b":
        return cells.astype(np.float32), as_labels(TRUTH_VALUES)
    if cells.dtype.kind in "Mm":
        raise _temporal(name)
    values = cells.tolist()
    try:
        found = {label: at for at, label in enumerate(dict.fromkeys(values))}
    except TypeError:
        return _numbers(name, cells), None
    codes = np.fromiter(map(found.__getitem__, values), np.intp, len(values))
    return _coded(name, codes, list(found))


def _coded(name: Any, codes: NDArray[Any], found: list[Any], keep_order: bool = False) -> Column:
    """The code -1 and the labels that stand for nothing are missing cells."""
    present = np.flatnonzero([not is_blank(label) for label in found])
    labels = as_labels(found)[present]
    values = np.full(len(found), np.nan)
    if any(isinstance(label, TEMPORAL) for label in labels):
        raise _temporal(name)
    if len(labels) and all(isinstance(label, bool | np.bool_) for label in labels):
        values[present] = labels
        return recode(codes, values, np.float32), as_labels(TRUTH_VALUES)
    if not any(isinstance(label, str | bytes) for label in labels):
        values[present] = _numbers(name, labels)
        return recode(codes, values), None
    order = np.arange(len(labels)) if keep_order else sort_order(labels)
    values[present[order]] = np.arange(len(labels))
    return recode(codes, values, np.float32 if len(labels) < 2**24 else np.float64), labels[order]


def is_blank(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return label is None or type(label).__name__ == "NAType" or label != label


def _numbers(name: Any, cells: NDArray[Any]) -> NDArray[np.float64]:
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Column {name!r} holds neither numbers nor text: {error}.") from None


def _temporal(name: Any) -> TypeError:
    return TypeError(f"Column {name!r} holds dates or times. Drop it, or make it a number.")
