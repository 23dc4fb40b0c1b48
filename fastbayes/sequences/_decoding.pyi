import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows.table import Floats
from ._markov import Sequences

WINDOW: int

class Decoder:
    def __init__(
        self,
        kernel: Kernel,
        data: Sequences,
        tables: Floats,
        emissions: Floats,
        predictive: bool = False,
        window: int = ...,
    ) -> None: ...
    def filter(self) -> tuple[Floats, Floats]: ...
    def smoothed(self, columns: NDArray[np.int32], n_columns: int) -> Floats: ...
    def best_path(self) -> NDArray[np.int32]: ...

def simulate_path(transitions: Floats, n_steps: int, key: int) -> NDArray[np.int32]: ...
