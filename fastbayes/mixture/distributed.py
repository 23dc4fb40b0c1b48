"""Mixtures on a Dask array, through the current ``distributed.Client``.

The client draws the parameters, and the workers assign their rows: the same two halves as on one
machine. The search of warm-up runs on the client, on a sample to which the rows that it explains
worst are added. Each sweep is a fresh task on each part, so the task graph never grows, and Dask
itself reloads the parts of a worker that dies.
"""

import math
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import get_client
from numpy.typing import NDArray

from ..chains._control import Control
from ..core._team import Team
from ..core.seeding import stream_keys
from ..families.base import Model
from ..rows._source import Rows
from ..rows.table import MOST_ROWS, Floats, Table
from . import workers
from ._shard import RemoteLabelling
from .chain import MixtureChain
from .fitting import Request, Run
from .measures import Snapshot
from .numbering import likeliest_components, renumbered
from .plan import Plan
from .posterior import MixturePosterior
from .predictive import Labels
from .search import search

SAMPLE_ROWS = 200_000
SAMPLE_CELLS = 10_000_000
MOST_MISFITS = 5000
PART_BYTES = 1e9
FEWEST_STRAY_ROWS = 200


class Parts:
    """A Dask array's rows on the workers, in one part for each of their threads or more."""

    def __init__(self, X: Any) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise ValueError(
                "X is a Dask array, but no distributed.Client is running. Start one, or pass "
                "X.compute()."
            ) from None
        X = X.compute_chunk_sizes() if math.isnan(X.size) else X
        if X.size == 0:
            raise ValueError(f"X has shape {X.shape}; it needs a row and a column.")
        self.client.wait_for_workers(1)
        places = [name for name, count in self.client.nthreads().items() for _ in range(count)]
        each = math.ceil(max(X.nbytes / PART_BYTES, len(X) / MOST_ROWS) / len(places))
        blocks = X.rechunk((math.ceil(len(X) / (each * len(places))), -1)).to_delayed().ravel()
        self.shape = X.shape
        self.futures = [
            self.client.compute(
                dask.delayed(workers.Part)(block),
                workers=places[index % len(places)],
                allow_other_workers=True,
            )
            for index, block in enumerate(blocks)
        ]

    def map(self, task: Callable[..., Any], *each: Any, **common: Any) -> list[Any]:
        """Call task(part, its item of each sequence, **common) for every part."""
        # Each call is a task group of its own. Dask takes a large group on a few parts for loading
        # tasks, and sends them to any free worker; a part that moves loses its labels and screen.
        call, group = partial(task, **common), f"{task.__name__}-{uuid.uuid4().hex}"
        keys = [(group, number) for number in range(len(self.futures))]
        return self.client.gather(self.client.map(call, self.futures, *each, key=keys))

    def labels(self, model: Model, labeller: Callable[[Rows], Labels]) -> Labels:
        found = self.map(workers.label, model=model, labeller=labeller)
        return np.concatenate(found, dtype=np.int32, casting="unsafe")


class RemoteChain(MixtureChain):
    """Split-merge moves are left to warm-up, since each would take many round trips."""

    def __init__(self, parts: Parts, plan: Plan, key: int, n_threads: int) -> None:
        super().__init__(plan, key, 1)
        self.parts, self.n_exchanges, self.share = parts, 0, 1.0
        self.strays = [(np.empty(0, np.int32),) * 2] * len(parts.futures)

    def _fix_moves(self) -> None:
        sweeper = self.sweeper
        sweeper.use_data(RemoteLabelling(sweeper.data, self.plan.n_rows, self._exchange))
        sweeper.collapsed, sweeper.attempts = False, 0.0
        self.screen = (self.plan.screen is True) if self._fix_slices(self.plan.screen) else None
        self.few = max(4 * sweeper.atoms.small * self.plan.n_rows, FEWEST_STRAY_ROWS)
        sweeper.reassign()

    def _revise_moves(self) -> None:
        pass

    def _share(self) -> float:
        return self.share

    def _exchange(self, message: Any, key: int) -> list[Floats]:
        order = workers.Sweep(self.key, self.n_exchanges, key, self.screen, self.few, message)
        numbers = range(len(self.strays))
        replies = self.parts.map(
            workers.sweep, numbers, self.strays, model=self.plan.model, order=order
        )
        stats, self.strays, shares = map(list, zip(*replies, strict=True))
        self.n_exchanges, self.share = self.n_exchanges + 1, float(np.mean(shares))
        return stats

    def _advance(self, n_sweeps: int) -> None:
        before = self.sweeper.best_log_joint
        super()._advance(1)
        if self.sweeper.best_log_joint > before:
            self.best = Snapshot(*self.sweeper.snapshot()).draw


