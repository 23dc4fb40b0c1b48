"""The models of continuous columns whose spread is unknown."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..rows.table import Floats
from ._independent import IndependentKernel, TiedIndependentKernel
from ._inverse_gamma import DiagonalKernel, SphericalKernel
from ._kernel import Kernel
from ._records import column_moments, moments
from ._student import StudentKernel
from ._tied import TiedKernel
from ._wishart import WishartKernel
from .base import Model

MOST_FUSED_COLUMNS = 1000
MOST_FULL_SCOUT_COLUMNS = 16


@dataclass(frozen=True)
class ContinuousModel(Model):
    is_continuous: ClassVar[bool] = True

    @property
    def continuous(self) -> NDArray[np.intp]:
        d = len(self.scaling.kept)
        return np.arange(d if d <= MOST_FUSED_COLUMNS else 0)

    def parameters(self, records: Floats) -> dict[str, Floats]:
        means, covariances = self._moments(records)
        return {
            "mean": self.scaling.restore(means),
            "covariance": self.scaling.restore_covariances(covariances),
        }

    def _moments(self, parameters: Floats) -> tuple[Floats, Floats]:
        return moments(self.kernel(), parameters)


@dataclass(frozen=True)
class WishartModel(ContinuousModel):
    """Without a scale matrix the prior is learned. With ``tail_dof`` the rows are Student-t."""

    resolution: Floats
    scale: Floats | None = None
    kappa: float = 1.0
    dof: float = 0.0
    tied: bool = False
    tail_dof: float | None = None

    def _kernel(self) -> Kernel:
        arguments = (self.resolution, self.scale, self.kappa, self.dof)
        if self.tail_dof is not None:
            return StudentKernel(self.tail_dof, *arguments)
        return (TiedKernel if self.tied else WishartKernel)(*arguments)

    @property
    def learns_shared(self) -> bool:
        return self.scale is None or self.tied

    def scout(self) -> Model:
        if self.tied and self.scale is None and len(self.resolution) > MOST_FULL_SCOUT_COLUMNS:
            return AxesModel(self.scaling, False, self.resolution)
        return replace(self, tied=False) if self.tied else self

    def describe(self) -> str:
        family = "Gaussian" if self.tail_dof is None else f"Student-t ({self.tail_dof:g} dof)"
        prior = "learned" if self.scale is None else "normal-inverse-Wishart"
        return f"{family}, {'tied' if self.tied else 'full'} covariance, {prior} prior"


@dataclass(frozen=True)
class IndependentModel(ContinuousModel):
    mean_covariance: Floats
    dof: float
    scale: Floats
    tied: bool

    def _kernel(self) -> Kernel:
        kind = TiedIndependentKernel if self.tied else IndependentKernel
        return kind(self.mean_covariance, self.dof, self.scale)

    @property
    def learns_shared(self) -> bool:
        return self.tied

    def scout(self) -> Model:
        return replace(self, tied=False) if self.tied else self

    def describe(self) -> str:
        return f"Gaussian, {'tied' if self.tied else 'full'} covariance, independent priors"


@dataclass(frozen=True)
class AxesModel(ContinuousModel):
    """A diagonal or spherical covariance. Without a scale the prior is learned."""

    spherical: bool
    resolution: Floats
    scale: Floats | None = None
    kappa: ArrayLike = 0.1
    dof: float = 4.0

    def _kernel(self) -> Kernel:
        kind = SphericalKernel if self.spherical else DiagonalKernel
        return kind(self.resolution, self.scale, self.kappa, self.dof)

    @property
    def learns_shared(self) -> bool:
        return self.scale is None

    def _moments(self, parameters: Floats) -> tuple[Floats, Floats]:
        means, variances = column_moments(self.kernel(), parameters, False)
        return means, variances[:, :, None] * np.eye(means.shape[1])

    def describe(self) -> str:
        prior = "learned" if self.scale is None else "normal-inverse-gamma"
        return (
            f"Gaussian, {'spherical' if self.spherical else 'diagonal'} covariance, {prior} prior"
        )
