"""The Poisson and exponential families."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._gamma import ExponentialKernel, PoissonKernel
from ._kernel import Kernel
from .base import HEADER, Family, Model
from .counts import LARGEST_COUNT, PADDING, CountModel, check_range
from .explicit import SIZES, check_within, gamma_prior


@dataclass(frozen=True, eq=False)
class Poisson(Family):
    """Each column is a count with mean ``rate``.

    An explicit prior is ``stats.gamma``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Poisson()
    Poisson()
    """

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        table = PoissonModel.checked(table)
        rates = _usual_rates(table.total, table.n_seen)
        return PoissonModel(*_fields(prior, rates)), None


@dataclass(frozen=True, eq=False)
class Exponential(Family):
    """Each column is a waiting time with mean 1 / ``rate``.

    An explicit prior is ``stats.gamma``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Exponential()
    Exponential()
    """

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        table = ExponentialModel.checked(table)
        for j in np.flatnonzero((table.high > 0) & (table.high < SIZES[0]))[:1]:
            check_within(f"The largest value of column {table.names[j]!r}", table.high[j], SIZES)
        rates = _usual_rates(table.n_seen, table.total)
        shortest = np.zeros(table.n_columns)
        # A zero was rounded from the first half step. Taken as exact, zeros have unbounded density.
        for j in np.flatnonzero(table.low == 0) if prior is None else ():
            column = table.columns[j]
            shortest[j] = column.min(where=column > 0, initial=1 / rates[j]) / 4
        return ExponentialModel(*_fields(prior, rates), shortest), None


def _usual_rates(events: NDArray[Any], exposure: NDArray[Any]) -> Floats:
    return (events + PADDING) / np.where(exposure > 0, exposure, 1.0)


def _fields(prior: Any, usual_rates: Floats) -> tuple[Scaling, Floats, bool, Floats]:
    d = len(usual_rates)
    shape, scale = (np.ones(d), usual_rates) if prior is None else gamma_prior(prior, d)
    return Scaling.of_all(np.zeros(d)), shape, prior is None, shape * scale


@dataclass(frozen=True)
class RateModel(CountModel):
    """``rates`` is the prior's mean, and its strength is its shape."""

    rates: Floats

    def centred(self, pooled: Floats) -> CountModel:
        return replace(self, rates=_usual_rates(*self.totals(pooled).values()))

    def totals(self, stats: Floats) -> dict[str, Floats]:
        pairs = stats[..., HEADER : HEADER + 2 * len(self.rates)]
        return {"events": pairs[..., ::2], "exposure": pairs[..., 1::2]}

    def posterior(self, stats: Floats) -> dict[str, Floats]:
        events, exposure = self.totals(stats).values()
        return {"shape": self.strength + events, "rate": self.strength / self.rates + exposure}

    def parameters(self, records: Floats) -> dict[str, Floats]:
        return {"rate": np.exp(records[..., HEADER : HEADER + 2 * len(self.rates) : 2])}


@dataclass(frozen=True)
class PoissonModel(RateModel):
    @staticmethod
    def checked(table: Table) -> Table:
        table = table.numeric()
        check_range(table, "Poisson", LARGEST_COUNT)
        return table

    def rows(self, table: Table) -> Rows:
        return super().rows(self.checked(table))

    def _kernel(self) -> Kernel:
        return PoissonKernel(self.rates, self.strength, self.learned)

    def describe(self) -> str:
        return self._phrase("Poisson", "gamma")


@dataclass(frozen=True)
class ExponentialModel(RateModel):
    shortest: Floats

    @staticmethod
    def checked(table: Table) -> Table:
        table = table.numeric()
        check_range(table, "exponential", SIZES[1], whole=False)
        return table

    def rows(self, table: Table) -> Rows:
        return super().rows(self.checked(table))

    def _kernel(self) -> Kernel:
        return ExponentialKernel(self.rates, self.strength, self.learned, self.shortest)

    def describe(self) -> str:
        return self._phrase("exponential", "gamma")
