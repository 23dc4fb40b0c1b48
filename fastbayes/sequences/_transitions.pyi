from ..rows.table import Floats

PRIOR_MEANS: dict[str, float]

class Transitions:
    n_states: int
    hierarchical: bool
    held_top: float
    concentration: float
    stickiness: float
    top_concentration: float
    weights: Floats
    counts: Floats
    table: Floats
    def __init__(
        self,
        n_states: int,
        hierarchical: bool,
        concentration: float | None = None,
        stickiness: float | None = None,
        prior_means: dict[str, float] = ...,
    ) -> None: ...
