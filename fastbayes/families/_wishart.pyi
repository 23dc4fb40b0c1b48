import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._elliptical import EllipticalKernel

class WishartKernel(EllipticalKernel):
    learned: bool
    def __init__(
        self,
        resolution: NDArray[np.float64],
        scale: ArrayLike | None = None,
        kappa: float = 1.0,
        dof: float = 0.0,
    ) -> None: ...
    def set_prior(self, kappa: float, dof: float, scale: ArrayLike) -> None: ...
    def get_prior(self) -> tuple[float, float, NDArray[np.float64]]: ...
