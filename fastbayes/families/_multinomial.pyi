import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..rows._source import Rows
from ._dirichlet import DirichletKernel

def bags(
    starts: NDArray[np.int64], outcomes: NDArray[np.int32], counts: NDArray[np.float64]
) -> Rows: ...

class MultinomialKernel(DirichletKernel):
    def __init__(
        self, shares: ArrayLike, strength: ArrayLike, learned: bool, trials: float
    ) -> None: ...
