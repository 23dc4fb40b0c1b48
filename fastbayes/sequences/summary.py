"""From the chains' snapshots to one set of numbered states, and the draws that predictions use."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..families import _records
from ..families.base import Model
from ..rows.table import Floats
from ._emissions import for_prediction, tempered
from ._markov import Sequences
from .alignment import Match, Reference
from .chain import Snapshots
from .posterior import ParameterDraws


@dataclass(frozen=True)
class Summary:
    """``tables`` and ``parameters`` are draws for the summary states, with NaN where a draw lacks
    the state. ``average`` has the mean table, and each state's predictive from its mean
    statistics. ``is_whole`` says that most draws have no steps outside these states."""

    tables: Floats
    parameters: dict[str, Floats]
    shares: Floats
    average: ParameterDraws
    is_whole: bool

    @classmethod
    def of(cls, model: Model, snapshots: Snapshots, match: Match, is_fixed: bool) -> "Summary":
        present, size = match.principal >= 0, match.principal.shape[1]
        records = snapshots["parameters"][present.nonzero()[0], match.principal[present]]
        parameters = {}
        for name, values in model.parameters(records).items():
            parameters[name] = np.full((*present.shape, *values.shape[1:]), np.nan)
            parameters[name][present] = values

        kernel, stats, sizes = model.kernel(), snapshots["stats"], snapshots["stats"][..., 0]
        kernel.load_shared(snapshots["shared"].mean(axis=0))
        is_core = snapshots["roots"] == np.take_along_axis(match.principal, match.columns, 1)
        owners = np.where(is_core & (sizes > 0), match.columns, -1)
        average = [
            tempered(kernel, _records.pooled(kernel, stats[owners == k]), 1 / count)
            for k, count in enumerate(present.sum(axis=0))
        ]
        predictives = _records.predictives(kernel, np.concatenate(average))[None]
        tables = _lumped(_tables(snapshots, is_fixed), sizes, match.columns, size, is_fixed)
        table, columns = np.nanmean(tables, axis=0)[None], np.arange(size, dtype=np.int32)[None]
        return cls(
            tables,
            parameters,
            np.bincount(match.columns.ravel(), sizes.ravel(), size) / sizes.sum(),
            ParameterDraws(table, None, predictives, columns),
            bool(np.mean(np.any(~is_core & (sizes > 0), axis=1)) < 0.5),
        )

    def reordered(self, order: NDArray[np.intp]) -> "Summary":
        lines, mean = np.append(order, len(order)), self.average
        return Summary(
            self.tables[:, lines[:, None], order],
            {name: draws[:, order] for name, draws in self.parameters.items()},
            self.shares[order],
            ParameterDraws(
                mean.tables[:, lines[:, None], order],
                None,
                mean.predictives[:, order],
                mean.columns,
            ),
            self.is_whole,
        )


def summarise(
    model: Model, data: Sequences, snapshots: Snapshots, reference: Reference
) -> tuple[Summary, ParameterDraws, NDArray[np.int32]]:
    """Return the best path too, whose steps in each state decide the states' numbers."""
    match = reference.match(snapshots)
    while not np.all(is_met := match.principal.max(axis=0) >= 0):
        reference = reference.select(np.flatnonzero(is_met))
        match = reference.match(snapshots)
    summary = Summary.of(model, snapshots, match, reference.is_fixed)
    path = summary.average.best_path(model, data)
    counts = np.bincount(path, minlength=reference.size)
    order = np.lexsort((-summary.shares, -counts))
    names = np.argsort(order).astype(np.int32)
    # The draws of long data hardly differ.
    kept = _spread_order(len(snapshots))[: min(max(1_000_000 // len(path), 8), 128)]
    draws = _packed(model, snapshots[kept], names[match.columns[kept]], reference.is_fixed)
    return summary.reordered(order), draws, names[path]


def _packed(
    model: Model, snapshots: Snapshots, columns: NDArray[np.int32], is_fixed: bool
) -> ParameterDraws:
    """Leave out the states that the HDP left empty. A draw with fewer states than another is
    filled up with copies of its largest, which nothing leads to."""
    sizes, draws = snapshots["stats"][..., 0], np.arange(len(snapshots))[:, None]
    is_kept = (sizes > 0) | is_fixed
    states = np.argsort(-sizes, axis=1)[:, : is_kept.sum(axis=1).max()]
    sources = np.where(is_kept[draws, states], states, states[:, :1])
    lines = np.column_stack([sources, np.full(len(sources), -1)])
    tables = _tables(snapshots, is_fixed)[draws[..., None], lines[..., None], states[:, None]]
    records = (snapshots[field][draws, sources] for field in ("stats", "parameters"))
    parameters, predictives = for_prediction(model.kernel(), snapshots["shared"], *records)
    return ParameterDraws(tables, parameters, predictives, columns[draws, sources])


def _tables(snapshots: Snapshots, is_fixed: bool) -> Floats:
    """The HDP's transitions, given that they lead to an occupied state."""
    if is_fixed:
        return snapshots["table"]
    tables = (snapshots["table"] + 1e-100) * (snapshots["stats"][:, None, :, 0] > 0)
    return tables / tables.sum(axis=2, keepdims=True)


def _lumped(
    tables: Floats, sizes: Floats, columns: NDArray[np.int32], size: int, is_fixed: bool
) -> Floats:
    """The transitions between summary states, with each state weighted by its steps."""
    groups = np.eye(size)[columns]
    lines = tables @ groups
    weights = groups.swapaxes(1, 2) * (sizes + is_fixed)[:, None]
    totals = weights.sum(axis=2, keepdims=True)
    return np.hstack([weights @ lines[:, :-1] / np.where(totals, totals, np.nan), lines[:, -1:]])


def _spread_order(count: int) -> NDArray[np.intp]:
    """An order whose every beginning is spread over the whole range."""
    return np.argsort(np.argsort((np.arange(1, count + 1) * 0.6180339887498949) % 1))
