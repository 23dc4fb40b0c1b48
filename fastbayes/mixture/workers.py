"""The tasks that run where a Dask array's rows are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..families.base import Model
from ..rows._source import Rows
from ..rows.cells import table_of_cells
from ..rows.table import Floats, spread_sample
from ._mixing import Terms
from ._shard import Shard
from .measures import Snapshot

Strays = tuple[NDArray[np.int32], NDArray[np.int32]]

CHUNK = 1 << 16


class Part:
    """Consecutive rows, with each chain's labels for them. A copy of a part has no labels."""

    def __init__(self, cells: NDArray[Any]) -> None:
        self.cells = cells if cells.dtype in (np.float32, np.float64) else cells.astype(np.float64)
        self.table = table_of_cells(self.cells)
        self.shards: dict[int, tuple[int, Shard]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.cells,)

    def __sizeof__(self) -> int:
        return self.cells.nbytes


@dataclass(frozen=True)
class Sample:
    """Some rows of a part, with its own summaries of each column."""

    cells: NDArray[Any]
    low: Floats
    high: Floats
    n_missing: NDArray[np.int64]
    whole: NDArray[np.bool_]


def sample(part: Part, share: float) -> Sample:
    table = part.table
    cells = part.cells[spread_sample(table.n_rows, int(np.ceil(share * table.n_rows)))]
    return Sample(cells, table.low, table.high, table.n_missing, table.whole)


def misfits(
    part: Part, model: Model, snapshot: Snapshot, slack: Floats | None, most: int
) -> tuple[NDArray[Any], int]:
    """Return some of the rows that suit a new component best, or that break a linear relation by
    more than its slack, and how many there are."""
    terms = Terms(model.kernel(), snapshot.predictives, snapshot.log_weights)
    odd = terms.likeliest(model.rows(part.table)) == len(snapshot.counts)
    if slack is not None:
        for rows in (slice(at, at + CHUNK) for at in range(0, len(odd), CHUNK)):
            odd[rows] |= (residuals(model, part.cells[rows]) > slack).any(axis=1)
    found = np.flatnonzero(odd)
    return part.cells[found[spread_sample(len(found), most)]], len(found)


def residuals(model: Model, cells: NDArray[Any]) -> Floats:
    """How far the dropped columns are from what the kept ones give."""
    scaling = model.scaling
    modelled = (cells[:, scaling.kept] - scaling.centre) / scaling.scale
    return np.abs(cells[:, scaling.dropped] - scaling.intercepts - modelled @ scaling.slopes)


@dataclass(frozen=True)
class Sweep:
    """What one sweep sends to every part. Components of under ``few`` rows hold the strays."""

    chain: int
    number: int
    key: int
    screen: bool | None
    few: float
    message: Any


def sweep(
    part: Part, index: int, strays: Strays, model: Model, order: Sweep
) -> tuple[Floats, Strays, float]:
    """Return the part's statistics, its strays, and the share of its rows that a sweep visits."""
    counts = order.message.components[0][:, 0]
    # Taking the shard out keeps a task that Dask runs twice from sweeping the same labels twice.
    number, shard = part.shards.pop(order.chain, (-1, None))
    if shard is None or number != order.number:
        rows = model.rows(part.table)
        shard = Shard(model.kernel(rows), rows, order.screen)
        shard.reset(int(counts.argmax()), *strays)
    stats = shard.sweep(order.message, order.key, index)
    # The first sweep's counts are the sample's, so it goes by the part's own.
    small = np.resize(stats[:, 0] if order.number == 0 else counts, len(counts)) < order.few
    strays = shard.members(small.view(np.uint8), int(stats[small[: len(stats)], 0].sum()))
    part.shards[order.chain] = (order.number + 1, shard)
    return stats, strays, 1.0 if shard.screen is None else shard.screen.share


def label(part: Part, model: Model, labeller: Callable[[Rows], NDArray[np.int32]]) -> NDArray[Any]:
    part.shards.clear()
    labels = labeller(model.rows(part.table))
    return labels.astype(np.min_scalar_type(labels.max()))


def answer(cells: NDArray[Any], predictive: Any, method: Callable[..., Any]) -> NDArray[Any]:
    table = Part(cells if len(cells) else np.full((1, cells.shape[1]), np.nan)).table
    return method(predictive, predictive.model.rows(table), 1)[: len(cells)]
