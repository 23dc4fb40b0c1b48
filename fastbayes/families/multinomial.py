"""The multinomial family."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows._sparse import compress
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._kernel import Kernel
from ._multinomial import MultinomialKernel, bags
from .base import HEADER, Family, Model, refuse_per_row
from .counts import LARGEST_COUNT, PADDING, CountModel, check_range
from .explicit import dirichlet_prior

MOST_OUTCOMES = 2**24


@dataclass(frozen=True, eq=False)
class Multinomial(Family):
    """A row counts how its trials fell among the columns, which have probabilities ``p``.

    The rows' totals are taken as given. SciPy sparse matrices stay sparse, and weights such as
    tf-idf are accepted as fractional counts. An explicit prior is ``stats.dirichlet``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Multinomial()
    Multinomial()
    """

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        table = _checked(table)
        d = table.n_columns
        weights = table.total + PADDING if prior is None else dirichlet_prior(prior)
        if len(weights) != d:
            raise ValueError(f"The prior has {len(weights)} entries, but X has {d} columns.")
        strength = np.array([d if prior is None else weights.sum()], dtype=np.float64)
        trials = max(round(table.total.sum() / max(table.n_seen[0], 1)), 1)
        scaling = Scaling.of_all(np.zeros(d))
        model = MultinomialModel(scaling, strength, prior is None, weights / weights.sum(), trials)
        return model, None


@dataclass(frozen=True)
class MultinomialModel(CountModel):
    """``shares`` is the prior mean of p, and ``usual_trials`` is a row's total in results."""

    shares: Floats
    usual_trials: float

    def rows(self, table: Table) -> Rows:
        refuse_per_row(table)
        table.expect_columns(len(self.shares))
        arrays = zip(_compressed(_checked(table)), (np.int64, np.int32, np.float64), strict=True)
        return bags(*(np.require(values, dtype, ["C", "A"]) for values, dtype in arrays))

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        return {"strength": (1,), "shares": (d,)}

    def _kernel(self) -> Kernel:
        return MultinomialKernel(self.shares, self.strength, self.learned, self.usual_trials)

    def centred(self, pooled: Floats) -> CountModel:
        weights = self.totals(pooled)["counts"] + PADDING
        return replace(self, shares=weights / weights.sum())

    def totals(self, stats: Floats) -> dict[str, Floats]:
        return {"counts": stats[..., HEADER : HEADER + len(self.shares)]}

    def posterior(self, stats: Floats) -> dict[str, Floats]:
        return {"alpha": self.strength * self.shares + self.totals(stats)["counts"]}

    def parameters(self, records: Floats) -> dict[str, Floats]:
        return {"p": np.exp(records[..., HEADER : HEADER + len(self.shares)])}

    def describe(self) -> str:
        return self._phrase("multinomial", "Dirichlet")


def _checked(table: Table) -> Table:
    if table.n_columns > MOST_OUTCOMES:
        raise ValueError(f"X has {table.n_columns:,} columns; the limit is {MOST_OUTCOMES:,}.")
    table = table.numeric() if table.sparse is None else table
    check_range(table, "multinomial", LARGEST_COUNT, whole=False)
    return table


def _compressed(table: Table) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    """Return the arrays of a CSR matrix, in which a missing row is one without trials."""
    if (matrix := table.sparse) is None:
        starts, outcomes, counts = compress(Rows(table.columns))
    else:
        starts, outcomes, counts = matrix.indptr, matrix.indices, matrix.data
    if table.n_missing.any():
        holes = np.flatnonzero(np.isnan(counts[: starts[-1]]))
        rows = np.searchsorted(starts, holes, "right") - 1
        for at in np.flatnonzero(np.bincount(rows)[rows] < table.n_columns)[:1]:
            raise ValueError(
                f"Column {table.names[outcomes[holes[at]]]!r} is missing in row {rows[at]}, so the "
                "total that the multinomial family takes as given is unknown. Use "
                'family="poisson", or fill it in.'
            )
        counts = np.nan_to_num(counts)
    return starts, outcomes, counts
