"""Saves a run as it goes, and resumes it to the same result as an unbroken run.

One file holds each chain's latest state. A chain is first saved when its warm-up ends. Random
numbers are keyed by the sweep, so it does not matter when the states were taken.
"""

import hashlib
import json
import os
import threading
import time
import warnings
import zlib
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..chains._control import Control
from ..rows.table import Table
from ..storage import files
from ..storage.atomic import check_target
from ..storage.encoding import encode
from ._sweeper import Sweeper
from .chain import MixtureChain
from .plan import Plan

if TYPE_CHECKING:
    from .fitting import Request

KIND = "mixture checkpoint 1"
FEWEST_SECONDS = 1.0  # between two saves of a chain
PATIENCE = 20  # times as long as the last save took
CHUNK_CELLS = 1 << 18


class Checkpoint:
    def __init__(self, request: "Request", table: Table) -> None:
        if not isinstance(request.checkpoint, str | os.PathLike):
            raise ValueError(f"checkpoint must be a path or None; got {request.checkpoint!r}.")
        self.path, self.lock = os.fspath(request.checkpoint), threading.Lock()
        check_target(self.path)
        self.identity = {"data": _data_digest(table), "settings": _settings_digest(request)}
        self.keys: list[int] = []
        self.states: list[dict[str, Any] | None] = []
        self.n_chains = 0
        if os.path.exists(self.path) and os.path.getsize(self.path):
            self._read()
        self.floor = max((state["n_drawn"] for state in self.states if state), default=0)

    def _read(self) -> None:
        saved = files.read(self.path)
        advice = "It is left as it is; delete it or choose another path."
        if not isinstance(saved, dict) or saved.get("kind") != KIND:
            raise ValueError(f"{self.path!r} is not a checkpoint of a mixture. {advice}")
        for name, digest in self.identity.items():
            if saved[name] != digest:
                raise ValueError(f"The checkpoint {self.path!r} is for other {name}. {advice}")
        self.keys, self.states = saved["keys"], saved["states"]

    def chain(self, plan: Plan, key: int, n_threads: int) -> "SavedChain":
        """Return the next chain. A saved key replaces a fresh one."""
        number, self.n_chains = self.n_chains, self.n_chains + 1
        if number == len(self.keys):
            self.keys.append(key)
            self.states.append(None)
        return SavedChain(plan, self.keys[number], n_threads, self, number)

    def save(self, number: int, state: dict[str, Any]) -> None:
        """A failed save leaves the last good file, and the run goes on."""
        with self.lock:
            self.states[number] = state
            content = {"kind": KIND, **self.identity, "keys": self.keys, "states": self.states}
            try:
                files.write(content, self.path)
            except OSError as error:
                warnings.warn(f"The checkpoint was not updated: {error}", stacklevel=1)


class SavedChain(MixtureChain):
    def __init__(self, plan: Plan, key: int, n_threads: int, file: Checkpoint, number: int) -> None:
        super().__init__(plan, key, n_threads)
        self.file, self.number, self.due, self.n_saved = file, number, 0.0, -1

    def warm_up(self, control: Control) -> None:
        state = self.file.states[self.number]
        if state is None:
            super().warm_up(control)
            self._save()
        else:
            self._restore(state, control)

    def draw_until(self, stop: int) -> None:
        super().draw_until(max(stop, self.file.floor))
        self._save()

    def _advance(self, n_sweeps: int) -> None:
        super()._advance(n_sweeps)
        if time.monotonic() > self.due:
            self._save()

    def _save(self) -> None:
        if self.n_saved == self.n_drawn:
            return
        started, screen, record = time.monotonic(), self.sweeper.screen, self.record
        state = {
            "sweeper": self.sweeper.state(),
            "screen": screen and [screen.forced, *screen.state()],
            "traces": [record.trace] if record.traces else [],
            "snapshots": list(record.states),
            "last_weights": np.array(self.last_weights),
            "n_drawn": record.n_draws,
            "thinning": [record.most, record.interval],
        }
        self.file.save(self.number, state)
        now = time.monotonic()
        self.due, self.n_saved = now + max(FEWEST_SECONDS, PATIENCE * (now - started)), self.n_drawn

    def _restore(self, state: dict[str, Any], control: Control) -> None:
        plan = self.plan
        kernel = plan.model.kernel(plan.rows)
        self.sweeper = Sweeper(kernel, plan.rows, plan.weight_prior(), self.key, self.team, control)
        self.sweeper.restore(state["sweeper"])
        if state["screen"]:
            forced, numbers, arrays = state["screen"]
            self.sweeper.use_screen(forced).restore(numbers, arrays)
        record = self.record
        record.most, record.interval = state["thinning"]
        record.traces, record.states = list(state["traces"]), list(state["snapshots"])
        record.n_draws = self.n_saved = state["n_drawn"]
        self.last_weights = state["last_weights"].tolist()
        control.add_work(self.n_drawn)


def _data_digest(table: Table) -> list[int]:
    parts = [np.asarray(values, np.float64) for values in table.per_row.values()]
    if table.sparse is not None:
        parts += [table.sparse.data, table.sparse.indices, table.sparse.indptr]
    digest = zlib.crc32(repr((table.names, table.categories)).encode())
    for part in parts:
        digest = zlib.crc32(np.ascontiguousarray(part).data, digest)
    step = max(1, CHUNK_CELLS // table.n_columns)
    for at in range(0, table.n_rows if table.sparse is None else 0, step):
        digest = zlib.crc32(table.read(slice(at, at + step)).T.data, digest)
    return [table.n_rows, table.n_columns, digest]


def _settings_digest(request: "Request") -> str:
    """Of all that changes the draws."""
    settings = request.settings
    seed = request.random_state if isinstance(request.random_state, Integral) else None
    counts = [settings.n_chains, settings.n_warmup, settings.n_draws, seed]
    tree, stacks = encode([request.specification, *counts], "the settings")
    digest = hashlib.sha256(json.dumps(tree).encode())
    for stack in stacks:
        for array in stack:
            digest.update(array.tobytes())
    return digest.hexdigest()
