"""The conjugate distributions, on the flat vector of parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from ..beliefs import Marginal, Points
from ..space.joint import by_bartlett, dirichlet_log_density, wishart_log_density
from ..weights import Floats
from .observed import Form

N_COVARIANCE_DRAWS = 200_000


def by_column(values: Floats) -> Any:
    """One column has scalar parameters."""
    return values[..., 0] if values.shape[-1] == 1 else values


@dataclass(frozen=True)
class Columns(Form):
    """One of SciPy's univariate distributions for each column, with these parameters by name."""

    name: str
    parameters: dict[str, Floats]

    @cached_property
    def distribution(self) -> Any:
        return self._kind(**{key: by_column(value)[()] for key, value in self.parameters.items()})

    @property
    def _kind(self) -> Any:
        return getattr(stats, self.name)

    def moments(self) -> tuple[Floats, Floats]:
        mean, variance = self._kind.stats(**self.parameters)
        return mean, np.sqrt(variance)

    def marginal(self, entry: int) -> Marginal:
        return self._kind(**{key: value[entry] for key, value in self.parameters.items()})

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        size = count, len(next(iter(self.parameters.values())))
        return self._kind.rvs(**self.parameters, size=size, random_state=rng)

    def log_density(self, theta: Floats) -> Floats:
        return self._kind.logpdf(theta, **self.parameters).sum(axis=1)

    def mode(self) -> Floats:
        given = self.parameters
        if self.name == "beta":
            return _dirichlet_mode(np.column_stack([given["a"], given["b"]]))[:, 0]
        return given["loc"] if self.name == "norm" else (given["a"] - 1).clip(0) * given["scale"]


@dataclass(frozen=True)
class Dirichlet(Form):
    alpha: Floats

    @cached_property
    def distribution(self) -> Any:
        return stats.dirichlet(self.alpha)

    @property
    def _betas(self) -> Columns:
        return Columns("beta", {"a": self.alpha, "b": self.alpha.sum() - self.alpha})

    def moments(self) -> tuple[Floats, Floats]:
        return self._betas.moments()

    def marginal(self, entry: int) -> Marginal:
        return self._betas.marginal(entry)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(self.alpha, count)

    def log_density(self, theta: Floats) -> Floats:
        return dirichlet_log_density(theta, self.alpha)

    def mode(self) -> Floats:
        return _dirichlet_mode(self.alpha[None])[0]


def _dirichlet_mode(alpha: Floats) -> Floats:
    """With no weight above 1 the density is highest at a corner, or else it is flat."""
    excess, top = (alpha - 1).clip(0), alpha.max(axis=1, keepdims=True)
    corner = np.where(
        top < 1, np.arange(alpha.shape[1]) == alpha.argmax(axis=1)[:, None], alpha == 1
    )
    weights = np.where(top > 1, excess, corner)
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Normal(Form):
    """A vector of means that are correlated."""

    centre: Floats
    covariance: Floats

    @cached_property
    def distribution(self) -> Any:
        factor = stats.Covariance.from_cholesky(np.linalg.cholesky(self.covariance))
        return stats.multivariate_normal(self.centre, factor)

    def moments(self) -> tuple[Floats, Floats]:
        return self.centre, np.sqrt(np.diag(self.covariance))

    def marginal(self, entry: int) -> Marginal:
        return stats.norm(self.centre[entry], np.sqrt(self.covariance[entry, entry]))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.multivariate_normal(self.centre, self.covariance, count, method="cholesky")

    def log_density(self, theta: Floats) -> Floats:
        return np.reshape(self.distribution.logpdf(theta), len(theta))

    def mode(self) -> Floats:
        return self.centre


