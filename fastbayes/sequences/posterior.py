"""What a fitted hidden Markov model keeps of its draws, and what it computes from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from ..families import _records
from ..families._kernel import Kernel
from ..families.base import Model
from ..rows.table import Floats
from ._decoding import Decoder, simulate_path
from ._emissions import normalised, tempered
from ._markov import Sequences
from .alignment import Match, Reference
from .chain import Snapshot


@dataclass(frozen=True)
class ParameterDraw:
    """``table`` has a line of probabilities for each state, and then one for the start.

    ``columns`` names the summary state that each of its states counts as.
    """

    table: Floats
    parameters: Floats
    predictives: Floats
    columns: NDArray[np.int32]

    def decoder(self, kernel: Kernel, data: Sequences) -> Decoder:
        return Decoder(kernel, data, self.table, self.parameters)


@dataclass(frozen=True)
class Forecast:
    """The next steps of a sequence.

    Attributes
    ----------
    state_proba : ndarray of shape (n_steps, n_states)
    mean, low, high : ndarray of shape (n_steps, n_features)
        The predictive mean, and the ends of the equal-tailed predictive interval.
    """

    state_proba: Floats
    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Summary:
    """``tables`` and ``parameters`` are draws for the summary states, with NaN where a draw lacks
    the state. ``predictives`` are each state's, from its average statistics."""

    tables: Floats
    parameters: dict[str, Floats]
    shares: Floats
    predictives: Floats

    @classmethod
    def of(cls, model: Model, snapshots: Sequence[Snapshot], matches: Sequence[Match]) -> "Summary":
        pairs = list(zip(snapshots, matches, strict=True))
        present = np.array([match.principal >= 0 for match in matches])
        records = np.concatenate([s.parameters[m.principal[m.principal >= 0]] for s, m in pairs])
        parameters = {}
        for name, values in model.parameters(records).items():
            parameters[name] = np.full((*present.shape, *values.shape[1:]), np.nan)
            parameters[name][present] = values

        kernel, size = model.kernel(), present.shape[1]
        kernel.load_shared(np.mean([snapshot.shared for snapshot in snapshots], axis=0))
        stats = np.concatenate([snapshot.stats for snapshot in snapshots])
        columns = np.concatenate([match.columns for match in matches])
        is_core = np.concatenate([s.roots == m.principal[m.columns] for s, m in pairs])
        average = [
            tempered(kernel, _records.pooled(kernel, stats[is_core & (columns == k)]), 1 / count)
            for k, count in enumerate(present.sum(axis=0))
        ]
        return cls(
            np.array([_lumped(snapshot, match) for snapshot, match in pairs]),
            parameters,
            np.bincount(columns, stats[:, 0], size) / stats[:, 0].sum(),
            _records.predictives(kernel, np.concatenate(average)),
        )

    @property
    def table(self) -> Floats:
        return np.nanmean(self.tables, axis=0)

    def reordered(self, order: NDArray[np.intp]) -> "Summary":
        return Summary(
            self.tables[:, np.append(order, len(order))][:, :, order],
            {name: draws[:, order] for name, draws in self.parameters.items()},
            self.shares[order],
            self.predictives[order],
        )

    def best_path(self, model: Model, data: Sequences) -> NDArray[np.int32]:
        return Decoder(model.kernel(), data, self.table, self.predictives, True).best_path()


def summarise(
    model: Model, data: Sequences, snapshots: Sequence[Snapshot], reference: Reference, n_kept: int
) -> tuple[Summary, tuple[ParameterDraw, ...]]:
    """Number the states by their steps on the best path. The HDP's lose their place without any."""
    while True:
        matches = [reference.match(snapshot) for snapshot in snapshots]
        used = np.max([match.principal for match in matches], axis=0) >= 0
        if used.all():
            summary = Summary.of(model, snapshots, matches)
            counts = np.bincount(summary.best_path(model, data), minlength=reference.size)
            used = counts > 0
            if reference.is_fixed or used.all():
                break
        reference = reference.select(np.flatnonzero(used))
    order = np.lexsort((-summary.shares, -counts))
    names, kernel, draws = np.argsort(order).astype(np.int32), model.kernel(), []
    for at in _spread_order(len(snapshots))[:n_kept]:
        snapshot = snapshots[at]
        kernel.load_shared(snapshot.shared)
        draws.append(
            ParameterDraw(
                _stochastic(snapshot.table),
                normalised(kernel, snapshot.parameters),
                _records.predictives(kernel, snapshot.stats, snapshot.parameters),
                names[matches[at].columns],
            )
        )
    return summary.reordered(order), tuple(draws)


