import numpy as np
from numpy.typing import NDArray

from ..inference.weights import Floats
from ._scores import Scores

class Enumeration:
    def __init__(
        self, factor: Floats, floors: Floats, scores: Scores, n_draws: int, key: int
    ) -> None: ...
    def run(self) -> tuple[float, Floats, Floats, int, NDArray[np.int64]]: ...
