from collections.abc import Callable

from ..families._kernel import Kernel
from ..rows.table import Floats
from ._sweeper import Sweeper
from ._weights import WeightPrior

class Walker:
    def __init__(
        self, sweeper: Sweeper, plain: Kernel, weight_prior: Callable[[], WeightPrior], key: int
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    def go_to(self, n_rows: int) -> None: ...
    def sample(self, n_sweeps: int, below: int, above: int) -> Floats: ...
