"""Draws of a hidden Markov model's parameters, and what they say about a sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..families import _records
from ..families.base import Model
from ..rows.table import Floats
from ._decoding import Decoder, simulate_path
from ._markov import Sequences

COMPARED_STEPS = 1 << 17  # over all draws
NEGLIGIBLE_ERROR = 0.005  # the root mean square of a state probability


@dataclass(frozen=True)
class ParameterDraws:
    """Each array has an entry for each draw and state. A table has a line of probabilities for
    each state, and then one for the start. ``columns`` names the summary state that each counts
    as. Without ``parameters``, steps are scored by the predictives."""

    tables: Floats
    parameters: Floats | None
    predictives: Floats
    columns: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, part: slice) -> "ParameterDraws":
        parameters = None if self.parameters is None else self.parameters[part]
        return ParameterDraws(
            self.tables[part], parameters, self.predictives[part], self.columns[part]
        )

    def best_path(self, model: Model, data: Sequences) -> NDArray[np.int32]:
        return self._decoder(model, data).best_path()

    def log_likelihood(self, model: Model, data: Sequences) -> float:
        """Return the log of the likelihood averaged over the draws, in modelled units."""
        totals = self._decoder(model, data).filter()[0]
        return float(np.logaddexp.reduce(totals) - np.log(len(totals)))

    def smoothed(self, model: Model, data: Sequences, size: int) -> Floats:
        return self._decoder(model, data).smoothed(self.columns, size)

    def following(self, model: Model, data: Sequences) -> Floats:
        """Return each draw's law of the state after the data."""
        return self._decoder(model, data).filter()[1].copy()

    def simulate(
        self, model: Model, n_steps: int, keys: Sequence[int]
    ) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """The keys choose a draw, the states and the steps."""
        draw = keys[0] % len(self)
        path = simulate_path(self.tables[draw], n_steps, keys[1])
        rows = _records.sample_rows(model.kernel(), self.predictives[draw], path, keys[2])
        return model.decode(rows), self.columns[draw][path]

    def stands_for(self, draws: "ParameterDraws", model: Model, data: Sequences) -> bool:
        """Whether this one set of parameters gives the data the draws' average probabilities,
        and explains it as well as they do."""
        if len(draws) < 2:
            return False
        size, some = self.columns.shape[1], draws[: max(COMPARED_STEPS // data.rows.count, 2)]
        own = self.smoothed(model, data, size)
        # The product of two independent errors leaves out the draws' own noise.
        even, odd = (half.smoothed(model, data, size) - own for half in (some[::2], some[1::2]))
        if np.sum(even * odd) > 2 * NEGLIGIBLE_ERROR**2 * len(own):
            return False
        worst = some[:8]._decoder(model, data).filter()[0].min()
        return bool(self.log_likelihood(model, data) >= worst)

    def _decoder(self, model: Model, data: Sequences) -> Decoder:
        emissions = self.predictives if self.parameters is None else self.parameters
        return Decoder(model.kernel(), data, self.tables, emissions, self.parameters is None)
