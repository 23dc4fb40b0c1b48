from numpy.typing import ArrayLike

from ._axes import AxesKernel

class InverseGammaKernel(AxesKernel):
    learned: bool
    def __init__(
        self,
        resolution: ArrayLike,
        scale: ArrayLike | None = None,
        kappa: ArrayLike = 0.1,
        dof: float = 4.0,
    ) -> None: ...

class DiagonalKernel(InverseGammaKernel): ...
class SphericalKernel(InverseGammaKernel): ...
