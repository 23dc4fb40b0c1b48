from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows._source import Rows
from ._labelling import Labelling
from ._screen import Screen

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]

class RemoteLabelling(Labelling):
    def __init__(
        self, local: Labelling, n_rows: int, exchange: Callable[[Any, int], list[Floats]]
    ) -> None: ...

class Shard:
    screen: Screen | None
    def __init__(self, kernel: Kernel, rows: Rows, screen: bool | None) -> None: ...
    def reset(self, largest: int, positions: Integers, slots: Integers) -> None: ...
    def sweep(self, message: Any, key: int, number: int) -> Floats: ...
    def members(self, wanted: NDArray[np.uint8], count: int) -> tuple[Integers, Integers]: ...
