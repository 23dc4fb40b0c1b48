import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..rows._source import Rows

class Labelling:
    rows: Rows
    n_rows: int
    array: NDArray[np.int32]
    control: Control
