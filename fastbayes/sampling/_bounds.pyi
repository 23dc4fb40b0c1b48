from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._density import Density

class Bounds:
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    n_dims: int
    def __init__(self, bounds: Any, n_dims: int) -> None: ...
    @property
    def is_free(self) -> bool: ...
    def constrain(self, free: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def unconstrain(self, points: ArrayLike) -> NDArray[np.float64]: ...

class Unconstrained(Density):
    density: Density | None
    bounds: Bounds
    def __init__(self, density: Density | None, bounds: Bounds) -> None: ...

class Inside(Density):
    def __init__(self, bounds: Bounds) -> None: ...
