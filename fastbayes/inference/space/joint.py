"""Joint priors, each as a function of independent variables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import gammaln, multigammaln, xlogy

from ...priors import NormalInverseGamma, NormalInverseWishart
from ...priors.reading import Reading, read_distribution
from ..weights import Floats
from .blocks import Block, Independent


class Joint(Block):
    joint = True

    def _draw_from(self, *priors: Any) -> None:
        """Take the variables' distributions; an empty vector of them is left out."""
        readings = [(prior, read_distribution(prior)) for prior in priors]
        self.parts = [Independent("", prior, reading) for prior, reading in readings if reading]
        self.axes = np.concatenate([part.axes for part in self.parts])

    def quantiles(self, shares: Floats) -> Floats:
        pieces = np.split(shares, np.cumsum([len(part.axes) for part in self.parts])[:-1], axis=1)
        return np.hstack([p.quantiles(piece) for p, piece in zip(self.parts, pieces, strict=True)])


class Elliptical(Joint):
    """centre + factor @ z. For Student's t, each z is a t variate scaled by the earlier ones."""

    def __init__(self, name: str, prior: Any, centre: Floats, matrix: Floats, dof: float) -> None:
        self.prior, self.centre, self.dof = prior, centre, dof
        self.shapes = {name: centre.shape}
        try:
            self.factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(f"The prior of {name!r} has a singular covariance.") from None
        self._draw_from(stats.t(dof + np.arange(len(centre))))

    def assemble(self, values: Floats) -> Floats:
        z, squares = values.copy(), np.zeros(len(values))
        for dim in range(z.shape[1] if self.dof < np.inf else 0):
            z[:, dim] *= np.sqrt((self.dof + squares) / (self.dof + dim))
            squares += z[:, dim] ** 2
        return self.centre + z @ self.factor.T

    def log_density(self, theta: Floats) -> Floats:
        return np.reshape(self.prior.logpdf(theta), len(theta))


class Simplex(Joint):
    """A Dirichlet, by stick breaking with beta variables."""

    def __init__(self, name: str, alpha: Floats) -> None:
        self.alpha, self.shapes = alpha, {name: alpha.shape}
        self._draw_from(stats.beta(alpha[:-1], np.cumsum(alpha[::-1])[-2::-1]))

    def assemble(self, values: Floats) -> Floats:
        ones = np.ones((len(values), 1))
        return np.hstack([values, ones]) * np.cumprod(np.hstack([ones, 1 - values]), axis=1)

    def log_density(self, theta: Floats) -> Floats:
        return dirichlet_log_density(theta, self.alpha)


def dirichlet_log_density(theta: Floats, alpha: Floats) -> Floats:
    """Unlike SciPy's, it takes rows, and gives -inf off the simplex."""
    inside = (theta >= 0).all(axis=1) & (np.abs(theta.sum(axis=1) - 1) < 1e-9)
    logs = xlogy(alpha - 1, np.abs(theta)).sum(axis=1) + gammaln(alpha.sum()) - gammaln(alpha).sum()
    return np.where(inside, logs, -np.inf)


class Covariance(Joint):
    """A Wishart or inverse Wishart matrix, by Bartlett's chi-square and normal variables.

    With ``mean`` and ``kappa``, a mean ~ N(mean, matrix / kappa) comes before it.
    """

    def __init__(
        self,
        shapes: dict[str, tuple[int, ...]],
        dof: float,
        scale: Floats,
        inverse: bool = True,
        mean: Floats | None = None,
        kappa: float = 1.0,
    ) -> None:
        self.shapes, self.inverse, self.mean, self.kappa = shapes, inverse, mean, kappa
        self.size, self.factor = len(scale), np.linalg.cholesky(scale)
        self.dof = dof
        n_normals = self.size * (self.size - 1) // 2 + (0 if mean is None else self.size)
        normals = stats.norm(np.zeros(n_normals)) if n_normals else None
        self._draw_from(stats.chi2(dof - np.arange(self.size)), normals)

    def assemble(self, values: Floats) -> Floats:
        return by_bartlett(values, self.factor, self.inverse, self.mean, self.kappa)

    def log_density(self, theta: Floats) -> Floats:
        return wishart_log_density(
            theta, self.dof, self.factor, self.inverse, self.mean, self.kappa
        )


def by_bartlett(
    values: Floats, factor: NDArray[Any], inverse: bool, mean: Floats | None, kappa: float
) -> Floats:
    """Turn rows of chi-square and then normal variables into flattened means and matrices."""
    size, below = len(factor), np.tril_indices(len(factor), -1)
    triangle = np.sqrt(values[:, :size, None]) * np.eye(size)
    triangle[:, *below] = values[:, size : size + len(below[0])]
    root = factor @ (np.linalg.inv(triangle.mT) if inverse else triangle)
    matrix = (root @ root.mT).reshape(len(values), size**2)
    if mean is None:
        return matrix
    return np.hstack([mean + (root @ values[:, -size:, None])[:, :, 0] / np.sqrt(kappa), matrix])


