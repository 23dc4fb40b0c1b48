from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Rows:
    count: int
    source_count: int
    width: int
    def __init__(
        self, columns: Sequence[NDArray[Any]], centres: ArrayLike = 0.0, scales: ArrayLike = 1.0
    ) -> None: ...
    def take(self, positions: ArrayLike) -> Rows: ...
    def ranges(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]: ...
