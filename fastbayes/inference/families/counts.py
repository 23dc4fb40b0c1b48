"""The count families. Their kernels give the statistics and the marginal likelihood."""

import copy
from abc import abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import stats
from scipy.special import xlog1py, xlogy

from ...families import Bernoulli, Binomial, Categorical, Exponential, Multinomial, _records
from ...families.explicit import beta_prior, dirichlet_prior, gamma_prior, name_of
from ...priors import Flat
from ...rows.table import Table
from .._digest import histogram
from ..fingerprint import Fingerprint, fingerprint_of_counts, fingerprint_of_table
from ..scatter import summed_column
from ..space.problem import ImproperPosterior
from ..weights import Floats
from .columns import Betas, Gammas, by_column
from .forms import Dirichlet
from .observed import Conjugate, Form, Observed, in_order, plain_vector, table_of
from .stated import (
    Power,
    block_for,
    bounded_jeffreys,
    is_flat,
    is_jeffreys,
    only,
    power_factors,
    stated_width,
)

FEWEST_CONDENSED = 4096
ARCSINE = stats.beta(0.5, 0.5)


class Counted(Observed):
    """Where the prior is not conjugate, the model carries a stand-in that the totals ignore."""

    name: str

    def __init__(self, family: Any, data: Any, prior: Any) -> None:
        self.family, self.prior = family, only(self.name, prior)
        width = stated_width(self.prior) if data is None or not np.size(data) else None
        table, weights, self.data = self._read(data, width, {})
        self.names = table.names
        self._prepare(table)
        self.stats = self._statistics(table, weights)

    def extended(self, data: Any, per_row: dict[str, Any]) -> Self:
        table, weights, fingerprint = self._read(data, len(self.names), per_row)
        both, table = copy.copy(self), in_order(table, self.names)
        both._prepare(table)
        both.stats = self.stats + both._statistics(table, weights)
        both.data = self.data + (
            fingerprint if weights is not None else fingerprint_of_table(table)
        )
        return both

    @abstractmethod
    def _prepare(self, table: Table) -> None:
        """Set ``model`` and ``shapes``, and say in ``is_conjugate`` whose prior the model has."""

    @abstractmethod
    def _form(self, stats: Floats) -> Form: ...

    model: Any
    is_conjugate: bool

    def conjugate(self) -> Conjugate | None:
        if not self.is_conjugate:
            return None
        log_evidence = _records.log_marginals(self.model.kernel(), self.stats[None])[0]
        return Conjugate(self._form(self.stats), self._form(0 * self.stats), log_evidence)

    @property
    def _totals(self) -> Any:
        return self.model.totals(self.stats).values()

    def _statistics(self, table: Table, weights: Floats | None) -> Floats:
        return _records.statistics(self.model.kernel(), self.model.rows(table), weights=weights)[0]

    def _read(
        self, data: Any, width: int | None, per_row: dict[str, Any]
    ) -> tuple[Table, Floats | None, Fingerprint]:
        """A long column becomes a few weighted rows with the same statistics."""
        values, is_row = (
            plain_vector(data),
            isinstance(self.family, Multinomial) or (width or 1) > 1,
        )
        alike = not per_row and np.ndim(getattr(self.family, "trials", 0)) == 0
        if values is not None and len(values) >= FEWEST_CONDENSED and alike and not is_row:
            short = (_mean_row if isinstance(self.family, Exponential) else _distinct_rows)(values)
            if short is not None:
                return Table.from_columns([short[0]]), *short[1:]
        table = table_of(data, width, per_row, is_row)
        return table, None, fingerprint_of_table(table)