def wishart_log_density(
    theta: Floats,
    dof: float,
    factor: NDArray[Any],
    inverse: bool,
    mean: Floats | None,
    kappa: float,
) -> Floats:
    """Each row is a flattened matrix, after its mean if there is one. Unlike SciPy's, this gives
    -inf for a matrix that is not positive definite."""
    size, log_scale = len(factor), 2 * np.log(np.diag(factor)).sum()
    matrices = theta[:, -(size**2) :]
    gaps = np.zeros((len(theta), size)) if mean is None else theta[:, :size] - mean
    columns = np.concatenate(
        [gaps[:, None], np.broadcast_to(factor.T, (len(theta), size, size))], 1
    )
    log_det, distances = log_det_and_distances(matrices, columns)
    if inverse:
        logs = dof * log_scale - (dof + size + 1) * log_det - distances[:, 1:].sum(axis=1)
    else:
        trace = matrices @ np.linalg.inv(factor @ factor.T).ravel()
        logs = (dof - size - 1) * log_det - dof * log_scale - trace
    if mean is not None:
        logs += size * np.log(kappa / (2 * np.pi)) - log_det - kappa * distances[:, 0]
    logs = logs / 2 - dof * size / 2 * np.log(2) - multigammaln(dof / 2, size)
    return np.where(log_det < np.inf, logs, -np.inf)


def log_det_and_distances(matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Return each flattened matrix's log determinant, and its vectors' squared distances.

    A matrix that is not positive definite gets a log determinant of +inf.
    """
    size = vectors.shape[2]
    matrices = matrices.reshape(-1, size, size)
    sd = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)) + 1e-300)
    values, axes = np.linalg.eigh(np.nan_to_num(matrices / sd[:, None] / sd[:, :, None]))
    valid = values[:, 0] > 0
    values[~valid] = 1.0
    white = vectors @ (axes / sd[:, :, None] / np.sqrt(values)[:, None])
    return np.where(valid, np.log(values * sd**2).sum(axis=1), np.inf), np.vecdot(white, white)


class ScaledNormal(Joint):
    """A `NormalInverseGamma`: the mean, and then the variance."""

    def __init__(self, prior: NormalInverseGamma) -> None:
        shape = np.shape(prior.mean) or np.shape(prior.precision)[:1]
        self.shapes = {"mean": shape, "variance": ()}
        self.mean, precision = prior.expanded(shape[0] if shape else 1)
        self.whitener = np.linalg.cholesky(precision)
        self.factor = np.linalg.inv(self.whitener)
        self._draw_from(stats.norm(0 * self.mean), stats.invgamma(prior.shape, scale=prior.scale))

    def assemble(self, values: Floats) -> Floats:
        variance = values[:, -1:]
        return np.hstack([self.mean + np.sqrt(variance) * values[:, :-1] @ self.factor, variance])

    def log_density(self, theta: Floats) -> Floats:
        variance = np.where(theta[:, -1:] > 0, theta[:, -1:], 1.0)
        z = (theta[:, :-1] - self.mean) @ self.whitener / np.sqrt(variance)
        log_slope = np.log(np.diag(self.whitener) / np.sqrt(variance)).sum(axis=1)
        return self.parts[0].log_density(z) + log_slope + self.parts[1].log_density(theta[:, -1:])


def normal_inverse_wishart(prior: NormalInverseWishart) -> Covariance:
    size = max((np.shape(value) or (1,))[0] for value in (prior.mean, prior.scale))
    mean, scale = prior.expanded(size)
    shapes = {"mean": (size,), "covariance": (size, size)}
    return Covariance(shapes, prior.dof, scale, True, mean, prior.kappa)


def scipy_block(name: str, prior: Any, reading: Reading) -> Block:
    """Return the block for any SciPy distribution."""
    match reading.name:
        case "multivariate_normal" if not np.triu(reading["cov"], 1).any():
            spread = np.sqrt(np.diag(reading["cov"]))
            parameters = {"loc": reading["mean"], "scale": spread}
            if spread.all():
                return Independent(name, stats.norm(**parameters), Reading("norm", parameters))
            raise ValueError(f"The prior of {name!r} has a singular covariance.")
        case "multivariate_normal":
            return Elliptical(name, prior, reading["mean"], reading["cov"], np.inf)
        case "multivariate_t":
            return Elliptical(name, prior, reading["loc"], reading["shape"], float(reading["df"]))
        case "dirichlet" if len(reading["alpha"]) > 1:
            return Simplex(name, reading["alpha"])
        case "wishart" | "invwishart":
            scale = np.atleast_2d(reading["scale"])
            inverse = reading.name == "invwishart"
            return Covariance({name: scale.shape}, float(reading["df"]), scale, inverse)
    if not hasattr(prior, "support"):
        raise TypeError(
            f"The prior of {name!r} is SciPy's {reading.name}, which has no unconstrained form "
            "here. Build that parameter in the likelihood, from ones with simpler priors."
        )
    return Independent(name, prior, reading)
