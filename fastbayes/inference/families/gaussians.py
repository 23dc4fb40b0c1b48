"""The Gaussian and Student-t families."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import stats

from ...families.explicit import name_of
from ...priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from ...priors.reading import read_distribution
from ...rows.table import Table
from ..arguments import error_bars
from ..fingerprint import Fingerprint, fingerprint_of_table
from ..scatter import Scatter
from ..space.blocks import labels
from ..space.joint import log_det_and_distances
from ..space.problem import ImproperPosterior
from ..weights import Floats
from .columns import Normals, by_column
from .forms import MeanAndCovariance, MeansAndVariances, Normal, student
from .observed import Conjugate, Form, Observed, in_order, plain_vector, table_of
from .stated import Power, block_for, is_flat, is_jeffreys, only, power_factors, stated_width

LOG_2PI = math.log(2 * math.pi)
MOST_FULL_COLUMNS = 1000
BATCH_CELLS = 2**20


class Located(Observed):
    """Rows about a ``mean``. ``parts`` has a scatter for each column, or one for them all."""

    parts: list[Scatter]

    def __init__(self, family: Any, data: Any, prior: Any) -> None:
        self.family, self.prior = family, prior
        self.names: tuple[Any, ...] = ()
        self.parts, self.data = self._read(data, getattr(family, "sd", None))
        self.width = len(self.names)
        self.vector = (self.width,) * (self.width > 1)
        self._name_parameters()

    def extended(self, data: Any, per_row: dict[str, Any]) -> Self:
        both = copy.copy(self)
        parts, fingerprint = self._read(data, per_row.get("sd", getattr(self.family, "sd", None)))
        both.parts = [ours + theirs for ours, theirs in zip(self.parts, parts, strict=True)]
        both.data = self.data + fingerprint
        both._name_parameters()
        return both

    def _name_parameters(self) -> None:
        self.shapes = {"mean": self.vector}

    def _read(self, data: Any, sd: Any) -> tuple[list[Scatter], Fingerprint]:
        values = plain_vector(data) if len(self.names) < 2 else None
        if values is not None:
            part = _column_scatter(values, sd)
            if np.isfinite(part.rounding()).all():
                self.names = self.names or (0,)
                return [part], part.data
        table = self._table(data)
        if self._couples(table.n_columns):
            rows = _whole_rows(table)
            return [Scatter.of(rows[:, :-1], rows[:, -1], None)], fingerprint_of_table(table)
        bars = None if sd is None or not table.n_seen.any() else error_bars(sd, table.n_rows)
        parts = []
        for column, n_missing in zip(table.columns, table.n_missing, strict=True):
            seen = ~np.isnan(column) if n_missing else slice(None)
            parts.append(_column_scatter(column[seen], None if bars is None else bars[seen]))
        return parts, Fingerprint(tuple(part.data.columns[0] for part in parts))

    def _table(self, data: Any) -> Table:
        width = len(self.names) or stated_width(self.prior)
        table = table_of(data, width, {}, is_row=len(self.names) > 1).numeric()
        self.names = self.names or table.names
        return in_order(table, self.names)

    def _couples(self, width: int) -> bool:
        return False

    def _by_column(self) -> Floats:
        """Return each column's count, weight, mean and sum of squares."""
        return np.array(
            [(p.n_rows, p.weight, *p.mean, np.square(p.root).sum()) for p in self.parts]
        ).T

    def _flat_means(self) -> tuple[str, ...]:
        return tuple(f"flat({label})" for label in labels({"mean": self.vector}))


def _column_scatter(values: Any, sd: Any) -> Scatter:
    if np.ndim(sd) or sd is None:
        return Scatter.of(
            np.empty((len(values), 0)),
            values,
            None if sd is None or not len(values) else error_bars(sd, len(values)),
        )
    unit, n_rows = float(error_bars(sd, 1)[0]), len(values)
    plain = _column_scatter(values, None)
    return replace(
        plain,
        weight=n_rows / unit**2,
        root=plain.root / unit,
        sum_log_sd=n_rows * math.log(unit),
        sum_variance=n_rows * unit**2,
    )


def _whole_rows(table: Table) -> Floats:
    if table.n_columns > MOST_FULL_COLUMNS:
        raise ValueError(
            f"data has {table.n_columns:,} columns; a full covariance is limited to "
            f'{MOST_FULL_COLUMNS:,}. Use fb.families.Gaussian("diag").'
        )
    rows = table.read(slice(None))
    if table.n_missing.any():
        rows = rows[~np.isnan(rows).all(axis=1)]
        for column in np.flatnonzero(np.isnan(rows).any(axis=0)):
            raise ValueError(
                f"Column {table.names[column]!r} has missing values, and rows with holes leave a "
                'full covariance no closed form. Drop those rows, or use Gaussian("diag").'
            )
    return rows


