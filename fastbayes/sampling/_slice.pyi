from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ._walkers import Move, Walkers

class SliceSweep(Move):
    widths: Floats
    def __init__(
        self,
        walkers: Walkers,
        widths: ArrayLike,
        centres: Floats | None = None,
        reaches: Floats | None = None,
    ) -> None: ...
