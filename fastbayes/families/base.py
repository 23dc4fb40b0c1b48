"""What a family gives the estimators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.scaling import Scaling
from ..rows.table import Table
from ._kernel import Kernel


class Family(ABC):
    """A likelihood with its sufficient statistics and conjugate prior."""

    @abstractmethod
    def prepare(self, table: Table, prior: Any) -> tuple["Model", NDArray[np.int64] | None]:
        """Return the model of this table, and the rows to fit (None for all).

        A prior of None asks for the default. One that the family cannot use is refused by name.
        """


@dataclass(frozen=True)
class Model(ABC):
    """A family bound to a prior and to a table's columns. It holds plain values only."""

    scaling: Scaling

    def rows(self, table: Table) -> Rows:
        """Return a table, at fitting or later, in the form that the kernel reads."""
        for name in table.per_row:
            raise ValueError(f"{name} was given, but the model was not fitted with {name} per row.")
        return self.scaling.rows(table)

    @property
    def continuous(self) -> NDArray[np.intp]:
        """The kernel's columns over which components may fuse into clusters."""
        return np.arange(len(self.scaling.kept))

    @abstractmethod
    def kernel(self, rows: Rows | None = None) -> Kernel:
        """Return a new kernel, with its shared parameters at their starting values.

        A chain passes its training rows, whose latents the kernel then keeps.
        """

    @abstractmethod
    def describe(self) -> str:
        """Return a phrase for summaries."""
