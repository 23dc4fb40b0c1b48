import numpy as np
from numpy.typing import NDArray

def variates(
    name: str, count: int, key: int, a: float = 0.0, b: float = 0.0
) -> NDArray[np.float64]: ...
def evaluate(name: str, values: NDArray[np.float64]) -> NDArray[np.float64]: ...
