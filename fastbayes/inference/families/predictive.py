"""A predictive distribution with no closed form: a family's, averaged over posterior points."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from ...core.seeding import RandomState, stream_keys
from ..beliefs import Belief
from ..space.blocks import is_discrete
from ..weights import Floats
from .observed import Observed

N_POINTS, N_JOINT_POINTS = 20_000, 500
BATCH_CELLS = 2**21


class Averaged:
    """Has the methods of a frozen SciPy distribution that a mixture can give directly.

    Independent columns are treated elementwise, as SciPy treats array parameters.
    """

    def __init__(self, observed: Observed, belief: Belief, per_row: dict[str, Any]) -> None:
        self._observed, self._belief, self._per_row = observed, belief, per_row
        theta, self._weights = belief.points(
            N_JOINT_POINTS if observed.has_joint_rows else N_POINTS
        )
        self._parts = self._given(theta)

    def logpdf(self, x: Any) -> Any:
        method = "logpmf" if is_discrete(self._parts[0]) else "logpdf"
        return self._averaged(method, x, lambda logs: logsumexp(logs, axis=-1, b=self._weights))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def cdf(self, x: Any) -> Any:
        return self._averaged("cdf", x, lambda values: values @ self._weights)

    def sf(self, x: Any) -> Any:
        return self._averaged("sf", x, lambda values: values @ self._weights)

    def mean(self) -> Any:
        return self._weights @ self._moment("mean")

    def var(self) -> Any:
        return self._weights @ (self._moment("var") + np.square(self._moment("mean") - self.mean()))

    def std(self) -> Any:
        return np.sqrt(self.var())

    def rvs(self, size: int = 1, random_state: RandomState = None) -> Any:
        rng = np.random.default_rng(stream_keys(random_state, 1))
        draws = [part.rvs(random_state=rng) for part in self._given(self._belief.sample(size, rng))]
        return (
            np.array(draws).reshape(size, -1).squeeze()
            if self._observed.has_joint_rows
            else draws[0]
        )

    def _given(self, theta: Floats) -> list[Any]:
        batches = theta if self._observed.has_joint_rows else theta[None]
        return [self._observed.observation(batch, **self._per_row) for batch in batches]

    def _moment(self, name: str) -> Floats:
        if self._observed.has_joint_rows:
            raise NotImplementedError("With coupled columns, take the moments of rvs().")
        return getattr(self._parts[0], name)()

    def _averaged(self, method: str, x: Any, over_points: Any) -> Any:
        if self._observed.has_joint_rows:
            return over_points(
                np.stack([getattr(part, method)(x) for part in self._parts], axis=-1)
            )
        columns = np.shape(self._parts[0].mean())[1:]
        shape = np.broadcast_shapes(np.shape(x), columns)
        rows = np.broadcast_to(x, shape).reshape(-1, 1, *columns)
        batches = np.array_split(
            rows, min(len(rows), rows.size * len(self._weights) // BATCH_CELLS) or 1
        )
        values = (np.moveaxis(getattr(self._parts[0], method)(batch), 1, -1) for batch in batches)
        return np.concatenate([over_points(batch) for batch in values]).reshape(shape)[()]
