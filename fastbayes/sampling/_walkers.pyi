from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains._control import Control
from ..chains.diagnostics import Floats
from ._density import Density

FARTHEST: float
IMPROPER: str

class Interrupted(Exception): ...

class Walkers:
    density: Density
    n_walkers: int
    n_dims: int
    points: Floats
    log_densities: Floats
    origins: NDArray[np.int64]
    n_evaluations: int
    control: Control
    tuning: bool
    def __init__(
        self, density: Density, points: ArrayLike, log_densities: ArrayLike, keys: Sequence[int]
    ) -> None: ...
    def refresh(self) -> None: ...

class Move:
    walkers: Walkers
    n_accepted: NDArray[np.int64]
    jumps: Floats
    n_steps: int
    n_evaluations: int
    def apply(self, n_steps: int = 1) -> None: ...

class Kernel:
    walkers: Walkers
    moves: list[Move]
    n_recorded: int
    n_accepted: NDArray[np.int64]
    def __init__(
        self, moves: Iterable[Move], cycle: ArrayLike, scales: ArrayLike | None = None
    ) -> None: ...
    def follow(self, cycle: ArrayLike, keys: NDArray[np.uint64] | None = None) -> None: ...
    def run(
        self,
        points: Floats,
        log_densities: Floats,
        spacing: int = 1,
        origins: NDArray[np.int64] | None = None,
    ) -> None: ...
