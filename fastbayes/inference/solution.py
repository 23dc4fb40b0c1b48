"""What a numerical route returns."""

from dataclasses import dataclass

from ..chains.draws import Draws
from .beliefs import Belief
from .estimate import Estimate
from .weights import Floats


@dataclass(frozen=True)
class Solution:
    """``starts`` are free points near every mode, and ``frame`` spans the width of the first."""

    method: str
    belief: Belief
    evidence: Estimate
    starts: Floats
    frame: Floats
    draws: Draws | None = None
