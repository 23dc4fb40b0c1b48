from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._source import Rows

def survey(
    starts: NDArray[Any], columns: NDArray[Any], values: NDArray[np.float64], width: int
) -> NDArray[np.float64] | None: ...
def compress(rows: Rows) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
