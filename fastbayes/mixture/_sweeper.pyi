from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains._control import Control
from ..core._team import Team
from ..families._kernel import Kernel
from ..rows._source import Rows
from ._atoms import Atoms
from ._components import Components
from ._labelling import Labelling
from ._screen import Screen
from ._weights import WeightPrior

Floats = NDArray[np.float64]

TRACE: np.dtype[Any]

class Sweeper:
    kernel: Kernel
    components: Components
    prior: WeightPrior
    data: Labelling
    atoms: Atoms
    screen: Screen | None
    collapsed: bool
    blocked_between: int
    n_moves: int
    moves_labels: bool
    attempts: float
    n_sweeps: int
    best_log_joint: float
    best_labels: NDArray[np.int32]
    def __init__(
        self,
        kernel: Kernel,
        rows: Rows,
        prior: WeightPrior,
        key: int,
        team: Team | None = None,
        control: Control | None = None,
    ) -> None: ...
    def use_prior(self, prior: WeightPrior) -> None: ...
    def use_data(self, data: Labelling) -> None: ...
    def use_screen(self, forced: bool) -> Screen: ...
    def set_labels(self, labels: ArrayLike) -> None: ...
    def reassign(self, rows: Rows | None = None) -> None: ...
    def settle(self, restart: bool = False) -> None: ...
    def recount(self) -> None: ...
    def log_joint(self) -> float: ...
    def next_key(self) -> int: ...
    def run(self, n_sweeps: int, work_per_sweep: float = 0.0) -> None: ...
    def watch(self, n_sweeps: int) -> Floats: ...
    def trace(self, n_sweeps: int, probes: Rows) -> Floats: ...
    def snapshot(self) -> tuple[Floats, Floats, Floats, Floats, Floats]: ...
    def lines(self) -> NDArray[np.int16]: ...
    def state(self) -> dict[str, Any]: ...
    def restore(self, state: dict[str, Any]) -> None: ...
