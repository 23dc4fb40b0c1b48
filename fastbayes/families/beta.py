"""What the models of successes and failures share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows.scaling import Scaling
from ..rows.table import Floats
from .base import HEADER
from .counts import PADDING, CountModel
from .explicit import beta_prior

USUAL_STRENGTH = 2.0


@dataclass(frozen=True)
class BetaModel(CountModel):
    """``shares`` has the prior mean of (p, 1 - p) for each column."""

    shares: Floats

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        return {"strength": (d,), "shares": (d, 2)}

    def centred(self, pooled: Floats) -> CountModel:
        return replace(self, shares=_padded_shares(*self.totals(pooled).values()))

    def totals(self, stats: Floats) -> dict[str, Floats]:
        counts = stats[..., HEADER : HEADER + self.shares.size]
        return {"successes": counts[..., ::2], "failures": counts[..., 1::2]}

    def posterior(self, stats: Floats) -> dict[str, Floats]:
        successes, failures = self.totals(stats).values()
        a, b = self.strength * self.shares.T
        return {"a": a + successes, "b": b + failures}

    def parameters(self, records: Floats) -> dict[str, Floats]:
        return {"p": np.exp(records[..., HEADER : HEADER + self.shares.size : 2])}


def beta_fields(
    prior: Any, successes: NDArray[Any], failures: NDArray[Any]
) -> tuple[Scaling, Floats, bool, Floats]:
    """Return a BetaModel's fields. The columns' totals place the default prior."""
    d = len(successes)
    scaling = Scaling.of_all(np.zeros(d))
    if prior is None:
        return scaling, np.full(d, USUAL_STRENGTH), True, _padded_shares(successes, failures)
    weights = beta_prior(prior, d)
    strength = weights.sum(axis=1)
    return scaling, strength, False, weights / strength[:, None]


def _padded_shares(successes: NDArray[Any], failures: NDArray[Any]) -> Floats:
    weights = np.column_stack([successes, failures]) + PADDING
    return weights / (weights[:, :1] + weights[:, 1:])
