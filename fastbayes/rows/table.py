"""A user's data as named columns, checked and still in the user's own memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._source import Rows

Floats = NDArray[np.float64]

MOST_ROWS = 2**31 - 1
LARGEST_VALUE = 1e150


@dataclass(frozen=True)
class Table:
    """``per_row`` holds the values that come with each row, such as ``sd``."""

    columns: tuple[NDArray[Any], ...]
    names: tuple[Any, ...]
    low: Floats
    high: Floats
    per_row: Mapping[str, Any]

    @classmethod
    def from_columns(
        cls, columns: Sequence[NDArray[Any]], names: Sequence[Any] | None = None, **per_row: Any
    ) -> "Table":
        """Take float32 or float64 vectors, and refuse NaN and infinity by column name."""
        names = tuple(range(len(columns)) if names is None else names)
        if len(columns[0]) > MOST_ROWS:
            raise ValueError(f"X has {len(columns[0]):,} rows; the limit is {MOST_ROWS:,}.")
        low, high, n_missing = Rows(columns).ranges()
        for j in np.flatnonzero(n_missing):
            raise ValueError(
                f"Column {names[j]!r} has {n_missing[j]} missing values (NaN). "
                "Fill them in, or drop those rows."
            )
        for j in np.flatnonzero(np.maximum(-low, high) > LARGEST_VALUE):
            extreme = low[j] if -low[j] > high[j] else high[j]
            raise ValueError(
                f"Column {names[j]!r} holds {extreme:g}; values must be finite and at most "
                f"{LARGEST_VALUE:g} in size. Correct or drop those rows."
            )
        given = {name: value for name, value in per_row.items() if value is not None}
        return cls(tuple(columns), names, low, high, given)

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    def read(self, rows: NDArray[np.integer] | slice) -> Floats:
        """Return a float64 copy of some rows, with each column contiguous."""
        return np.array([column[rows] for column in self.columns], dtype=np.float64).T


def spread_sample(n_rows: int, size: int) -> NDArray[np.int64]:
    """Return sorted row numbers that follow no pattern in the data and depend on no seed."""
    if n_rows <= size:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
