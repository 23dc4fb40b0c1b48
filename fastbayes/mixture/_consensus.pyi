import numpy as np
from numpy.typing import ArrayLike, NDArray

def least_variation(partitions: ArrayLike, weights: NDArray[np.float64]) -> NDArray[np.intp]: ...
