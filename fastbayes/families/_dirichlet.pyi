from numpy.typing import ArrayLike

from ._counts import CountKernel

class DirichletKernel(CountKernel):
    def __init__(
        self, sizes: ArrayLike, shares: ArrayLike, strength: ArrayLike, learned: bool
    ) -> None: ...

class CategoricalKernel(DirichletKernel):
    def __init__(
        self,
        sizes: ArrayLike,
        shares: ArrayLike,
        strength: ArrayLike,
        learned: bool,
        unseen: ArrayLike,
    ) -> None: ...

class BinomialKernel(DirichletKernel):
    def __init__(
        self,
        shares: ArrayLike,
        strength: ArrayLike,
        learned: bool,
        trials: ArrayLike,
        per_row: bool,
    ) -> None: ...

class MultinomialKernel(DirichletKernel):
    def __init__(
        self, shares: ArrayLike, strength: ArrayLike, learned: bool, trials: float
    ) -> None: ...
