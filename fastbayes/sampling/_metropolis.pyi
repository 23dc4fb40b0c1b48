from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ._student import StudentMixture
from ._walkers import Move, Walkers
from ._warp import Warp

class LocalMove(Move):
    log_steps: Floats

class RandomWalk(LocalMove):
    def __init__(
        self, walkers: Walkers, factor: ArrayLike, log_step: ArrayLike = 0.0, jitter: float = 0.0
    ) -> None: ...

class CoordinateWalk(RandomWalk):
    def __init__(
        self, walkers: Walkers, scales: ArrayLike, jitter: float = 0.0, first: int | None = None
    ) -> None: ...

class Independence(Move):
    def __init__(
        self, walkers: Walkers, mixture: StudentMixture, warp: Warp | None = None
    ) -> None: ...

class CrankNicolson(LocalMove):
    def __init__(
        self,
        walkers: Walkers,
        mixture: StudentMixture,
        warp: Warp | None = None,
        log_step: ArrayLike = 0.0,
        jitter: float = 0.0,
    ) -> None: ...

class UserProposal(Move):
    def __init__(
        self,
        walkers: Walkers,
        proposal: Callable[..., Any],
        generators: Iterable[np.random.Generator],
    ) -> None: ...