def _too_few(needed: str) -> ImproperPosterior:
    return ImproperPosterior(
        f"The posterior is improper: this prior needs {needed}. Give a proper prior, or more data."
    )


class KnownSpread(Located):
    def _name_parameters(self) -> None:
        super()._name_parameters()
        self.prior = only("mean", self.prior)
        n_cells = sum(part.n_rows for part in self.parts)
        variance = sum(part.sum_variance for part in self.parts) / max(n_cells, 1)
        own = self.family.sd
        self.per_row = {"sd": own if np.ndim(own) == 0 else math.sqrt(variance)}

    def log_likelihood(self, theta: Floats) -> Floats:
        count, weight, mean, squares = self._by_column()
        base = -sum(part.sum_log_sd for part in self.parts) - (count * LOG_2PI + squares).sum() / 2
        return base - np.square(theta - mean) @ weight / 2

    def mle(self) -> Floats:
        count, _, mean, _ = self._by_column()
        return np.where(count > 0, mean, np.nan)

    def conjugate(self) -> Conjugate | None:
        _, weight, mean, _ = self._by_column()
        posterior: Form
        if is_jeffreys(self.prior) or is_flat(self.prior):
            if not weight.all():
                raise _too_few("a value in every column")
            posterior = Normals(mean, weight**-0.5)
            return Conjugate(
                posterior, None, self.by_identity(posterior, mean, 0), self._flat_means()
            )
        reading = read_distribution(self.prior)
        prior: Form
        if reading is None or stated_width(self.prior) not in (1, self.width):
            return None
        if reading.name == "norm" or (reading.name == "multivariate_normal" and self.width == 1):
            given = [np.ravel(value) for value in reading.parameters.values()]
            centre = np.full(self.width, given[0])
            sd = np.full(self.width, given[1] if reading.name == "norm" else np.sqrt(given[1]))
            variance = 1 / (weight + sd**-2)
            prior = Normals(centre, sd)
            moved = variance * (weight * mean + centre / sd**2)
            posterior = Normals(moved, np.sqrt(variance))
        elif reading.name == "multivariate_normal" and len(reading["mean"]) == self.width:
            prior = Normal(reading["mean"], reading["cov"])
            covariance = np.linalg.inv(np.linalg.inv(prior.covariance) + np.diag(weight))
            posterior = Normal(
                prior.centre + covariance @ (weight * (mean - prior.centre)), covariance
            )
        else:
            return None
        top = posterior.mode()
        return Conjugate(
            posterior, prior, self.by_identity(posterior, top, prior.log_density(top[None])[0])
        )

    def numerical_prior(self) -> Any:
        prior = self.prior
        if isinstance(prior, Jeffreys) and not (prior.fisher or prior.model):
            prior = Flat(*map(by_column, prior.limits()))
        return block_for("mean", prior, self.vector)

    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        if isinstance(posterior, Normal):
            noise = per_row["sd"] ** 2 * np.eye(self.width)
            return Normal(posterior.centre, posterior.covariance + noise).distribution
        centre, sd = map(by_column, posterior.moments())
        return stats.norm(centre, np.hypot(sd, per_row["sd"]))

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        return stats.norm(by_column(theta), per_row["sd"])


