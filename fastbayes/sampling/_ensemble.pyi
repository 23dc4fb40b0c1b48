from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ._walkers import Move, Walkers

class EnsembleMove(Move):
    def propose_first(self, size: int) -> tuple[Floats, Floats]: ...

class Stretch(EnsembleMove):
    def __init__(
        self, walkers: Walkers, a: float = 2.0, n_groups: int = 2, shuffle: bool = True
    ) -> None: ...

class Walk(EnsembleMove):
    def __init__(
        self, walkers: Walkers, count: int | None = None, n_groups: int = 2, shuffle: bool = True
    ) -> None: ...

class Differential(EnsembleMove):
    def __init__(
        self,
        walkers: Walkers,
        gamma: float | None = None,
        sigma: float = 0.0,
        n_groups: int = 2,
        shuffle: bool = True,
    ) -> None: ...

class Snooker(EnsembleMove):
    def __init__(
        self, walkers: Walkers, gamma: float = 1.7, n_groups: int = 2, shuffle: bool = True
    ) -> None: ...

class KernelDensity(EnsembleMove):
    def __init__(
        self, walkers: Walkers, bandwidths: ArrayLike, n_groups: int = 2, shuffle: bool = True
    ) -> None: ...
