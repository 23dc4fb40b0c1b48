import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..inference.weights import Floats
from ._scores import Scores

class Subset:
    def __init__(self, root: Floats, gram: Floats | None, scores: Scores, key: int) -> None: ...
    def run(
        self, n_sweeps: int, control: Control, scans: bool = True, exchanges: bool = True
    ) -> tuple[NDArray[np.uint8], Floats, Floats, Floats]: ...
    def move_to(self, wanted: NDArray[np.uint8]) -> float: ...
