"""The joint conjugate distributions, on the flat vector of parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from ..beliefs import Marginal
from ..row_mixtures import RowMixtures
from ..space.joint import by_bartlett, dirichlet_log_density, wishart_log_density
from ..weights import Floats
from .columns import Betas, Columns, InverseGammas, Normals, Students, dirichlet_mode
from .observed import Form

NORMAL_SCORES = np.linspace(-6, 6, 481)


@dataclass(frozen=True)
class Dirichlet(Form):
    alpha: Floats

    @cached_property
    def distribution(self) -> Any:
        return stats.dirichlet(self.alpha)

    @cached_property
    def _betas(self) -> Columns:
        return Betas(self.alpha, self.alpha.sum() - self.alpha)

    def moments(self) -> tuple[Floats, Floats]:
        return self._betas.moments()

    def marginal(self, entry: int) -> Marginal:
        return self._betas.marginal(entry)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(self.alpha, count)

    def log_density(self, theta: Floats) -> Floats:
        return dirichlet_log_density(theta, self.alpha)

    def mode(self) -> Floats:
        return dirichlet_mode(self.alpha[None])[0]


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
        return Normals(*self.moments()).marginal(entry)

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

    @cached_property
    def _parts(self) -> tuple[Columns, Columns]:
        spread = np.sqrt(self.scale / self.shape / self.kappa)
        means = Students(2 * self.shape + 0 * spread, self.centre, spread)
        return means, InverseGammas(self.shape, self.scale)

    @cached_property
    def distribution(self) -> Any:
        return dict(zip(("mean", "variance"), (p.distribution for p in self._parts), strict=True))

    def moments(self) -> tuple[Floats, Floats]:
        mean, std = np.concatenate([part.moments() for part in self._parts], axis=1)
        return mean, std

    def marginal(self, entry: int) -> Marginal:
        size = len(self.centre)
        return self._parts[entry >= size].marginal(entry - size * (entry >= size))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        variances = self._parts[1].sample(count, rng)
        noise = rng.standard_normal((count, len(self.centre)))
        return np.hstack([self.centre + np.sqrt(variances / self.kappa) * noise, variances])

    def log_density(self, theta: Floats) -> Floats:
        means, variances = theta[:, : len(self.centre)], theta[:, len(self.centre) :]
        spread = np.sqrt(np.where(variances > 0, variances, 1.0) / self.kappa)
        given = Normals(self.centre, spread).log_density(means)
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

    @cached_property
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
        (weights, precisions), own = self._chi_square_nodes, self.scale[row, row]
        slope, dof = self.scale[row, column] / own, np.full(len(weights), self.excess + 1)
        spread = np.sqrt(max(self.scale[column, column] / own - slope**2, 1e-20 * slope**2) / dof)
        given = Students(dof, slope * own / precisions, spread * own / precisions)
        mixture = RowMixtures(weights, dof, given.loc[None], given.scale[None])
        return Marginal(
            lambda shares: mixture.quantiles(np.ravel(shares)).reshape(np.shape(shares)),
            lambda x: np.exp(given.log_densities(np.expand_dims(x, -1))) @ weights,
        )

    @cached_property
    def _chi_square_nodes(self) -> tuple[Floats, Floats]:
        weights = np.exp(-(NORMAL_SCORES**2) / 2)
        nodes = special.chdtri(self.excess, special.ndtr(NORMAL_SCORES))
        return weights / weights.sum(), np.maximum(nodes, 1e-100)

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
