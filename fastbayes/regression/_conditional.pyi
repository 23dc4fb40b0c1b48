from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows._source import Rows
from ..rows.table import Floats

def summarise(
    kernel: Kernel,
    probes: Sequence[Rows],
    parameters: Floats,
    log_weights: Floats,
    sizes: NDArray[np.intp],
    tail: float,
    first: int,
    out: Floats,
) -> None: ...
