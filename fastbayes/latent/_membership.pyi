from ..chains._control import Control
from ..rows.table import Floats

def memberships(
    rows: Floats, loadings: Floats, noise_sd: Floats, shares: Floats, control: Control
) -> Floats: ...
