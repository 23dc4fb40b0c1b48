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
        transitions: Floats,
        emissions: Floats,
        predictive: bool = False,
        window: int = ...,
    ) -> None: ...
    def filter(self) -> tuple[float, Floats]: ...
    def add_smoothed(self, columns: NDArray[np.int32], out: Floats) -> None: ...
    def best_path(self) -> NDArray[np.int32]: ...

def simulate_path(transitions: Floats, n_steps: int, key: int) -> NDArray[np.int32]: ...
