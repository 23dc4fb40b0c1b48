"""The multinomial family."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..rows._source import Rows
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._dirichlet import MultinomialKernel
from ._kernel import Kernel
from .base import HEADER, Family, Model, refuse_per_row
from .counts import LARGEST_COUNT, PADDING, CountModel, check_range
from .explicit import dirichlet_prior

CHUNK_CELLS = 1 << 20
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
        """The columns are the fields of a Bag in _dirichlet.pyx."""
        from scipy.special import gammaln

        refuse_per_row(table)
        matrix = _compressed(_checked(table))
        outcomes = np.ascontiguousarray(matrix.indices, dtype=np.int32)
        counts = np.ascontiguousarray(matrix.data, dtype=np.float64)
        starts, lengths = matrix.indptr[:-1].astype(np.float64), np.diff(matrix.indptr)
        trials = _row_sums(counts, matrix.indptr)
        log_factorials, others = np.zeros_like(counts), np.flatnonzero(counts != 1)
        log_factorials[others] = gammaln(counts[others] + 1)
        log_base = gammaln(trials + 1) - _row_sums(log_factorials, matrix.indptr)
        addresses = [values.ctypes.data + starts * values.itemsize for values in (outcomes, counts)]
        columns = [*addresses, lengths.astype(np.float64), trials, log_base]
        return Rows(columns, owner=(outcomes, counts))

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


def _compressed(table: Table) -> Any:
    """Return a CSR matrix, in which a missing row is one without trials."""
    from scipy import sparse

    matrix = table.sparse
    if matrix is None:
        step = max(CHUNK_CELLS // table.n_columns, 1)
        chunks = (table.read(slice(at, at + step)) for at in range(0, table.n_rows, step))
        matrix = sparse.vstack([sparse.csr_array(chunk) for chunk in chunks], format="csr")
    if table.n_missing.any():
        holes = np.isnan(matrix.data)
        n_holes = _row_sums(holes.astype(np.float64), matrix.indptr)
        for row in np.flatnonzero((n_holes > 0) & (n_holes < table.n_columns))[:1]:
            start = matrix.indptr[row]
            name = table.names[matrix.indices[start + holes[start:].argmax()]]
            raise ValueError(
                f"Column {name!r} is missing in row {row}, so the total that the multinomial "
                'family takes as given is unknown. Use family="poisson", or fill it in.'
            )
        matrix = matrix.copy()
        matrix.data[holes] = 0.0
    return matrix


def _row_sums(values: Floats, pointers: Any) -> Floats:
    sums, filled = np.zeros(len(pointers) - 1), np.flatnonzero(np.diff(pointers))
    sums[filled] = np.add.reduceat(values[: pointers[-1]], pointers[filled])
    return sums
