import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats

class Redundancy:
    roots: NDArray[np.int32]
    sizes: Floats
