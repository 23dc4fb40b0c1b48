import numpy as np
from numpy.typing import NDArray

from ._kernel import Kernel

class CountKernel(Kernel):
    learned: bool
    def likeliest_strengths(self, stats: NDArray[np.float64]) -> NDArray[np.float64]: ...
