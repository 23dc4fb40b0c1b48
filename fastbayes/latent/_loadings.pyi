from ..rows.table import Floats

class Loadings:
    ratio: float
    def values(self) -> tuple[Floats, Floats]: ...
