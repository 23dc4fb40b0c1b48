"""The univariate conjugate distributions, with array parameters named as in ``scipy.stats``.

Freezing a SciPy distribution, or passing through its checks, takes longer than a whole posterior
does. So these call ``scipy.special`` directly, and only ``distribution`` is SciPy's.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy import special, stats

from ..beliefs import Marginal
from ..row_mixtures import student_log_density, student_quantile
from ..weights import Floats
from .observed import Form


def by_column(values: Floats) -> Any:
    """One column has scalar parameters."""
    return values[..., 0][()] if values.shape[-1] == 1 else values


class Columns(Form):
    """An independent distribution for each column. A subclass is a dataclass of vectors."""

    name: ClassVar[str]
    __match_args__: ClassVar[tuple[str, ...]]

    @cached_property
    def distribution(self) -> Any:
        parameters = {key: by_column(getattr(self, key)) for key in self.__match_args__}
        return getattr(stats, self.name)(**parameters)

    def marginal(self, entry: int) -> Marginal:
        own = type(self)(*(getattr(self, key)[entry] for key in self.__match_args__))
        return Marginal(own.quantiles, partial(_density, own))

    def log_density(self, theta: Floats) -> Floats:
        return self.log_densities(theta).sum(axis=1)

    @abstractmethod
    def log_densities(self, x: Floats) -> Floats: ...

    @abstractmethod
    def quantiles(self, shares: Floats) -> Floats: ...


def _density(column: Columns, x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.exp(column.log_densities(x))


@dataclass(frozen=True)
class Betas(Columns):
    name = "beta"
    a: Floats
    b: Floats

    def moments(self) -> tuple[Floats, Floats]:
        total = self.a + self.b
        return self.a / total, np.sqrt(self.a / total * (self.b / total) / (total + 1))

    def mode(self) -> Floats:
        return dirichlet_mode(np.array([self.a, self.b]).T)[:, 0]

    def log_densities(self, x: Floats) -> Floats:
        logs = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return np.where((x >= 0) & (x <= 1), logs - special.betaln(self.a, self.b), -np.inf)

    def quantiles(self, shares: Floats) -> Floats:
        return special.betaincinv(self.a, self.b, shares)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.beta(by_column(self.a), by_column(self.b), (count, len(self.a)))


def dirichlet_mode(alpha: Floats) -> Floats:
    """With no weight above 1 the density is highest at a corner, or else it is flat."""
    weights = np.maximum(alpha - 1, 0)
    for row in np.flatnonzero(~weights.any(axis=1)):
        weights[row, alpha[row].argmax() if alpha[row].max() < 1 else alpha[row] == 1] = 1
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Gammas(Columns):
    name = "gamma"
    a: Floats
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        return self.a * self.scale, np.sqrt(self.a) * self.scale

    def mode(self) -> Floats:
        return np.maximum(self.a - 1, 0) * self.scale

    def log_densities(self, x: Floats) -> Floats:
        z = x / self.scale
        logs = special.xlogy(self.a - 1, z) - z - special.gammaln(self.a) - np.log(self.scale)
        return np.where(x >= 0, logs, -np.inf)

    def quantiles(self, shares: Floats) -> Floats:
        return special.gammaincinv(self.a, shares) * self.scale

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_gamma(by_column(self.a), (count, len(self.a))) * self.scale


@dataclass(frozen=True)
class InverseGammas(Columns):
    name = "invgamma"
    a: Floats
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore"):
            mean = self.scale / np.maximum(self.a - 1, 0)
            return mean, mean / np.sqrt(np.maximum(self.a - 2, 0))

    def mode(self) -> Floats:
        return self.scale / (self.a + 1)

    def log_densities(self, x: Floats) -> Floats:
        z = self.scale / x
        logs = special.xlogy(self.a + 1, z) - z - special.gammaln(self.a) - np.log(self.scale)
        return np.where((x > 0) & (z < np.inf), logs, -np.inf)

    def quantiles(self, shares: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale / special.gammainccinv(self.a, shares)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale / rng.standard_gamma(by_column(self.a), (count, len(self.a)))


@dataclass(frozen=True)
class Normals(Columns):
    name = "norm"
    loc: Floats
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        return self.loc, self.scale

    def mode(self) -> Floats:
        return self.loc

    def log_densities(self, x: Floats) -> Floats:
        z = (x - self.loc) / self.scale
        return -0.5 * z * z - np.log(self.scale * math.sqrt(2 * math.pi))

    def quantiles(self, shares: Floats) -> Floats:
        return self.loc + self.scale * special.ndtri(shares)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.loc + self.scale * rng.standard_normal((count, len(self.loc)))


@dataclass(frozen=True)
class Students(Columns):
    name = "t"
    df: Floats
    loc: Floats
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore"):
            stretch = np.sqrt(self.df / np.maximum(self.df - 2, 0))
        return np.where(self.df > 1, self.loc, np.nan), self.scale * stretch

    def mode(self) -> Floats:
        return self.loc

    def log_densities(self, x: Floats) -> Floats:
        return student_log_density(self.df, (x - self.loc) / self.scale) - np.log(self.scale)

    def quantiles(self, shares: Floats) -> Floats:
        return self.loc + self.scale * student_quantile(self.df, shares)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.loc + self.scale * rng.standard_t(self.df, (count, len(self.loc)))
