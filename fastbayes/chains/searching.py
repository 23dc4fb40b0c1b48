"""Chains that search for their start on growing shares of the rows, and then sweep exactly."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic

import numpy as np

from ..core.seeding import stream_keys
from ._control import Control
from .diagnostics import Floats
from .draws import Draws
from .outcome import check_room
from .run import Budget, run_chains
from .settings import RunSettings
from .thinning import State, Thinned

MOST_TRACED = 6
GROWTH = 8
LATER_SWEEPS = 36
LEAST_EFFORT = 1e9  # multiply-adds


def settings_and_keys(estimator: Any) -> tuple[RunSettings, list[int]]:
    """Return an estimator's sampling keywords, checked, and a key for each chain."""
    settings = RunSettings(*(getattr(estimator, field.name) for field in fields(RunSettings)))
    n_chains = settings.n_chains or 2
    if settings.n_draws is not None and settings.max_time is None:
        check_room(n_chains, settings.n_draws, MOST_TRACED)
    return settings, stream_keys(estimator.random_state, n_chains)


def stage_sizes(n_rows: int, first: int, control: Control) -> Iterator[int]:
    """Yield the rows that each stage of a search sees. The last sees all."""
    while 2 * first <= n_rows and not control.hurried:
        yield first
        first *= GROWTH
    if not control.cancelled:
        yield n_rows


@dataclass
class Effort:
    """The work that a search may still do. Each clear gain earns it ``reward`` more."""

    left: float
    control: Control
    reward: float = 0.0

    @classmethod
    def later(cls, sweep_cost: float, control: Control) -> "Effort":
        """After the first stage, only what is too rare or too faint for fewer rows is left."""
        work = max(LATER_SWEEPS * sweep_cost, LEAST_EFFORT)
        return cls(work, control, work)

    @property
    def is_spent(self) -> bool:
        return self.left < 0 or self.control.hurried


class SearchingChain(ABC, Generic[State]):
    """``score`` is what its search reached. ``traced`` names the columns of its trace."""

    traced: tuple[str, ...]
    record: Thinned[State]

    def __init__(self, n_warmup: int | None, key: int) -> None:
        self.n_warmup, self.rng, self.score = n_warmup, np.random.default_rng(key), -np.inf

    @property
    @abstractmethod
    def sweep_cost(self) -> float:
        """Roughly the multiply-adds of one sweep, with scalar steps counted at their worth."""

    @abstractmethod
    def warm_up(self, control: Control) -> None: ...

    @abstractmethod
    def draw(self, n_draws: int, control: Control) -> None: ...


def run_searching(
    chains: Sequence[SearchingChain[Any]],
    settings: RunSettings,
    budget: Budget,
    most_work: float,
    converged: Callable[[dict[str, Floats]], bool],
    after_warm_up: Callable[[], None] | None = None,
    is_hopeless: Callable[[], bool] = lambda: False,
) -> Draws:
    """Return the traces, with the verdict on them. Those named "n_..." are counts.

    Unless ``n_draws`` is given, no round takes a chain past ``most_work`` in `sweep_cost`, and
    none follows once ``is_hopeless``.
    """

    def traces() -> dict[str, Any]:
        columns = np.moveaxis(np.array([chain.record.trace for chain in chains]), 2, 0)
        return {
            name: column.astype(np.int64) if name.startswith("n_") else column
            for name, column in zip(chains[0].traced, columns, strict=True)
        }

    def spent() -> bool:
        work = budget.growth * chains[0].record.n_draws * chains[0].sweep_cost
        return settings.n_draws is None and (work > most_work or is_hopeless())

    verdict = run_chains(
        chains, settings, budget, lambda: converged(traces()), after_warm_up, spent
    )
    return Draws.from_dict(traces(), bool(verdict))
