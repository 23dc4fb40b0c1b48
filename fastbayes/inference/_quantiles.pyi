import numpy as np
from numpy.typing import NDArray

from .weights import Floats

def lower_quantiles(
    tail: float,
    weights: Floats,
    location: Floats,
    scale: Floats,
    standard: Floats,
    tables: Floats,
    table_of: NDArray[np.intp],
) -> Floats: ...
