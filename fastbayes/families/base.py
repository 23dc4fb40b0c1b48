"""What a family gives the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.labels import Labels
from ..rows.layout import Layout
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._kernel import Kernel
from ._records import moments

HEADER = 8  # doubles at the start of a record; FB_PAD in csrc/tile.h


class Family(ABC):
    """A likelihood with its sufficient statistics and conjugate prior."""

    per_row: ClassVar[str | None] = None  # the value that it can take with each row

    @abstractmethod
    def prepare(self, table: Table, prior: Any) -> tuple["Model", NDArray[np.int64] | None]:
        """Return the model of this table, and the rows to fit (None for all).

        A prior of None asks for the default. One that the family cannot use is refused by name.
        """


@dataclass(frozen=True)
class Model(ABC):
    """A family bound to a prior and to a table's columns. It holds plain values only.

    ``scaling`` restores the kernel's results to the user's columns and units, except that a
    column in ``levels`` is spread over one indicator column per level.
    """

    scaling: Scaling

    is_continuous: ClassVar[bool] = False

    def rows(self, table: Table) -> Rows:
        """Return a table, at fitting or later, in the form that the kernel reads."""
        refuse_per_row(table)
        return self.scaling.rows(table)

    @property
    def continuous(self) -> NDArray[np.intp]:
        """The kernel's columns over which components may fuse into clusters."""
        return np.arange(0)

    @property
    def continuous_cells(self) -> NDArray[np.intp]:
        """Where those columns are in the rows."""
        return self.continuous

    @property
    def levels(self) -> Mapping[int, Labels]:
        """The categories of each of the user's columns that is categorical."""
        return {}

    def kernel(self, rows: Rows | None = None) -> Kernel:
        """Return a new kernel, with its shared parameters at their starting values.

        A chain passes its training rows, whose latents the kernel then keeps.
        """
        kernel = self._kernel()
        if rows is not None:
            kernel.use_rows(rows)
        return kernel

    @abstractmethod
    def _kernel(self) -> Kernel: ...

    def check_loaded(self) -> None:
        """A kernel trusts the arrays to agree, which those of an altered file may not."""
        d = len(self.scaling.kept)
        for name, shape in self._array_shapes(d).items():
            if (found := np.shape(getattr(self, name))) != shape:
                raise ValueError(f"{name} has shape {found}, and should have {shape}")
        if self.kernel().n_columns != d:
            raise ValueError(f"the kernel is not for {d} columns")

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        """By default, every axis of every field runs over the kernel's d columns."""
        return {field.name: (d,) * np.ndim(getattr(self, field.name)) for field in fields(self)}

    @property
    def learns_shared(self) -> bool:
        """Whether the kernel's shared parameters move, so that its marginals are conditional."""
        return False

    def scout(self) -> "Model":
        """Return a model of the same rows under which a search can find the components.

        Under a tied covariance, which starts as wide as the data, no single split would pay.
        """
        return self

    def shapes(self, predictives: Floats) -> tuple[Floats, Floats]:
        """Return the means and covariances of the continuous columns, in the kernel's units."""
        return moments(self.kernel(), predictives)

    def decode(self, modelled: Floats) -> NDArray[Any]:
        """Return rows of the kernel's columns as the user's cells, with each categorical column
        at its likeliest level. They are objects where a level is not a number."""
        return self.layout.cells(self.scaling.restore(modelled))

    @property
    def layout(self) -> Layout:
        return Layout(len(self.scaling.kept) + len(self.scaling.dropped), self.levels)

    @abstractmethod
    def parameters(self, records: Floats) -> dict[str, Floats]:
        """Return parameter records (one per line) by name, in the user's units."""

    @abstractmethod
    def describe(self) -> str:
        """Return a phrase for summaries."""


def refuse_per_row(table: Table, *used: str | None) -> None:
    for name in table.per_row.keys() - used:
        raise ValueError(f"{name} was given, but the model has no use for {name} per row.")
