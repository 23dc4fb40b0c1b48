"""What a family gives the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.labels import Labels
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._kernel import Kernel

HEADER = 8  # doubles at the start of a record; FB_PAD in csrc/tile.h


class Family(ABC):
    """A likelihood with its sufficient statistics and conjugate prior."""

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

    def rows(self, table: Table) -> Rows:
        """Return a table, at fitting or later, in the form that the kernel reads."""
        refuse_per_row(table)
        return self.scaling.rows(table)

    @property
    def continuous(self) -> NDArray[np.intp]:
        """The kernel's columns over which components may fuse into clusters."""
        return np.arange(len(self.scaling.kept))

    @property
    def levels(self) -> Mapping[int, Labels]:
        """The categories of each of the user's columns that is categorical."""
        return {}

    @abstractmethod
    def kernel(self, rows: Rows | None = None) -> Kernel:
        """Return a new kernel, with its shared parameters at their starting values.

        A chain passes its training rows, whose latents the kernel then keeps.
        """

    @abstractmethod
    def parameters(self, records: Floats) -> dict[str, Floats]:
        """Return parameter records (one per line) by name, in the user's units."""

    @abstractmethod
    def describe(self) -> str:
        """Return a phrase for summaries."""


def refuse_per_row(table: Table, used: str | None = None) -> None:
    for name in set(table.per_row) - {used}:
        raise ValueError(f"{name} was given, but the model has no use for {name} per row.")
