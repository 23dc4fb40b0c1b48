from numpy.typing import ArrayLike

from ._counts import CountKernel

class GammaKernel(CountKernel):
    def __init__(
        self, rates: ArrayLike, strength: ArrayLike, learned: bool, settings: ArrayLike = 0.0
    ) -> None: ...

class PoissonKernel(GammaKernel): ...
class ExponentialKernel(GammaKernel): ...
