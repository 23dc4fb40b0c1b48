import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..rows._source import Rows

class Kernel:
    n_columns: int
    stats_size: int
    parameters_size: int
    predictive_size: int
    seat_size: int
    collapsible: bool
    bounded: bool
    has_latents: bool
    score_cost: float
    shared: NDArray[np.float64]
    def use_rows(self, rows: Rows) -> None: ...
    def load_shared(self, values: ArrayLike) -> None: ...
