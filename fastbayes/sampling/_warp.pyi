from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains.diagnostics import Floats

MOST_TURNED_DIMS: int
KNOT: float
TERM: np.dtype[Any]

class Warp:
    n_dims: int
    spreads: bool
    def __init__(
        self,
        centres: Floats,
        scales: Floats,
        rows: Mapping[int, tuple[float, float, NDArray[Any]]],
        turn: Floats | None = None,
    ) -> None: ...
    def __call__(self, points: ArrayLike) -> tuple[Floats, Floats]: ...
