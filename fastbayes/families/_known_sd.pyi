import numpy as np
from numpy.typing import NDArray

from ._kernel import Kernel

class KnownSdKernel(Kernel):
    def __init__(self, prior_variance: NDArray[np.float64], per_row: bool) -> None: ...
