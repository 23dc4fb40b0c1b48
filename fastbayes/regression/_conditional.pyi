import numpy as np
from numpy.typing import NDArray

def summarise(
    scores: NDArray[np.float64], log_weights: NDArray[np.float64], tail: float
) -> NDArray[np.float64]: ...
