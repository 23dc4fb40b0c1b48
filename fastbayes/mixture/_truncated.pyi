from ._weights import WeightPrior

class TruncatedSticks(WeightPrior):
    def __init__(
        self, truncation: int, alpha: float | None = None, discount: float = 0.0
    ) -> None: ...
    @property
    def last_weight(self) -> float: ...
