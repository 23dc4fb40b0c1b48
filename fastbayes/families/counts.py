"""What the models of counts share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..rows.table import Floats, Table
from .base import Model

LARGEST_COUNT = 2.0**53
PADDING = 0.5  # added to a table's counts, so that a default prior rules nothing out


@dataclass(frozen=True)
class CountModel(Model):
    """``strength`` is the prior's weight in each column, or its usual value where it is learned."""

    strength: Floats
    learned: bool

    @property
    def learns_shared(self) -> bool:
        return self.learned

    @abstractmethod
    def totals(self, stats: Floats) -> dict[str, Floats]:
        """Return the sufficient statistics by name, for a record or for each line of several."""

    @abstractmethod
    def posterior(self, stats: Floats) -> dict[str, Floats]:
        """Return the parameters of the conjugate posterior by name, likewise."""

    @abstractmethod
    def centred(self, pooled: Floats) -> "CountModel":
        """Return the model with the default prior of a table that has these statistics."""

    def log_base(self, stats: Floats) -> Floats:
        """Return the terms of the log likelihood that hold no parameter, likewise."""
        return stats[..., 1]

    def _phrase(self, family: str, prior: str) -> str:
        return f"{family}, {'learned' if self.learned else prior} prior"


def check_range(table: Table, family: str, high: Floats | float, whole: bool = True) -> None:
    """Refuse, by column name, values that the family cannot have produced."""
    for j in ((table.low < 0) | (table.high > high)).nonzero()[0]:
        highs = np.broadcast_to(high, table.n_columns)
        value = table.low[j] if table.low[j] < 0 else table.high[j]
        raise ValueError(
            f"Column {table.names[j]!r} holds {value:g}, but {family} values lie between 0 and "
            f"{highs[j]:g}. Correct it, or choose another family."
        )
    for j in (~table.whole).nonzero()[0] if whole else ():
        raise ValueError(
            f"Column {table.names[j]!r} holds fractions, but {family} values are whole numbers. "
            "Correct it, or choose another family."
        )
