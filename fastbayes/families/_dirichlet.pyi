from numpy.typing import ArrayLike

from ._counts import CountKernel

class DirichletKernel(CountKernel):
    def __init__(
        self, sizes: ArrayLike, shares: ArrayLike, strength: ArrayLike, learned: bool
    ) -> None: ...
