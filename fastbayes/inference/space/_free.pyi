from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ...sampling._bounds import Unconstrained
from ...sampling._density import Density
from ..weights import Floats

class FreeDensity(Unconstrained):
    def __init__(self, axes: NDArray[Any], density: Density | None = None) -> None: ...
    def bounded(self, free: ArrayLike) -> tuple[Floats, Floats]: ...

class Batched(Density):
    def __init__(self, function: Callable[[Floats, bool], Floats], n_dims: int) -> None: ...
