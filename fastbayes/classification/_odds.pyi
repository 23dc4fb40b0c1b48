import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows._source import Rows
from ..rows.table import Floats

class Part: ...

class Scored(Part):
    def __init__(self, scores: Floats) -> None: ...

class ClassDensities(Part):
    def __init__(self, kernel: Kernel, rows: Rows, predictives: Floats) -> None: ...

def likeliest(parts: list[Part], n_rows: int, log_prior: Floats) -> NDArray[np.int32]: ...
def probabilities(parts: list[Part], n_rows: int, log_prior: Floats, logs: bool) -> Floats: ...
