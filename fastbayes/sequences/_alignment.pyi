import numpy as np
from numpy.typing import NDArray

def overlaps(
    labels: NDArray[np.uint8], names: NDArray[np.int32], n_names: int, n_states: int
) -> NDArray[np.int32]: ...
def visits(
    labels: NDArray[np.uint8], columns: NDArray[np.int32], n_columns: int
) -> NDArray[np.int32]: ...
