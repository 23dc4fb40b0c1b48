from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats

class StudentMixture:
    weights: Floats
    means: Floats
    factors: Floats
    inverses: Floats
    dofs: Floats
    n_components: int
    n_dims: int
    def __init__(
        self, weights: ArrayLike, means: ArrayLike, factors: ArrayLike, dofs: ArrayLike
    ) -> None: ...
    def sample(self, n_points: int, key: int) -> Floats: ...
    def score(self, points: ArrayLike) -> tuple[Floats, Floats, Floats]: ...