@dataclass(frozen=True)
class MeansAndVariances(Form):
    """variance ~ InvGamma(shape, scale) and mean ~ N(centre, variance / kappa).

    There is a variance for each column, or one for all.
    """

    centre: Floats
    kappa: Floats
    shape: Floats
    scale: Floats

    @property
    def _parts(self) -> tuple[Columns, Columns]:
        spread = np.sqrt(self.scale / self.shape / self.kappa)
        means = {"df": 2 * self.shape + 0 * spread, "loc": self.centre, "scale": spread}
        return Columns("t", means), Columns("invgamma", {"a": self.shape, "scale": self.scale})

    @cached_property
    def distribution(self) -> Any:
        return dict(zip(("mean", "variance"), (p.distribution for p in self._parts), strict=True))

    def moments(self) -> tuple[Floats, Floats]:
        mean, std = np.concatenate([part.moments() for part in self._parts], axis=1)
        return mean, np.where(np.isnan(std), np.inf, std)

    def marginal(self, entry: int) -> Marginal:
        size = len(self.centre)
        return self._parts[entry >= size].marginal(entry - size * (entry >= size))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        variances = self._parts[1].sample(count, rng)
        return np.hstack([rng.normal(self.centre, np.sqrt(variances / self.kappa)), variances])

    def log_density(self, theta: Floats) -> Floats:
        means, variances = np.split(theta, [len(self.centre)], axis=1)
        spread = np.sqrt(np.where(variances > 0, variances, 1.0) / self.kappa)
        given = stats.norm.logpdf(means, self.centre, spread).sum(axis=1)
        return given + self._parts[1].log_density(variances)

    def mode(self) -> Floats:
        n_means = len(self.centre) / len(self.scale)
        return np.append(self.centre, self.scale / (self.shape + 1 + n_means / 2))


@dataclass(frozen=True)
class MeanAndCovariance(Form):
    """covariance ~ InvWishart(dof, scale) and mean ~ N(centre, covariance / kappa)."""

    centre: Floats
    kappa: float
    dof: float
    scale: Floats

    @property
    def excess(self) -> float:
        """The degrees of freedom of the mean's Student-t marginal."""
        return self.dof - len(self.centre) + 1

    @cached_property
    def distribution(self) -> Any:
        mean = student(self.centre, self.scale / (self.kappa * self.excess), self.excess)
        return {"mean": mean, "covariance": stats.invwishart(self.dof, self.scale)}

    @property
    def _diagonal(self) -> MeansAndVariances:
        each = np.ones(len(self.centre))
        shape, scale = each * self.excess / 2, np.diag(self.scale) / 2
        return MeansAndVariances(self.centre, each * self.kappa, shape, scale)

    def moments(self) -> tuple[Floats, Floats]:
        size, free, diagonal = len(self.centre), self.excess - 1, np.diag(self.scale)
        mean = self.scale / (free - 1) if free > 1 else np.where(np.eye(size), np.inf, np.nan)
        variance = (free + 1) * self.scale**2 + (free - 1) * np.outer(diagonal, diagonal)
        variance *= 1 / (free * (free - 1) ** 2 * (free - 3)) if free > 3 else np.inf
        means, stds = self._diagonal.moments()
        return np.append(means[:size], mean), np.append(stds[:size], np.sqrt(np.abs(variance)))

    def marginal(self, entry: int) -> Marginal:
        size = len(self.centre)
        row, column = sorted(divmod(entry - size, size))
        if entry < size or row == column:
            return self._diagonal.marginal(entry if entry < size else size + row)
        # One variance times the slope of the other column on it, which are independent.
        rng, own = np.random.default_rng(0), self.scale[row, row]
        slope = self.scale[row, column] / own
        spread = np.sqrt((self.scale[column, column] / own - slope**2) / (self.excess + 1))
        slopes = slope + spread * rng.standard_t(self.excess + 1, (N_COVARIANCE_DRAWS, 1))
        return Points(slopes * own / rng.chisquare(self.excess, slopes.shape)).marginal(0)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        size = len(self.centre)
        squares = rng.chisquare(self.dof - np.arange(size), (count, size))
        values = np.hstack([squares, rng.standard_normal((count, size * (size + 1) // 2))])
        return by_bartlett(values, np.linalg.cholesky(self.scale), True, self.centre, self.kappa)

    def log_density(self, theta: Floats) -> Floats:
        factor = np.linalg.cholesky(self.scale)
        return wishart_log_density(theta, self.dof, factor, True, self.centre, self.kappa)

    def mode(self) -> Floats:
        return np.append(self.centre, self.scale / (self.dof + len(self.centre) + 2))


def student(centre: Floats, shape: Floats, dof: float) -> Any:
    """SciPy takes columns on very different scales for a singular matrix, and refuses them."""
    try:
        return stats.multivariate_t(centre, shape, dof)
    except np.linalg.LinAlgError:
        raise ValueError(
            "SciPy's multivariate_t cannot hold columns on such different scales. Rescale them, "
            "or use sample()."
        ) from None
