from numpy.typing import ArrayLike

from ..chains._control import Control
from ..rows.table import Floats
from ._allocation import Allocation
from ._loadings import Loadings
from .prior import FeaturePrior

ROWS: int
RECODE: int
JUMP_BY_PRIOR: int
JUMP_BY_DATA: int
HYPERPARAMETERS: int
EVERYTHING: int
TRACED: tuple[str, ...]

class Sampler:
    allocation: Allocation
    loadings: Loadings
    alpha: float
    table: ArrayLike
    def __init__(
        self,
        table: Floats,
        resolution: Floats,
        missing: ArrayLike,
        prior: FeaturePrior,
        key: int,
        log_rare: float = ...,
    ) -> None: ...
    def run(
        self, n_sweeps: int, control: Control, fewest_rows: float = 1, moves: int = ...
    ) -> Floats: ...
    def settle(self, n_sweeps: int, control: Control, goal: float = ...) -> float: ...
    def snapshot(self, fewest_rows: float) -> Floats: ...
    def split(self, parent: int) -> bool: ...
    def estimate(self) -> tuple[Floats, Floats]: ...
    def restore(self, saved: Allocation, alpha: float, ratio: float) -> None: ...
    def sweep_cost(self) -> float: ...