class UnknownSpread(Located):
    """A variance for each column or for all, or a full covariance. It may be named "sd"."""

    def _couples(self, width: int) -> bool:
        return width > 1 and getattr(self.family, "covariance", "full") in ("full", "tied")

    def _name_parameters(self) -> None:
        self.has_joint_rows = full = self._couples(self.width)
        spherical = getattr(self.family, "covariance", "") == "spherical"
        self.spread = "covariance" if full else "variance"
        prior = self.prior
        if isinstance(prior, NormalInverseWishart) and self.width == 1:
            centre, scale = prior.expanded(1)
            self.prior = NormalInverseGamma(centre[0], prior.kappa, prior.dof / 2, scale[0, 0] / 2)
        elif isinstance(prior, Mapping):
            allowed = ["covariance"] if full else ["variance", "sd"]
            if set(prior) not in [{"mean", name} for name in allowed]:
                raise ValueError(
                    f'prior must name "mean" and {" or ".join(map(repr, allowed))}; got '
                    f"{list(prior)}."
                )
            (self.spread,) = set(prior) - {"mean"}
        elif not (
            isinstance(prior, NormalInverseWishart if full else NormalInverseGamma)
            or is_jeffreys(prior)
            or is_flat(prior)
        ):
            joint = "NormalInverseWishart" if full else "NormalInverseGamma"
            raise ValueError(
                f"{name_of(prior)} cannot be the prior of both a mean and a {self.spread}. Give "
                f"fb.priors.{joint}, Jeffreys(), a dict by name, or a known sd to the family."
            )
        own = self.vector * 2 if full else () if spherical else self.vector
        self.shapes = {"mean": self.vector, self.spread: own}

    def _split(self, theta: Floats) -> tuple[Floats, Floats]:
        spread = theta[..., self.width :]
        return theta[..., : self.width], spread * np.abs(spread) if self.spread == "sd" else spread

    def log_likelihood(self, theta: Floats) -> Floats:
        means, variances = self._split(theta)
        if self.has_joint_rows:
            (part,) = self.parts
            gaps = math.sqrt(part.n_rows) * (means - part.mean)[:, None]
            rows = np.concatenate(
                [gaps, np.broadcast_to(part.root, (len(gaps), *part.root.shape))], 1
            )
            log_det, distances = log_det_and_distances(variances, rows)
            return -(part.n_rows * (log_det + self.width * LOG_2PI) + distances.sum(axis=1)) / 2
        count, _, mean, squares = self._by_column()
        terms = (
            count * (np.log(variances) + LOG_2PI)
            + (squares + count * (means - mean) ** 2) / variances
        )
        return -np.where(variances > 0, terms, np.inf).sum(axis=1) / 2

    def _pooled(self, values: Floats) -> Floats:
        """Sum over the columns that share a variance."""
        return values if self.shapes[self.spread] else values.sum(keepdims=True)

    def mle(self) -> Floats:
        with np.errstate(invalid="ignore"):
            if self.has_joint_rows:
                (part,) = self.parts
                return np.append(part.mean, part.root.T @ part.root / part.n_rows)
            count, _, mean, squares = self._by_column()
            return np.append(
                np.where(count, mean, np.nan), self._pooled(squares) / self._pooled(count)
            )

    def _power(self) -> float | None:
        """The prior is a flat mean times this power of the variance or determinant, if it is."""
        n_means = self.width if self.shapes[self.spread] == () else 1
        alone = -(self.width + 1) / 2 if self.has_joint_rows else -1.0
        if not isinstance(self.prior, Mapping):
            return (
                alone - n_means / 2
                if is_jeffreys(self.prior)
                else 0.0
                if is_flat(self.prior)
                else None
            )
        mean, spread = self.prior["mean"], self.prior[self.spread]
        if self.spread == "sd" or not (is_flat(mean) or is_jeffreys(mean)):
            return None
        return alone if is_jeffreys(spread) else 0.0 if is_flat(spread, low=0) else None

    def conjugate(self) -> Conjugate | None:
        power = self._power()
        if power is None and isinstance(self.prior, Mapping):
            return None
        prior, posterior = (self._wishart if self.has_joint_rows else self._gamma)(power)
        top = posterior.mode()
        if power is None:
            return Conjugate(
                posterior, prior, self.by_identity(posterior, top, prior.log_density(top[None])[0])
            )
        spread = top[self.width :]
        if self.has_joint_rows:
            log_size = np.linalg.slogdet(spread.reshape(self.width, -1))[1]
            factors: tuple[str, ...] = (f"det(covariance)^{power:g}",)
        else:
            log_size, factors = (
                np.log(spread).sum(),
                power_factors("variance", self.shapes["variance"], power),
            )
        log_evidence = self.by_identity(posterior, top, power * log_size)
        return Conjugate(posterior, None, log_evidence, self._flat_means() + factors)

    def _gamma(self, power: float | None) -> tuple[Form, Form]:
        count, _, mean, squares = self._by_column()
        each = self._pooled(count) * 0
        if power is None:
            centre, precision = self.prior.mean, self.prior.precision
            if np.ndim(precision) == 2 and np.count_nonzero(precision) == len(precision):
                precision = np.diag(precision)
            if not {np.shape(centre), np.shape(precision)} <= {(), (self.width,)}:
                raise ValueError(
                    f"prior's mean and precision must be numbers, or {self.width} each."
                )
            parts = np.full(self.width, centre), np.full(self.width, precision)
            prior = MeansAndVariances(*parts, each + self.prior.shape, each + self.prior.scale)
        else:  # integrating over a flat mean uses up one value
            shape = -power - 1 - self._pooled(np.ones(self.width)) / 2
            prior = MeansAndVariances(mean, 0 * count, shape, each)
        kappa, gap = prior.kappa + count, mean - prior.centre
        shape = prior.shape + self._pooled(count) / 2
        floor = self._pooled(np.array([part.rounding()[0] ** 2 for part in self.parts]))
        if power is not None and not (
            count.all() and (shape > 0).all() and (self._pooled(squares) > floor).all()
        ):
            raise _too_few("more values that differ")
        scale = prior.scale + self._pooled(squares + prior.kappa * count / kappa * gap**2) / 2
        centre = (prior.kappa * prior.centre + count * mean) / kappa
        return prior, MeansAndVariances(centre, kappa, shape, scale)

    def _wishart(self, power: float | None) -> tuple[Form, Form]:
        (part,), size = self.parts, self.width
        if power is None:
            centre, scale = self.prior.expanded(size)
            prior = MeanAndCovariance(centre, self.prior.kappa, self.prior.dof, scale)
        else:
            prior = MeanAndCovariance(part.mean, 0, -2 * power - size - 2, np.zeros((size, size)))
            full_rank = (
                len(part.root) == size and (np.abs(np.diag(part.root)) > 8 * part.rounding()).all()
            )
            if not full_rank or prior.excess + part.n_rows <= 0:
                raise _too_few("more rows, and no column that is constant or follows from others")
        kappa, gap = prior.kappa + part.n_rows, part.mean - prior.centre
        scale = prior.scale + part.root.T @ part.root
        scale += prior.kappa * part.n_rows / kappa * np.outer(gap, gap)
        centre = (prior.kappa * prior.centre + part.n_rows * part.mean) / kappa
        return prior, MeanAndCovariance(centre, kappa, prior.dof + part.n_rows, scale)

    def numerical_prior(self) -> Any:
        prior, shape, power = self.prior, self.shapes[self.spread], self._power()
        if isinstance(prior, NormalInverseWishart):
            centre, scale = prior.expanded(self.width)
            return replace(prior, mean=centre, scale=scale)
        if isinstance(prior, NormalInverseGamma) and shape == ():
            centre, precision = prior.expanded(self.width)
            return replace(prior, mean=by_column(centre), precision=by_column(np.diag(precision)))
        named = prior if isinstance(prior, Mapping) else {"mean": Flat(), self.spread: prior}
        mean, spread = named["mean"], named[self.spread]
        if is_jeffreys(spread) and not self.has_joint_rows:
            spread = Power(self.spread, shape, -1.0 if power is None else power)
        elif isinstance(spread, NormalInverseGamma) or (
            self.has_joint_rows and not read_distribution(spread)
        ):
            raise ValueError(
                f"{name_of(spread)} can be the prior of this {self.spread} only in closed form."
            )
        return {
            "mean": block_for("mean", Flat() if is_jeffreys(mean) else mean, self.vector),
            self.spread: block_for(self.spread, spread, shape, low=0),
        }

    def predictive(self, posterior: Any, **per_row: Any) -> Any:
        stretch = 1 + 1 / posterior.kappa
        if self.has_joint_rows:
            return student(
                posterior.centre, posterior.scale * stretch / posterior.excess, posterior.excess
            )
        squares = posterior.scale / posterior.shape * stretch
        if self.shapes[self.spread] != self.vector:
            return student(posterior.centre, np.diag(squares), 2 * posterior.shape[0])
        parts = 2 * posterior.shape, posterior.centre, np.sqrt(squares)
        return stats.t(*map(by_column, parts))

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        means, variances = self._split(theta)
        if self.has_joint_rows:
            return Normal(means, variances.reshape(self.width, -1)).distribution
        return stats.norm(by_column(means), by_column(np.sqrt(variances) + 0 * means))


