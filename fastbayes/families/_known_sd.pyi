import numpy as np
from numpy.typing import NDArray

from ._axes import AxesKernel

class KnownSdKernel(AxesKernel):
    def __init__(self, prior_variance: NDArray[np.float64], per_row: bool) -> None: ...
