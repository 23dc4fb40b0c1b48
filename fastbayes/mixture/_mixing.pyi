import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows._source import Rows

Floats = NDArray[np.float64]

class Terms:
    def __init__(
        self, kernel: Kernel, records: Floats, log_weights: Floats, predictive: bool = True
    ) -> None: ...
    def log_density(self, rows: Rows, first: int, out: Floats) -> None: ...
    def likeliest(self, rows: Rows) -> NDArray[np.int32]: ...
    def fill(self, rows: Rows, first: int, out: Floats, key: int | None = None) -> None: ...
    def overlaps(self, rows: Rows, weights: Floats) -> tuple[NDArray[np.int32], Floats]: ...

class Classes(Terms):
    def __init__(
        self,
        kernel: Kernel,
        records: Floats,
        log_weights: Floats,
        shares: Floats,
        predictive: bool = True,
    ) -> None: ...
    def classify(
        self, rows: Rows, first: int, labels: NDArray[np.int32], out: Floats | None = None
    ) -> None: ...
