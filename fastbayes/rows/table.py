"""A user's data as named columns, checked and still in the user's own memory."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._source import Rows
from ._sparse import survey
from .labels import TRUTH_VALUES, Labels, numbers_of, recode

Floats = NDArray[np.float64]

MOST_ROWS = 2**31 - 1
LARGEST_VALUE = 1e150
MOST_DENSIFIED_CELLS = 2**28


@dataclass(frozen=True)
class Table:
    """A missing cell is NaN, and the summaries of each column leave it out.

    A column in ``categories`` holds positions in its list of labels. A ``sparse`` table has a CSR
    matrix in place of columns. ``per_row`` holds values that come with each row, such as ``sd``.
    """

    columns: tuple[NDArray[Any], ...]
    names: tuple[Any, ...]
    low: Floats
    high: Floats
    total: Floats
    n_missing: NDArray[np.int64]
    whole: NDArray[np.bool_]
    per_row: Mapping[str, Any]
    categories: Mapping[int, Labels]
    sparse: Any = None

    @classmethod
    def from_columns(
        cls,
        columns: Sequence[NDArray[Any]],
        names: Sequence[Any] | None = None,
        categories: Mapping[int, Labels] | None = None,
        **per_row: Any,
    ) -> "Table":
        """Take float32 or float64 vectors, and refuse infinity by column name."""
        names = _numbers(len(columns)) if names is None else tuple(names)
        low, high, total, n_missing, fraction = Rows(columns).survey()
        return cls(
            tuple(columns), names, low, high, total, n_missing.astype(np.int64), fraction == 0,
            _given(per_row), categories or {},
        )  # fmt: skip

    @classmethod
    def from_sparse(cls, matrix: Any, **per_row: Any) -> "Table":
        """Take a SciPy sparse matrix of real numbers."""
        matrix = copy.copy(matrix.tocsr())
        # The matrix's own astype would first sort the user's arrays in place.
        matrix.data = np.require(matrix.data, np.float64, ["C", "A"])
        d, starts = matrix.shape[1], matrix.indptr.astype(matrix.indices.dtype, copy=False)
        found = survey(starts, matrix.indices, matrix.data, d)
        if found is None:
            matrix = matrix.copy()
            matrix.has_canonical_format = matrix.has_sorted_indices = False
            matrix.sum_duplicates()
            return cls.from_sparse(matrix, **per_row)
        low, high, total, n_missing, fraction = found
        return cls(
            (), _numbers(d), low, high, total, n_missing.astype(np.int64), fraction == 0,
            _given(per_row), {}, matrix,
        )  # fmt: skip

    def __post_init__(self) -> None:
        if self.n_rows > MOST_ROWS:
            raise ValueError(f"X has {self.n_rows:,} rows; the limit is {MOST_ROWS:,}.")
        for j in (np.maximum(-self.low, self.high) > LARGEST_VALUE).nonzero()[0]:
            extreme = self.low[j] if -self.low[j] > self.high[j] else self.high[j]
            raise ValueError(
                f"Column {self.names[j]!r} holds {extreme:g}; values must be finite and at most "
                f"{LARGEST_VALUE:g} in size. Correct or drop those rows."
            )

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if self.sparse is None else self.sparse.shape[0]

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @property
    def positions(self) -> tuple[int, ...]:
        return _numbers(len(self.names))

    @property
    def n_seen(self) -> NDArray[np.int64]:
        return self.n_rows - self.n_missing

    def select(self, columns: Sequence[int], per_row: str | None = None) -> "Table":
        """Return some columns, with the per-row value of this name."""
        if (columns is self.positions or columns == self.positions) and {*self.per_row} <= {
            per_row
        }:
            return self
        at = np.array(columns, np.intp)
        return Table(
            tuple(self.columns[j] for j in columns) if self.sparse is None else (),
            tuple(self.names[j] for j in columns),
            self.low[at],
            self.high[at],
            self.total[at],
            self.n_missing[at],
            self.whole[at],
            {name: value for name, value in self.per_row.items() if name == per_row},
            {new: self.categories[j] for new, j in enumerate(columns) if j in self.categories},
            None if self.sparse is None else self.sparse[:, at],
        )

    def expect_columns(self, count: int) -> None:
        """Kernels trust the width of their rows, and a model may come from an altered file."""
        if self.n_columns != count:
            raise ValueError(f"X has {self.n_columns} columns, but the model is for {count}.")

    def refuse_empty_columns(self) -> None:
        for j in (self.n_missing == self.n_rows).nonzero()[0]:
            raise ValueError(f"Column {self.names[j]!r} holds only missing values. Drop it.")

    def dense(self) -> "Table":
        """Return the table with its columns written out."""
        if self.sparse is None:
            return self
        if self.n_rows * self.n_columns > MOST_DENSIFIED_CELLS:
            raise ValueError(
                f"X is sparse with {self.n_rows * self.n_columns:,} cells, and this family would "
                f'write them out; the limit is {MOST_DENSIFIED_CELLS:,}. Use family="multinomial", '
                "which stays sparse, or pass X.toarray()."
            )
        return Table.from_columns(tuple(self.sparse.toarray(order="F").T), None, **self.per_row)

    def numeric(self) -> "Table":
        """Return the table as dense numbers, and refuse text by column name."""
        if not self.categories:
            return self.dense()
        if all(labels is TRUTH_VALUES for labels in self.categories.values()):
            return replace(self, categories={})
        columns = list(self.columns)
        for j, labels in self.categories.items():
            columns[j] = recode(columns[j], numbers_of(self.names[j], labels))
        return Table.from_columns(columns, self.names, **self.per_row)

    def read(self, rows: NDArray[np.integer] | slice) -> Floats:
        """Return a float64 copy of some rows, with each column contiguous."""
        return np.array([column[rows] for column in self.columns], dtype=np.float64).T


@lru_cache(maxsize=4)
def _numbers(count: int) -> tuple[int, ...]:
    """Counting out a vocabulary takes longer than scoring a few texts."""
    return tuple(range(count))


def _given(per_row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in per_row.items() if value is not None}


def spread_sample(n_rows: int, size: int) -> NDArray[np.int64]:
    """Return sorted row numbers that follow no pattern in the data and depend on no seed."""
    if n_rows <= size:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
