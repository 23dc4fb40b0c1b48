import numpy as np
from numpy.typing import NDArray

from ._elliptical import EllipticalKernel

class IndependentKernel(EllipticalKernel):
    def __init__(
        self, mean_covariance: NDArray[np.float64], dof: float, scale: NDArray[np.float64]
    ) -> None: ...

class TiedIndependentKernel(IndependentKernel): ...
