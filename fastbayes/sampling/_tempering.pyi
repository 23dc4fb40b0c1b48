from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ._student import StudentMixture
from ._walkers import Move, Walkers

class Rungs:
    log_steps: Floats
    def __init__(
        self, walkers: Walkers, reference: StudentMixture, log_steps: ArrayLike
    ) -> None: ...

class Ladder(Move):
    rejections: Floats
    def __init__(
        self, walkers: Walkers, rungs: Rungs, betas: ArrayLike, factor: ArrayLike
    ) -> None: ...