def _distinct_rows(values: Any) -> tuple[Floats, Floats, Fingerprint] | None:
    values = values.view(np.uint8) if values.dtype == bool else values
    middle = float(np.median(values[:: len(values) // 64]))
    if values.dtype not in ("f8", "f4", "i8", "i4", "i2", "i1", "u1") or not abs(middle) < 2**40:
        return None
    first = int(middle) - 1024
    counts = histogram(np.require(values, None, ["C", "A"]), first) if len(values) < 2**32 else None
    if counts is None:
        return None
    found = np.flatnonzero(counts)
    distinct = (first + found).astype(float)
    return distinct, counts[found].astype(float), fingerprint_of_counts(distinct, counts[found])


def _mean_row(values: Any) -> tuple[Floats, Floats, Fingerprint] | None:
    sums = summed_column(values, None, 0.0)
    if not (sums["least"] >= 0 and sums["squares"] < 1e300):
        return None
    mean = sums["sum"] / len(values)
    return np.array([mean]), np.array([len(values)], float), Fingerprint((sums["digest"],))


def _fits(reader: Any, *arguments: Any) -> bool:
    try:
        reader(*arguments)
    except ValueError:
        return False
    return True


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return numerator / denominator


class Successes(Counted):
    """Bernoulli and binomial."""

    name = "p"

    def _prepare(self, table: Table) -> None:
        width, family = table.n_columns, self.family
        prior = ARCSINE if is_jeffreys(self.prior) else self.prior
        bounded_wider = isinstance(prior, Flat) and prior.proper and prior != Flat(0, 1)
        self.is_conjugate = not bounded_wider and _fits(beta_prior, prior, width)
        if isinstance(family, Binomial) and family.trials is None and not table.n_seen.any():
            family = Binomial(1)
        self.model = family.prepare(table, prior if self.is_conjugate else None)[0]
        self.shapes = {"p": (width,) * (width > 1)}
        if not isinstance(family, Bernoulli):
            self.per_row = {"trials": by_column(self.model.usual_trials.astype(int))}

    def _form(self, stats: Floats) -> Form:
        return Betas(**self.model.posterior(stats))

    def log_likelihood(self, theta: Floats) -> Floats:
        successes, failures = self._totals
        terms = xlogy(successes, theta) + xlog1py(failures, -theta)
        terms = np.where((theta >= 0) & (theta <= 1), terms, -np.inf)
        return terms.sum(axis=1) + self.model.log_base(self.stats)

    def mle(self) -> Floats:
        successes, failures = self._totals
        return _ratio(successes, successes + failures)

    def numerical_prior(self) -> Any:
        prior = ARCSINE if is_jeffreys(self.prior) else self.prior
        prior = bounded_jeffreys(prior, _bernoulli_information, 0, 1)
        return block_for("p", prior, self.shapes["p"], 0, 1)

    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        a, b = by_column(posterior.a), by_column(posterior.b)
        return stats.betabinom(per_row["trials"], a, b) if per_row else stats.bernoulli(a / (a + b))

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        return stats.binom(per_row.get("trials", 1), by_column(theta))


def _bernoulli_information(p: Floats) -> Floats:
    return np.diag(1 / (p * (1 - p)))


def _power_information(power: float, rate: Floats) -> Floats:
    return np.diag(rate ** (2 * power))


class Rates(Counted):
    """Poisson and exponential."""

    name = "rate"

    @property
    def _jeffreys_power(self) -> float:
        return -1.0 if isinstance(self.family, Exponential) else -0.5

    def _prepare(self, table: Table) -> None:
        width = table.n_columns
        self.is_conjugate = _fits(gamma_prior, self.prior, width)
        self.model = self.family.prepare(table, self.prior if self.is_conjugate else stats.expon)[0]
        self.shapes = {"rate": (width,) * (width > 1)}

    def _form(self, stats: Floats) -> Form:
        shape, rate = self.model.posterior(stats).values()
        return Gammas(shape, 1 / rate)

    def conjugate(self) -> Conjugate | None:
        if not is_jeffreys(self.prior) and not is_flat(self.prior, low=0):
            return super().conjugate()
        power = self._jeffreys_power if is_jeffreys(self.prior) else 0.0
        events, exposure = self._totals
        if (exposure <= 0).any():
            raise ImproperPosterior(
                "The posterior is improper: under this prior the rate needs some data that are "
                "not all 0. Give it a proper prior."
            )
        posterior = Gammas(events + power + 1, 1 / exposure)
        rate = (events + power + 1) / exposure
        log_evidence = self.by_identity(posterior, rate, power * np.log(rate).sum())
        factors = power_factors("rate", self.shapes["rate"], power)
        return Conjugate(posterior, None, log_evidence, factors)

    def log_likelihood(self, theta: Floats) -> Floats:
        events, exposure = self._totals
        terms = np.where(theta >= 0, xlogy(events, theta) - exposure * theta, -np.inf)
        return terms.sum(axis=1) + self.model.log_base(self.stats)

    def mle(self) -> Floats:
        return _ratio(*self._totals)

    def numerical_prior(self) -> Any:
        if is_jeffreys(self.prior):
            return Power("rate", self.shapes["rate"], self._jeffreys_power)
        information = partial(_power_information, self._jeffreys_power)
        prior = bounded_jeffreys(self.prior, information, 0, np.inf)
        return block_for("rate", prior, self.shapes["rate"], low=0)

    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        shape, scale = by_column(posterior.a), by_column(posterior.scale)
        if isinstance(self.family, Exponential):
            return stats.lomax(shape, scale=1 / scale)
        return stats.nbinom(shape, 1 / (1 + scale))

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        rate = by_column(theta)
        is_time = isinstance(self.family, Exponential)
        return stats.expon(scale=1 / rate) if is_time else stats.poisson(rate)


class Shares(Counted):
    """Categorical and multinomial."""

    name = "p"
    has_joint_rows = True

    def _read(
        self, data: Any, width: int | None, per_row: dict[str, Any]
    ) -> tuple[Table, Floats | None, Fingerprint]:
        return super()._read(data, width if isinstance(self.family, Multinomial) else 1, per_row)

    def _prepare(self, table: Table) -> None:
        categorical, prior = not isinstance(self.family, Multinomial), self.prior
        if categorical and table.n_columns > 1:
            raise ValueError(
                f"data has {table.n_columns} columns, and a categorical posterior is for one. For "
                'counts of each category, use "multinomial".'
            )
        if is_jeffreys(prior) or is_flat(prior, 0, 1):
            size = len(self.family.prepare(table, None)[0].shares)
            prior = stats.dirichlet(np.full(size, 0.5 if is_jeffreys(prior) else 1.0))
        elif not _fits(dirichlet_prior, prior):
            raise ValueError(
                f'The prior for "p" must be stats.dirichlet, Jeffreys() or Flat(); got '
                f"{name_of(prior)}."
            )
        self.model, self.is_conjugate, self.prior = (
            self.family.prepare(table, prior)[0],
            True,
            prior,
        )
        self.shapes = {"p": self.model.shares.shape}
        if len(self.model.shares) < 2:
            raise ValueError("data has one category. List them all in Categorical(categories).")
        if categorical:
            self.categories = self.model.levels[0]
            self.family = Categorical(self.categories.tolist())
        else:
            self.per_row = {"trials": int(self.model.usual_trials)}

    def _form(self, stats: Floats) -> Form:
        return Dirichlet(self.model.posterior(stats)["alpha"])

    def log_likelihood(self, theta: Floats) -> Floats:
        return xlogy(*self._totals, theta).sum(axis=1) + self.model.log_base(self.stats)

    def mle(self) -> Floats:
        (counts,) = self._totals
        return _ratio(counts, counts.sum())

    def numerical_prior(self) -> Any:
        return {"p": self.prior}

    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        if per_row:
            return stats.dirichlet_multinomial(posterior.alpha, per_row["trials"])
        return self.observation(posterior.alpha / posterior.alpha.sum())

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        """Categories that are not integers are numbered from 0."""
        if per_row:
            return stats.multinomial(per_row["trials"], theta)
        levels = np.array(self.categories.tolist())
        numbers = levels if levels.dtype.kind == "i" else np.arange(len(theta))
        return stats.rv_discrete(values=(numbers, theta))
