"""The Bernoulli and binomial families."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..rows._source import Rows
from ..rows.table import Floats, Table
from ._beta import BinomialKernel
from ._kernel import Kernel
from .base import Family, Model, refuse_per_row
from .beta import BetaModel, beta_fields
from .counts import LARGEST_COUNT, check_range


@dataclass(frozen=True, eq=False)
class Binomial(Family):
    """Each column counts the successes in some trials, which succeed with probability ``p``.

    Parameters
    ----------
    trials : int, or array of shape (n_rows,) or (n_rows, n_columns), optional
        Without it, pass ``trials=`` with the rows, to ``fit`` and ``predict``. The shape
        (1, n_columns) gives each column its own number.

    Notes
    -----
    An explicit prior is ``stats.beta``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Binomial(20)
    Binomial(trials=20)
    """

    trials: Any = None

    per_row: ClassVar[str] = "trials"

    def __post_init__(self) -> None:
        if self.trials is not None:
            _checked_trials(self.trials)

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        own = None if self.trials is None else _checked_trials(self.trials)
        return _model("binomial", table, prior, own), None


@dataclass(frozen=True, eq=False)
class Bernoulli(Family):
    """Each column is 1 (or True) with probability ``p``, and otherwise 0.

    An explicit prior is ``stats.beta``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Bernoulli()
    Bernoulli()
    """

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        refuse_per_row(table)
        return _model("Bernoulli", table, prior, np.ones((1, 1))), None


@dataclass(frozen=True)
class BinomialModel(BetaModel):
    """``trials`` is the family's own, if it has one, and ``usual_trials`` is what results assume
    in each column."""

    name: str
    trials: Floats | None
    usual_trials: Floats
    per_row: bool

    def rows(self, table: Table) -> Rows:
        refuse_per_row(table, "trials" if self.per_row else None)
        table.expect_columns(len(self.shares))
        table = table.numeric()
        trials = _trials_of(table, self.trials, self.name)
        if not self.per_row:
            return Rows(table.columns)
        return Rows([*table.columns, *np.broadcast_to(trials, (table.n_rows, table.n_columns)).T])

    def _kernel(self) -> Kernel:
        return BinomialKernel(
            self.shares, self.strength, self.learned, self.usual_trials, self.per_row
        )

    def describe(self) -> str:
        return self._phrase(self.name, "beta")


def _model(name: str, table: Table, prior: Any, own: Floats | None) -> BinomialModel:
    table = table.numeric() if table.categories else table
    trials = _trials_of(table, own, name)
    per_row = "trials" in table.per_row or len(trials) > 1
    usual = np.full(table.n_columns, np.ceil(np.median(trials, axis=0)) if per_row else trials[0])
    failures = np.maximum(table.n_seen * trials.mean(axis=0) - table.total, 0)
    return BinomialModel(*beta_fields(prior, table.total, failures), name, own, usual, per_row)


def _checked_trials(trials: Any) -> Floats:
    """Return a matrix that broadcasts against the table."""
    values = np.asarray(trials)
    if values.dtype.kind not in "iuf" or values.ndim > 2 or values.size == 0:
        raise ValueError(f"trials must be a number, or one per row or cell; got {trials!r}.")
    with np.errstate(over="ignore"):
        values = values.astype(np.float64)
    if not ((values >= 0) & (values <= LARGEST_COUNT) & (values == np.rint(values))).all():
        raise ValueError(f"trials must be whole numbers between 0 and {LARGEST_COUNT:g}.")
    return values.reshape(values.shape + (1,) * (2 - values.ndim))


def _trials_of(table: Table, own: Floats | None, name: str) -> Floats:
    """Also checks the successes against them."""
    trials = _checked_trials(table.per_row["trials"]) if "trials" in table.per_row else own
    if trials is None:
        raise ValueError(
            "The binomial family needs the number of trials: write fb.families.Binomial(trials), "
            "or pass trials= with the rows."
        )
    if trials.shape[0] not in (1, table.n_rows) or trials.shape[1] not in (1, table.n_columns):
        raise ValueError(
            f"trials has shape {trials.shape} for {table.n_rows} rows of {table.n_columns} "
            "columns; pass trials= for these rows."
        )
    check_range(table, name, trials.max(axis=0))
    for j, column in enumerate(table.dense().columns if len(trials) > 1 else ()):
        for row in np.flatnonzero(column > trials[:, j % trials.shape[1]])[:1]:
            raise ValueError(
                f"Column {table.names[j]!r} has more successes than trials in row {row}."
            )
    return trials
