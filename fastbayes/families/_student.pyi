from numpy.typing import ArrayLike

from ._wishart import WishartKernel

class StudentKernel(WishartKernel):
    def __init__(
        self,
        tail_dof: float,
        resolution: ArrayLike,
        scale: ArrayLike | None = None,
        kappa: float = 1.0,
        dof: float = 0.0,
    ) -> None: ...