class HeavyTailed(UnknownSpread):
    """Student's t has no sufficient statistics, so it keeps a copy of the rows."""

    rows: Floats | None = None

    def extended(self, data: Any, per_row: dict[str, Any]) -> Self:
        both = copy.copy(self)
        both.data = self.data + both._read(data, None)[1]
        return both

    def _read(self, data: Any, sd: Any) -> tuple[list[Scatter], Fingerprint]:
        table = self._table(data)
        rows = _whole_rows(table)
        self.rows = rows if self.rows is None else np.vstack([self.rows, rows])
        return [], fingerprint_of_table(table)

    def conjugate(self) -> None:
        return None

    def log_likelihood(self, theta: Floats) -> Floats:
        assert self.rows is not None
        dof, size, logs = self.family.dof, self.width, []
        constant = (
            math.lgamma((dof + size) / 2)
            - math.lgamma(dof / 2)
            - size / 2 * math.log(dof * math.pi)
        )
        for batch in np.array_split(
            theta, min(len(theta), len(theta) * self.rows.size // BATCH_CELLS + 1)
        ):
            means, scales = self._split(batch)
            log_det, distances = log_det_and_distances(scales, self.rows - means[:, None])
            tails = np.log1p(distances / dof).sum(axis=1)
            logs.append(len(self.rows) * (constant - log_det / 2) - (dof + size) / 2 * tails)
        return np.concatenate(logs)

    def observation(self, theta: Floats, **per_row: Any) -> Any:
        means, scales = self._split(theta)
        if self.has_joint_rows:
            return student(means, scales.reshape(self.width, -1), self.family.dof)
        return stats.t(self.family.dof, by_column(means), by_column(np.sqrt(scales)))
