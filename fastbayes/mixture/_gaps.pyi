import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows

def parted(rows: Rows, labels: NDArray[np.int32]) -> NDArray[np.int32] | None: ...
