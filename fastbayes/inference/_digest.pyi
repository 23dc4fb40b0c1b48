from typing import Any

import numpy as np
from numpy.typing import NDArray

def add_scrambled(rows: NDArray[np.float64], totals: NDArray[np.uint64]) -> None: ...
def column_sums(
    x: NDArray[np.float64], sd: NDArray[np.float64] | None, shift: float
) -> dict[str, Any]: ...
def histogram(x: NDArray[Any], first: int) -> NDArray[np.uint64] | None: ...