def log_likelihood(model: Model, draws: Sequence[ParameterDraw], data: Sequences) -> float:
    """Return the log of the likelihood averaged over the draws, in modelled units."""
    kernel = model.kernel()
    totals = [draw.decoder(kernel, data).filter()[0] for draw in draws]
    return float(logsumexp(totals) - np.log(len(totals)))


def smoothed(model: Model, draws: Sequence[ParameterDraw], data: Sequences, size: int) -> Floats:
    kernel, total = model.kernel(), np.zeros((data.rows.count, size))
    for draw in draws:
        draw.decoder(kernel, data).add_smoothed(draw.columns, total)
    total *= 1 / len(draws)
    return total


def continued(
    model: Model, draws: Sequence[ParameterDraw], data: Sequences
) -> tuple[ParameterDraw, ...]:
    """Return the draws with their start replaced by the law of the step that follows the data."""
    kernel = model.kernel()
    return tuple(
        replace(draw, table=np.vstack([draw.table[:-1], draw.decoder(kernel, data).filter()[1]]))
        for draw in draws
    )


def simulate(
    model: Model, draw: ParameterDraw, n_steps: int, keys: Sequence[int]
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    path = simulate_path(draw.table, n_steps, keys[0])
    rows = _records.sample_rows(model.kernel(), draw.predictives, path, keys[1])
    return model.decode(rows), draw.columns[path]


def forecast(
    model: Model,
    draws: Sequence[ParameterDraw],
    size: int,
    n_steps: int,
    level: float,
    rng: np.random.Generator,
) -> Forecast:
    """The probabilities and the mean are exact given the draws. The interval comes from a pool of
    simulated rows for each state, weighted by its probability at each step."""
    kernel, n_rows = model.kernel(), 4000
    state_proba, mean, visits = np.zeros((n_steps, size)), np.zeros((n_steps, kernel.n_columns)), []
    for draw in draws:
        laws, matrix = draw.table[-1:] / len(draws), draw.table[:-1]
        while len(laws) < n_steps:
            laws, matrix = np.vstack([laws, laws[: n_steps - len(laws)] @ matrix]), matrix @ matrix
        state_proba += laws @ np.eye(size)[draw.columns]
        mean += laws @ _records.column_moments(kernel, draw.predictives, True)[0]
        visits.append(laws.sum(axis=0))
    predictives = np.concatenate([draw.predictives for draw in draws])
    columns = np.concatenate([draw.columns for draw in draws])
    odds = np.concatenate(visits) + 1e-100
    owners = [np.flatnonzero(columns == state) for state in range(size)]
    picks = [rng.choice(own, n_rows, p=odds[own] / odds[own].sum()) for own in owners if len(own)]
    rows = _records.sample_rows(kernel, predictives, np.ravel(picks), int(rng.integers(2**63)))
    pools = _in_columns(model, rows).reshape(len(picks), n_rows, -1)
    weights = state_proba[:, np.unique(columns)]
    low, high = (
        np.column_stack([_quantiles(pool, weights, tail) for pool in np.moveaxis(pools, 2, 0)])
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return Forecast(state_proba, _in_columns(model, mean), low, high)


def _in_columns(model: Model, modelled: Floats) -> Floats:
    return model.layout.fold(model.scaling.restore(modelled))


def _quantiles(pools: Floats, weights: Floats, tail: float) -> Floats:
    """The quantile of each line of weights' mixture of the pools, by bisection."""
    values = np.sort(pools, axis=None)
    below = np.array([np.searchsorted(np.sort(pool), values, "right") for pool in pools]).T
    low, high = np.zeros(len(weights), int), np.full(len(weights), len(values) - 1)
    while np.any(low < high):
        middle = (low + high) // 2
        reached = np.sum(weights * below[middle], axis=1) >= tail * pools.shape[1]
        low, high = (
            np.where(reached, low, middle + 1).clip(max=high),
            np.where(reached, middle, high),
        )
    return values[high]


def _stochastic(table: Floats) -> Floats:
    table = table + 1e-100
    return table / table.sum(axis=1, keepdims=True)


def _lumped(snapshot: Snapshot, match: Match) -> Floats:
    """The transitions between summary states, with each state weighted by its steps."""
    size = len(match.principal)
    groups = np.eye(size)[match.columns]
    lines = _stochastic(snapshot.table) @ groups
    weights = groups.T * (snapshot.sizes + 1e-9)
    totals = weights.sum(axis=1, keepdims=True)
    return np.vstack([weights @ lines[:-1] / np.where(totals > 0, totals, np.nan), lines[-1]])


def _spread_order(count: int) -> NDArray[np.intp]:
    """An order whose every beginning is spread over the whole range."""
    return np.argsort(np.argsort((np.arange(1, count + 1) * 0.6180339887498949) % 1))
