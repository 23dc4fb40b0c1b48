from .scores import SubsetPrior

class Scores:
    largest: int
    def __init__(self, prior: SubsetPrior, floor: float) -> None: ...
