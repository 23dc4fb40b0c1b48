from ..core._team import Team
from ._density import Density

class Shared(Density):
    density: Density
    team: Team | None
    def __init__(self, density: Density) -> None: ...
