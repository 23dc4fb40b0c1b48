"""How well a proposal q covers the density p, judged by the draws' weights w = p / q.

Fresh proposals enter a place w times too rarely, and leave it w times too rarely. So where w has a
long tail, a run can miss a few percent of the mass while the rest mixes fast and passes R-hat.
"""

import numpy as np

from ..chains.diagnostics import Floats, ess_mean
from .team import Indices

TOP_SHARE = 0.01
HEAVY_LOG_WEIGHT = 2.5  # of the top share, over the median
# In many dimensions log w is about normal, and its top share begins 2.3 standard deviations out.
THIN_DEVIATIONS = 3.0
MOST_LOG_EMPHASIS = 2.0


class Coverage:
    """From log w, of shape (walker, draw) and known up to a constant."""

    def __init__(self, log_weights: Floats) -> None:
        low, median, top = np.quantile(log_weights, [0.16, 0.5, 1 - TOP_SHARE], method="lower")
        self.excess, self.top = log_weights - median, top - median
        self.is_thin = bool(self.top > max(HEAVY_LOG_WEIGHT, THIN_DEVIATIONS * (median - low)))

    @property
    def n_visits(self) -> float:
        """The separate visits that gave the heaviest draws. If few, more are yet to come."""
        return TOP_SHARE * ess_mean(self.excess >= self.top) if self.is_thin else np.inf

    def emphasised(self, most: int) -> Indices:
        """Return flat indices that are as dense as sqrt(w), within limits."""
        ends = np.cumsum(np.exp(np.clip(self.excess / 2, 0, MOST_LOG_EMPHASIS)))
        count = min(most, len(ends))
        return ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])
