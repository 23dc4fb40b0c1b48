"""A family's data, reduced to what its likelihood needs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...rows.cells import table_of_cells, table_of_frame
from ...rows.table import Table
from ..beliefs import Belief
from ..fingerprint import Fingerprint
from ..space.parameters import Shapes
from ..weights import Floats


class Form(Belief):
    """A conjugate distribution over a family's parameters."""

    @property
    @abstractmethod
    def distribution(self) -> Any:
        """SciPy's, or a dict of the parameters' marginals."""

    @abstractmethod
    def mode(self) -> Floats: ...

    @abstractmethod
    def log_density(self, theta: Floats) -> Floats: ...


@dataclass(frozen=True)
class Conjugate:
    """``prior`` is None where that is improper."""

    posterior: Form
    prior: Form | None
    log_evidence: float
    improper: tuple[str, ...] = ()


class Observed(ABC):
    """``shapes`` names the parameters. ``per_row`` is the typical value of a row's sd or trials."""

    family: Any
    prior: Any
    shapes: Shapes
    data: Fingerprint
    per_row: Mapping[str, Any] = {}
    categories: Any = None
    has_joint_rows = False

    @abstractmethod
    def extended(self, data: Any, per_row: dict[str, Any]) -> Self: ...

    @abstractmethod
    def log_likelihood(self, theta: Floats) -> Floats:
        """Take rows of parameters, and give -inf for those that are out of range."""

    @abstractmethod
    def mle(self) -> Floats: ...

    @abstractmethod
    def conjugate(self) -> Conjugate | None:
        """Return the closed form under the prior that the data came with, if there is one."""

    @abstractmethod
    def numerical_prior(self) -> Any:
        """Return that prior in the terms that a function's prior has."""

    @abstractmethod
    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        """Return SciPy's distribution of a new row, under a conjugate posterior."""

    @abstractmethod
    def observation(self, theta: Floats, **per_row: Any) -> Any:
        """Return SciPy's distribution of a row, given the parameters.

        With ``has_joint_rows`` they are one vector. Otherwise they may be rows of vectors.
        """

    def by_identity(self, posterior: Form, theta: Floats, log_prior: float) -> float:
        """Return the log evidence: likelihood * prior / posterior, at any one point."""
        rows = theta[None]
        return float(self.log_likelihood(rows)[0] + log_prior - posterior.log_density(rows)[0])


def plain_vector(data: Any) -> Any:
    """Return the data as one column of numbers without a copy, or None if they are not that."""
    if np.ma.isMaskedArray(data) or not isinstance(getattr(data, "dtype", None), np.dtype):
        return None
    values = np.asarray(data)
    is_column = values.ndim == 1 or values.shape[1:] == (1,)
    return values.ravel() if is_column and values.size and values.dtype.kind in "biuf" else None


def table_of(data: Any, width: int | None, per_row: dict[str, Any], is_row: bool = False) -> Table:
    """A vector is one column, unless ``is_row`` or the width says otherwise.

    No data at all are read as one row of missing cells.
    """
    if hasattr(data, "tocsr"):
        return Table.from_sparse(data.astype(np.float64), **per_row)
    if hasattr(data, "to_frame") and not is_row:
        data = data.to_frame()
    if hasattr(data, "columns") and len(data):
        return table_of_frame(data, **per_row)
    return table_of_cells(_cells(data, width, is_row), **per_row)


def in_order(table: Table, names: tuple[Any, ...]) -> Table:
    """Match a later batch's columns to the first one's, by name where both have names."""
    if table.n_columns != len(names):
        raise ValueError(f"data has {table.n_columns} columns; the posterior is for {len(names)}.")
    if len(names) == 1 or tuple(range(len(names))) in (names, table.names):
        return table
    if set(names) != set(table.names):
        raise ValueError(f"data has the columns {list(table.names)}; expected {list(names)}.")
    return table.select(
        [table.names.index(name) for name in names], next(iter(table.per_row), None)
    )


def _cells(data: Any, width: int | None, is_row: bool) -> Any:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        cells = np.asarray([] if data is None else data)
    except ValueError:
        raise ValueError("data must have the same number of values in every row.") from None
    if cells.dtype.kind == "U" and not isinstance(data, np.ndarray):
        cells = np.asarray(data, dtype=object)  # NumPy would spell NaN and numbers as text
    if cells.ndim > 2:
        raise ValueError(f"data must be a vector or a table; got shape {cells.shape}.")
    if cells.size == 0:
        return np.full((1, cells.shape[1] if cells.ndim == 2 else width or 1), np.nan)
    if cells.ndim == 2:
        return cells
    return cells.reshape((1, -1) if is_row else (-1, 1))
