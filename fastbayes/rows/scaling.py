"""The change of units between a user's columns and the ones that a family models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._source import Rows
from .table import Floats, Table

FARTHEST = 1e80  # in spreads; a square of it must survive division by a small variance
SMALLEST_SPREAD = 1e-305
LEAST_SLOPE = 0.01  # of the largest in a relation; smaller ones may be the error of its estimate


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

    @classmethod
    def joined(cls, parts: Sequence["Scaling"], places: Sequence[NDArray[np.intp]]) -> "Scaling":
        """Put the parts' modelled columns end to end, and their own columns at these places."""
        pairs = list(zip(parts, places, strict=True))
        corners = np.cumsum([(0, 0), *(part.slopes.shape for part in parts)], axis=0)
        slopes = np.zeros(corners[-1])
        for part, first, stop in zip(parts, corners, corners[1:], strict=False):
            slopes[first[0] : stop[0], first[1] : stop[1]] = part.slopes
        return cls(
            np.concatenate([at[part.kept] for part, at in pairs]),
            np.concatenate([part.centre for part in parts]),
            np.concatenate([part.scale for part in parts]),
            np.concatenate([at[part.dropped] for part, at in pairs]),
            np.concatenate([part.intercepts for part in parts]),
            slopes,
        )

    @property
    def log_jacobian(self) -> float:
        """What turns a log density of modelled columns into one in the user's units."""
        return -float(np.log(self.scale).sum())

    def rows(self, table: Table, *extra_columns: NDArray[Any]) -> Rows:
        """Return the modelled columns, followed by the extra ones unchanged."""
        table.expect_columns(len(self.kept) + len(self.dropped))
        table = table.numeric()
        check_reach(table, self.kept, self.centre, self.scale)
        gappy = table.n_missing[self.kept] > 0
        rows = Rows(self._kept_columns(table), self.centre, self.scale, gappy=gappy)
        return (
            Rows.side_by_side([rows, Rows(extra_columns, gappy=False)]) if extra_columns else rows
        )

    def _kept_columns(self, table: Table) -> list[NDArray[Any]]:
        """A dropped column gives back a missing cell, if it is the only one in the relation."""
        columns = [table.columns[j] for j in self.kept.tolist()]
        related = self.slopes.size and table.n_missing.any()
        for at in np.flatnonzero(self.slopes.any(axis=0)) if related else ():
            slopes = self.slopes[:, at]
            terms = np.flatnonzero(np.abs(slopes) > LEAST_SLOPE * np.abs(slopes).max())
            rows = np.flatnonzero(sum(np.isnan(columns[j]) for j in terms) == 1)
            cells = (
                np.column_stack([column[rows] for column in columns]) - self.centre
            ) / self.scale
            rest = table.columns[self.dropped[at]][rows] - self.intercepts[at]
            rest -= np.nan_to_num(cells) @ slopes
            for j in terms:
                if (own := np.isnan(cells[:, j])).any():
                    columns[j] = columns[j].astype(np.float64)
                    columns[j][rows[own]] = self.centre[j] + self.scale[j] * rest[own] / slopes[j]
        return columns

    def restore(self, modelled: Floats) -> Floats:
        """Return points (the last axis) in all of the user's columns and units."""
        if self._keeps_order:
            return modelled * self.scale + self.centre
        points = self.restore_offsets(modelled)
        points[..., self.kept] += self.centre
        points[..., self.dropped] += self.intercepts
        return points

    @property
    def _keeps_order(self) -> bool:
        return len(self.dropped) == 0 and bool((self.kept[1:] > self.kept[:-1]).all())

    def restore_covariances(self, modelled: Floats) -> Floats:
        """Return covariance matrices (the last two axes) likewise."""
        return self.restore_offsets(self.restore_offsets(modelled).swapaxes(-1, -2))

    def restore_variances(self, modelled: Floats) -> Floats:
        """Return variances likewise, taking the modelled columns as uncorrelated."""
        return replace(self, scale=self.scale**2, slopes=self.slopes**2).restore_offsets(modelled)

    def restore_offsets(self, modelled: Floats) -> Floats:
        """Return differences between points likewise."""
        offsets = np.empty((*modelled.shape[:-1], len(self.kept) + len(self.dropped)))
        offsets[..., self.kept] = modelled * self.scale
        offsets[..., self.dropped] = modelled @ self.slopes
        return offsets


def check_reach(table: Table, columns: NDArray[np.intp], centre: Floats, scale: Floats) -> None:
    reach = np.maximum(table.high[columns] - centre, centre - table.low[columns])
    for j in columns[reach / FARTHEST > scale]:
        raise ValueError(
            f"Column {table.names[j]!r} holds a value more than {FARTHEST:g} times its spread "
            "from the rest. Correct or drop that row."
        )
