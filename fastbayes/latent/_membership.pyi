from ..chains._control import Control
from ..rows._source import Rows
from ..rows.table import Floats

def memberships(
    rows: Rows,
    loadings: Floats,
    noise_sd: Floats,
    shares: Floats,
    control: Control,
    most_sweeps: int = ...,
) -> Floats: ...
