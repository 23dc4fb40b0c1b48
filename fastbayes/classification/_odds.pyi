import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows._source import Rows

class ClassDensities:
    def __init__(self, kernel: Kernel, rows: Rows, predictives: NDArray[np.float64]) -> None: ...
    def add(self, first: int, out: NDArray[np.float64]) -> None: ...

def normalise(scores: NDArray[np.float64], logs: bool) -> None: ...
