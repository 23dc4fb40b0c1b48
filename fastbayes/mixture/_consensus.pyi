import numpy as np
from numpy.typing import ArrayLike, NDArray

class Consensus:
    partitions: NDArray[np.int32]
    labels: NDArray[np.intp]
    def __init__(self, partitions: ArrayLike, weights: NDArray[np.float64]) -> None: ...
    def suggest(self, labels: NDArray[np.intp]) -> bool: ...
