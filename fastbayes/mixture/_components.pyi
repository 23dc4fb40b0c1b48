import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

class Components:
    span: int
    def counts(self) -> Floats: ...
    def arrays(self) -> tuple[Floats, Floats, Floats, NDArray[np.int32]]: ...
    def load(
        self, stats: Floats, parameters: Floats, log_weights: Floats, sticks: NDArray[np.int32]
    ) -> None: ...