def _check_array(X: Any, per_row: dict[str, Any]) -> None:
    if X.ndim != 2 or X.dtype.kind not in "iuf":
        raise ValueError(f"A Dask array must be a table of numbers; got {X.ndim}-d {X.dtype}.")
    for name in (name for name, value in per_row.items() if value is not None):
        raise ValueError(f"{name} per row is not available with a Dask array.")


def fit_distributed(
    request: Request, X: Any, read: Callable[[NDArray[Any]], Table], **per_row: Any
) -> MixturePosterior:
    """``read`` makes the table of a sample of the rows."""
    _check_array(X, per_row)
    if request.checkpoint is not None:
        raise ValueError("checkpoint is not available with a Dask array.")
    if request.specification.sampler == "collapsed":
        raise ValueError('A Dask array needs sampler="blocked" or "auto".')
    parts, settings = Parts(X), request.settings
    plan, table = _sampled_plan(request, parts, read)
    # The chains' threads only wait for the workers, so each has its own.
    settings = replace(settings, n_jobs=max(settings.n_threads, settings.n_chains or 4))
    run = Run(replace(request, settings=settings), plan, partial(RemoteChain, parts))
    assert isinstance(run.best_chain, RemoteChain)
    best = parts.labels(plan.model, partial(likeliest_components, plan.model, run.best_chain.best))
    return run.posterior(
        table.names,
        None,
        lambda predictive: parts.labels(plan.model, partial(predictive.classify, n_threads=1)),
        renumbered(best),
    )


def _sampled_plan(
    request: Request, parts: Parts, read: Callable[[NDArray[Any]], Table]
) -> tuple[Plan, Table]:
    n_rows, n_columns = parts.shape
    samples = parts.map(workers.sample, share=min(SAMPLE_ROWS, SAMPLE_CELLS / n_columns) / n_rows)
    cells = np.vstack([each.cells for each in samples])

    def planned(cells: NDArray[Any]) -> tuple[Plan, Table]:
        table = read(cells)
        any_missing = np.any([each.n_missing for each in samples], axis=0)
        table = replace(
            table,
            low=np.min([each.low for each in samples], axis=0),
            high=np.max([each.high for each in samples], axis=0),
            n_missing=np.maximum(table.n_missing, any_missing),
            whole=np.all([each.whole for each in samples], axis=0),
        )
        plan, rows = request.plan(table)
        start = plan.start if plan.rows is rows else None
        return replace(plan, rows=rows, collapsed=False, interleaved=False, start=start), table

    plan, table = planned(cells)
    odd, n_odd = _misfits(parts, plan, cells) if len(cells) < n_rows else (cells[:0], 0)
    strata = ((len(cells), n_rows - n_odd), (len(odd), n_odd))[: 2 if n_odd else 1]
    if n_odd:
        plan, table = planned(np.vstack([cells, odd]))
    return replace(plan, strata=strata), table


def _misfits(parts: Parts, plan: Plan, cells: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """The rows that a pilot search on the sample leaves unexplained."""
    pilot, model, slack = search(plan, stream_keys(0, 1)[0], Team(), Control()), plan.model, None
    if model.scaling.slopes.any() and not model.levels:
        spread = np.abs(model.scaling.slopes).sum(axis=0)
        slack = 10 * np.nanmax(workers.residuals(model, cells), axis=0) + 1e-6 * spread
    most = math.ceil(MOST_MISFITS / len(parts.futures))
    snapshot = Snapshot(*pilot.snapshot())
    found = parts.map(workers.misfits, model=model, snapshot=snapshot, slack=slack, most=most)
    n_odd = min(sum(count for _, count in found), parts.shape[0] - 1)
    return np.vstack([rows for rows, _ in found]), n_odd


def answer_lazily(fit: MixturePosterior, method: Callable[..., Any], X: Any, **per_row: Any) -> Any:
    _check_array(X, per_row)
    if X.shape[1] != len(fit.names):
        raise ValueError(f"X has {X.shape[1]} columns; the model has {len(fit.names)}.")
    example = workers.answer(np.empty((0, X.shape[1])), fit.predictive, method)
    X = X.rechunk({1: -1})
    shape = {"drop_axis": 1} if example.ndim == 1 else {"chunks": (X.chunks[0], example.shape[1:])}
    task = partial(workers.answer, predictive=fit.predictive, method=method)
    return X.map_blocks(task, meta=example, **shape)
