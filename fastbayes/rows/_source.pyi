from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Rows:
    count: int
    source_count: int
    width: int
    def __init__(
        self,
        columns: Sequence[NDArray[Any]],
        centres: ArrayLike = 0.0,
        scales: ArrayLike = 1.0,
        owner: object = None,
        gappy: ArrayLike = True,
    ) -> None: ...
    def take(self, positions: ArrayLike) -> Rows: ...
    def survey(self) -> NDArray[np.float64]: ...
    def holes_per_row(self) -> NDArray[np.int32] | None: ...
    def log_jacobians(self) -> NDArray[np.float64] | float: ...
    def part(self, first: int, stop: int) -> Rows: ...
    @staticmethod
    def side_by_side(parts: Sequence[Rows]) -> Rows: ...
