from numpy.typing import ArrayLike

from ._dirichlet import DirichletKernel

class BetaKernel(DirichletKernel):
    def __init__(
        self,
        shares: ArrayLike,
        strength: ArrayLike,
        learned: bool,
        settings: ArrayLike = 0.0,
        per_row: bool = False,
    ) -> None: ...

class BinomialKernel(BetaKernel): ...
