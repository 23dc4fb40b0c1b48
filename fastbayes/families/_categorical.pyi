from numpy.typing import ArrayLike

from ._dirichlet import DirichletKernel

class CategoricalKernel(DirichletKernel):
    def __init__(
        self,
        sizes: ArrayLike,
        shares: ArrayLike,
        strength: ArrayLike,
        learned: bool,
        unseen: ArrayLike,
    ) -> None: ...
