import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..rows._source import Rows

MOST_STATES: int

class Sequences:
    rows: Rows
    bounds: NDArray[np.int64]
    def __init__(self, rows: Rows, bounds: ArrayLike) -> None: ...

class Markov: ...
