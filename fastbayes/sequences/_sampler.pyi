import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..families._kernel import Kernel
from ..rows.table import Floats
from ._markov import Sequences
from ._transitions import Transitions

WINDOW: int
TRACED: tuple[str, ...]

class Sampler:
    kernel: Kernel
    data: Sequences
    transitions: Transitions
    stats: Floats
    parameters: Floats
    path: NDArray[np.uint8]
    fits: NDArray[np.float32]
    has_path: bool
    def __init__(
        self, kernel: Kernel, data: Sequences, transitions: Transitions, key: int, window: int = ...
    ) -> None: ...
    def propose(self) -> None: ...
    def run(
        self, n_sweeps: int, control: Control, fewest_steps: float = 1, may_hurry: bool = False
    ) -> Floats: ...
    def snapshot_type(self, n_anchors: int) -> np.dtype[np.void]: ...
    def snapshot(self, anchors: NDArray[np.int64]) -> bytearray: ...
