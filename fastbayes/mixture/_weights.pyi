class WeightPrior:
    alpha: float
    discount: float
    learns_alpha: bool
    limit: int
    log_rest: float
    def __init__(self, alpha: float | None = None, discount: float = 0.0) -> None: ...
    def set_alpha(self, alpha: float) -> None: ...

class FiniteWeights(WeightPrior):
    n_components: int
    def __init__(self, n_components: int | None, concentration: float) -> None: ...
