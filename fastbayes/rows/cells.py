"""From the cells of a data frame or an array, of whatever type, to a table."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .labels import TRUTH_VALUES, Labels, as_labels, recode, sort_order
from .table import Table

# The values, and the labels if the values are positions among them.
Column = tuple[NDArray[Any], Labels | None]

MOST_COPIED_ROWS = 4096  # up to here a copy is quicker than the calls that would avoid it
TEMPORAL = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def table_of_frame(frame: Any, **per_row: Any) -> Table:
    """Text, categorical and boolean columns become categories."""
    import narwhals.stable.v2 as nw

    # pandas is read directly: through narwhals a column costs as much as 10,000 cells.
    is_pandas = nw.dependencies.is_pandas_dataframe(frame)
    frame = frame if is_pandas else nw.from_native(frame, eager_only=True)
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs a row and a column.")
    if not is_pandas:
        return _table([_series(series) for series in frame.iter_columns()], frame.columns, per_row)
    names = frame.columns.tolist()
    for name in frame.columns[frame.columns.duplicated()] if len(set(names)) < len(names) else ():
        raise ValueError(f"X has several columns named {name!r}. Give each its own name.")
    if len(frame) <= MOST_COPIED_ROWS and all(map(_is_plain_number, frame.dtypes.tolist())):
        return Table.from_columns(tuple(_floats(frame.to_numpy()).T), names, **per_row)
    return _table([_pandas_series(*item) for item in frame.items()], names, per_row)


def table_of_cells(cells: NDArray[Any], **per_row: Any) -> Table:
    """Take a matrix of any type."""
    if _is_plain_number(cells.dtype):
        return Table.from_columns(tuple(_floats(cells).T), **per_row)
    if cells.dtype.kind == "b":
        labels = dict.fromkeys(range(cells.shape[1]), TRUTH_VALUES)
        return Table.from_columns(tuple(_floats(cells).T), None, labels, **per_row)
    return _table([_vector(j, column) for j, column in enumerate(cells.T)], None, per_row)


def _table(columns: list[Column], names: Sequence[Any] | None, per_row: dict[str, Any]) -> Table:
    categories = {j: labels for j, (_, labels) in enumerate(columns) if labels is not None}
    return Table.from_columns([values for values, _ in columns], names, categories, **per_row)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _floats(numbers: NDArray[Any]) -> NDArray[Any]:
    if numbers.dtype == np.float64 or numbers.dtype == np.float32:
        return numbers
    with np.errstate(over="ignore"):  # a long double past the range is refused as infinite
        return numbers.astype(np.float32 if numbers.itemsize <= 2 else np.float64)


def _pandas_series(name: Any, series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _vector(name, series.values)
    if dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan), None
    if dtype.name == "category":
        levels = as_labels(dtype.categories.tolist())
        return recode(series.array.codes, np.arange(len(levels)), np.float32), levels
    if dtype.kind in "Mm" or dtype.name.startswith("period"):
        raise _temporal(name)
    codes, labels = series.array.factorize()
    return _coded(name, codes, labels.tolist())


def _series(series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_numeric():
        values = series.to_numpy()
        if values.dtype.kind not in "iuf":
            values = np.where(series.is_null().to_numpy(), np.nan, values).astype(np.float64)
        return _floats(values), None
    if dtype.is_temporal():
        raise _temporal(series.name)
    if dtype == nw.Enum or (
        dtype in (nw.String, nw.Categorical) and len(series) > MOST_COPIED_ROWS
    ):
        text = series.cast(nw.String).fill_null("")
        labels = list(dtype.categories) if dtype == nw.Enum else text.unique().to_list()
        codes = text.replace_strict(labels, range(len(labels)), default=-1, return_dtype=nw.Int32)
        return _coded(series.name, codes.to_numpy(), labels, keep_order=dtype == nw.Enum)
    return _vector(series.name, series.to_numpy())


def _vector(name: Any, cells: NDArray[Any]) -> Column:
    if cells.dtype.kind in "iuf":
        return _floats(cells), None
    if cells.dtype.kind == "b":
        return cells.astype(np.float32), TRUTH_VALUES
    if cells.dtype.kind in "Mm":
        raise _temporal(name)
    if cells.dtype.kind == "c":
        raise ValueError(f"Column {name!r} holds complex numbers. Split it into two columns.")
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
        return recode(codes, values, np.float32), TRUTH_VALUES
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
