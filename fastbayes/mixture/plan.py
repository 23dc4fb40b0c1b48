"""What a fit has decided before it samples, and the rules of thumb that size the run.

Every rule goes by counts, never by a clock, so that a seed fixes the result.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..families.base import Model
from ..rows._source import Rows
from ..rows.table import Floats
from ._weights import WeightPrior

MOST_COLLAPSED_ROWS = 5000
FEWEST_SCREENED_ROWS = MOST_COLLAPSED_ROWS + 1

# Work is counted in multiply-adds, of which a core does about 4e10 a second.
CHOICE_WORK = 16  # to weigh one row against one component
ROW_WORK = 300  # to load a row, draw its label and count it
COLLAPSED_ROW_WORK = 2000
COMPONENT_ROWS = 1000  # to draw a component costs as much as to weigh this many rows against it
MOVE_ROWS = 600  # and so for a row's move in a collapsed sweep, which refactors two components
COLLAPSED_SHARE = 1 / 3  # of the work of interleaved sweeps


@dataclass(frozen=True)
class Plan:
    """``interleaved`` puts blocked sweeps between the collapsed ones. ``originals`` numbers the
    table's rows that are fitted, unless all are. ``start`` holds labels to begin from, in place of
    a search from nothing. If ``rows`` only sample the data, ``strata`` gives each run of them: its
    length, and the rows it stands for.
    """

    model: Model
    rows: Rows
    weight_prior: Callable[[], WeightPrior]
    collapsed: bool
    screen: bool | str
    n_warmup: int | None
    interleaved: bool = False
    originals: NDArray[np.int64] | None = None
    start: NDArray[np.int32] | None = None
    strata: tuple[tuple[int, int], ...] = ()

    @property
    def n_rows(self) -> int:
        return sum(size for _, size in self.strata) or self.rows.count

    @property
    def sampler(self) -> str:
        return "interleaved" if self.interleaved else "collapsed" if self.collapsed else "blocked"

    def work(self, kernel: Kernel, n_components: int, visited: float = 1.0) -> float:
        """Of the average sweep, which costs ``visited`` times a dense one."""
        if self.interleaved:
            return sweep_work(kernel, self.n_rows, n_components, False) / (1 - COLLAPSED_SHARE)
        return sweep_work(kernel, self.n_rows * visited, n_components, self.collapsed)


def sweep_work(kernel: Kernel, n_rows: float, n_components: int, collapsed: bool) -> float:
    per_component = kernel.score_cost + CHOICE_WORK
    per_row = (n_components + 3) * per_component + ROW_WORK
    if collapsed:
        per_row = 1.5 * per_row + COLLAPSED_ROW_WORK
    return n_rows * per_row + n_components * COMPONENT_ROWS * per_component


def blocked_between(kernel: Kernel, counts: Floats, n_moves: int) -> int:
    """How many blocked sweeps go between two collapsed ones, in which ``n_moves`` rows move.

    A blocked sweep mixes about half as well at a fraction of the cost. A collapsed one opens and
    closes small components more readily, above all in many dimensions.
    """
    blocked, collapsed = (sweep_work(kernel, counts.sum(), len(counts), c) for c in (False, True))
    collapsed += n_moves * MOVE_ROWS * (kernel.score_cost + CHOICE_WORK)
    return int((collapsed / blocked - 1) * (1 / COLLAPSED_SHARE - 1))


def split_merge_attempts(counts: Floats, share: float = 1.0) -> float:
    """Attempts per sweep: about half of its time on small data, where they drive the mixing, and
    a fiftieth on large data, where few are accepted. A sweep visits `share` of the rows."""
    n_rows, weights = counts.sum(), counts / counts.sum()
    effort = share * max(0.007, min(1.5, 1000 / n_rows))
    row_share = 2 * np.sum(weights**3) + 0.04 * np.sum(weights**2) + 16 / n_rows
    return float(min(effort * (len(counts) + 10) / (25 * row_share), len(counts)))
