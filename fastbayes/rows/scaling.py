"""The change of units between a user's columns and the ones that a family models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._source import Rows
from .table import Floats, Table

FARTHEST = 1e100


@dataclass(frozen=True)
class Scaling:
    """A modelled column is (column[kept] - centre) / scale.

    Every other column is ``intercepts + modelled @ slopes``, in the order of ``dropped``.
    """

    kept: NDArray[np.intp]
    centre: Floats
    scale: Floats
    dropped: NDArray[np.intp]
    intercepts: Floats
    slopes: Floats

    @classmethod
    def of_all(cls, centre: Floats, scale: ArrayLike = 1.0) -> "Scaling":
        """Keep every column."""
        d = len(centre)
        scale = np.full(d, scale, dtype=np.float64)
        return cls(np.arange(d), centre, scale, np.arange(0), np.zeros(0), np.zeros((d, 0)))

    @property
    def log_jacobian(self) -> float:
        """What turns a log density of modelled columns into one in the user's units."""
        return -float(np.log(self.scale).sum())

    def rows(self, table: Table, *extra_columns: NDArray[Any]) -> Rows:
        """Return the modelled columns, followed by the extra ones unchanged."""
        table = table.numeric()
        reach = np.maximum(table.high[self.kept] - self.centre, self.centre - table.low[self.kept])
        for j in self.kept[reach / FARTHEST > self.scale]:
            raise ValueError(
                f"Column {table.names[j]!r} holds a value more than {FARTHEST:g} times its spread "
                "from the rest. Correct or drop that row."
            )
        return Rows(
            [*(table.columns[j] for j in self.kept), *extra_columns],
            np.append(self.centre, [0.0] * len(extra_columns)),
            np.append(self.scale, [1.0] * len(extra_columns)),
        )

    def restore(self, modelled: Floats) -> Floats:
        """Return points (the last axis) in all of the user's columns and units."""
        points = self.restore_offsets(modelled)
        points[..., self.kept] += self.centre
        points[..., self.dropped] += self.intercepts
        return points

    def restore_covariances(self, modelled: Floats) -> Floats:
        """Return covariance matrices (the last two axes) likewise."""
        return self.restore_offsets(self.restore_offsets(modelled).swapaxes(-1, -2))

    def restore_offsets(self, modelled: Floats) -> Floats:
        """Return differences between points likewise."""
        offsets = np.empty((*modelled.shape[:-1], len(self.kept) + len(self.dropped)))
        offsets[..., self.kept] = modelled * self.scale
        offsets[..., self.dropped] = modelled @ self.slopes
        return offsets
