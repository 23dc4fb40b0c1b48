"""Joint priors for a Gaussian's location and spread."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fields import ComparedByValue, numbers, positive, positive_definite

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(ComparedByValue):
    """variance ~ InvGamma(shape, scale) and coefficients ~ N(mean, variance * inv(precision)).

    The conjugate prior of linear regression, and of one Gaussian's mean and variance.

    Parameters
    ----------
    mean : float or array of shape (d,)
        In a regression with an intercept, the intercept comes first.
    precision : float, array of shape (d,) or (d, d)
        A number or a vector stands for a diagonal matrix.
    shape, scale : float
        As in ``scipy.stats.invgamma(shape, scale=scale)``.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.priors.NormalInverseGamma([3000, 185], [0.06, 6], 3, 180_000).shape
    3.0
    """

    mean: Any
    precision: Any
    shape: float
    scale: float

    def __post_init__(self) -> None:
        self._store(
            mean=numbers("mean", self.mean, 1),
            precision=positive_definite("precision", self.precision),
            shape=positive("shape", self.shape),
            scale=positive("scale", self.scale),
        )
        _stated_size(self.mean, "precision", self.precision)

    def expanded(self, size: int) -> tuple[Array, Array]:
        """Return the mean as a vector and the precision as a matrix, for ``size`` coefficients."""
        return _expanded(self.mean, "precision", self.precision, size)


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(ComparedByValue):
    """covariance ~ InvWishart(dof, scale) and the mean ~ N(mean, covariance / kappa).

    Parameters
    ----------
    mean : float or array of shape (d,)
    kappa : float
        How many rows the prior mean is worth.
    dof : float
        Degrees of freedom, above d - 1.
    scale : float, array of shape (d,) or (d, d)
        As in ``scipy.stats.invwishart``. A number or a vector stands for a diagonal matrix.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.priors.NormalInverseWishart(0, kappa=0.1, dof=4, scale=2).expanded(2)[1]
    array([[2., 0.],
           [0., 2.]])
    """

    mean: Any
    kappa: float
    dof: float
    scale: Any

    def __post_init__(self) -> None:
        self._store(
            mean=numbers("mean", self.mean, 1),
            kappa=positive("kappa", self.kappa),
            dof=positive("dof", self.dof),
            scale=positive_definite("scale", self.scale),
        )
        self._check_dof(_stated_size(self.mean, "scale", self.scale) or 1)

    def expanded(self, size: int) -> tuple[Array, Array]:
        """Return the mean as a vector and the scale as a matrix, for ``size`` columns."""
        arrays = _expanded(self.mean, "scale", self.scale, size)
        self._check_dof(size)
        return arrays

    def _check_dof(self, size: int) -> None:
        if self.dof <= size - 1:
            raise ValueError(f"dof must be above {size - 1} for {size} columns; got {self.dof:g}.")


def _stated_size(mean: Any, name: str, matrix: Any) -> int | None:
    sizes = {len(value) for value in (mean, matrix) if np.ndim(value)}
    if len(sizes) > 1:
        raise ValueError(f"mean has {len(mean)} entries, but {name} is for {len(matrix)}.")
    return sizes.pop() if sizes else None


def _expanded(mean: Any, name: str, matrix: Any, size: int) -> tuple[Array, Array]:
    stated = _stated_size(mean, name, matrix)
    if stated not in (None, size):
        raise ValueError(f"prior is for {stated} dimensions, but the model has {size}.")
    full = np.array(matrix) if np.ndim(matrix) == 2 else np.diag(np.full(size, matrix))
    return np.full(size, mean), full
