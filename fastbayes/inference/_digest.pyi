import numpy as np
from numpy.typing import NDArray

def add_scrambled(rows: NDArray[np.float64], totals: NDArray[np.uint64]) -> None: ...
