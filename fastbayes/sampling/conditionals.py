"""`gibbs`: a sweep draws each block in turn from its full conditional, given the latest others."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..chains.diagnostics import rhat
from ..chains.draws import Draws
from ..chains.outcome import check_room, draws_attached, warn_unconverged
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..core.seeding import RandomState, stream_keys
from ._walkers import FARTHEST, IMPROPER, Interrupted
from .block import BlockWalk
from .block import Metropolis as Metropolis

State = dict[str, Any]
Conditional = Callable[[State, np.random.Generator], Any]

DEFAULT_CHAINS = 4
FIRST_DRAWS, MOST_DRAWS = 4000, 256_000  # over all chains
MOST_KEPT_VALUES = 2**27
FIRST_WINDOW, LAST_WINDOW = 128, 4096
SETTLED_RHAT = 1.1
WATCHED_SCALARS = 8  # of each block
BATCH = 128


def gibbs(
    conditionals: Mapping[str, Conditional | Metropolis],
    start: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    n_chains: int | None = None,
    n_warmup: int | None = None,
    n_draws: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    random_state: RandomState = None,
) -> Draws:
    """Run a Gibbs sampler on your own full conditionals.

    Parameters
    ----------
    conditionals : dict
        For each block, in the order of a sweep: ``f(state, rng)``, which returns a new number or
        array given the dict of current values, or a `Metropolis`.
    start : dict, or a list with one for each chain
        The first value of each block. Other entries reach the conditionals and are not recorded.
    n_chains : int, optional
        The default is the number of starts, or 4.
    n_warmup : int, optional
        Sweeps that are dropped. None goes on until each chain has stopped drifting.
    n_draws : int, optional
        Sweeps kept per chain. None goes on until the diagnostics pass or a budget is spent.
    max_time : float, optional
        Seconds, of which warm-up gets at most half.
    n_jobs : int, optional
        Threads, which help only conditionals that release the GIL. None is one.
    progress : bool or "auto"
    random_state : int, Generator, RandomState or None

    Returns
    -------
    Draws
        By block name. Blocks that are integers stay integers.

    Warns
    -----
    ConvergenceWarning
        If the draws fail their diagnostics.

    Examples
    --------
    >>> conditionals = {
    ...     "x": lambda state, rng: rng.normal(0.6 * state["y"], 0.8),
    ...     "y": lambda state, rng: rng.normal(0.6 * state["x"], 0.8),
    ... }
    >>> draws = gibbs(conditionals, {"x": 0.0, "y": 0.0}, random_state=0)
    >>> round(float((draws["x"] * draws["y"]).mean()), 1)
    0.6
    """
    settings = RunSettings(
        n_chains, n_warmup, n_draws, max_time, 1 if n_jobs is None else n_jobs, progress
    )
    n_chains, n_warmup, n_draws = settings.n_chains, settings.n_warmup, settings.n_draws
    starts = _checked_starts(conditionals, start, n_chains)
    n_values = max(1, sum(np.size(starts[0][name]) for name in conditionals))
    check_room(len(starts), n_draws or 100, n_values)
    keys = stream_keys(random_state, len(starts))
    chains = [_Chain(conditionals, *pair) for pair in zip(starts, keys, strict=True)]
    n_groups = min(settings.n_threads, len(chains))
    groups = [_Group(chains[first::n_groups], n_warmup) for first in range(n_groups)]
    latest: list[Draws] = []

    def converged() -> bool:
        latest[:] = [_gathered(chains)]
        return latest[0].converged

    most = max(1, min(MOST_DRAWS, MOST_KEPT_VALUES // n_values) // len(chains))
    budget = Budget(max(100, FIRST_DRAWS // len(chains)), most)
    with draws_attached(lambda: _gathered(chains, converged=False)):
        run_chains(groups, settings, budget, converged, n_reporting=len(chains))
    if not latest[0].converged:
        advice = "Raise n_draws or max_time, or draw strongly correlated values as one block."
        warn_unconverged(latest[0], advice)
    return latest[0]


def _checked_starts(conditionals: Any, start: Any, n_chains: int | None) -> list[Mapping[str, Any]]:
    if not isinstance(conditionals, Mapping) or not conditionals:
        raise TypeError(f"conditionals must be a dict of name to function; got {conditionals!r}.")
    for name, conditional in conditionals.items():
        if not isinstance(name, str):
            raise TypeError(f"conditionals must be keyed by strings; got {name!r}.")
        if not callable(conditional) and not isinstance(conditional, Metropolis):
            raise TypeError(
                f"conditionals[{name!r}] must be a function of (state, rng) or a Metropolis; "
                f"got {conditional!r}."
            )
    starts = [start] * (n_chains or DEFAULT_CHAINS) if isinstance(start, Mapping) else start
    if (
        not isinstance(starts, Sequence)
        or not starts
        or not all(isinstance(s, Mapping) for s in starts)
    ):
        raise TypeError(f"start must be a dict, or a list with one for each chain; got {start!r}.")
    if n_chains not in (None, len(starts)):
        raise ValueError(f"start has {len(starts)} dicts, but n_chains is {n_chains}.")
    for values in starts:
        for name in conditionals:
            if name not in values:
                raise ValueError(f"start has no value for {name!r}.")
            _stacked([values[name]], f"start[{name!r}] must be")
    return list(starts)


def _stacked(values: list[Any], subject: str) -> NDArray[Any]:
    try:
        array = np.array(values)
    except ValueError:
        raise ValueError(f"{subject} of one shape every time.") from None
    if array.dtype.kind not in "biuf":
        odd = next(value for value in values if np.asarray(value).dtype.kind not in "biuf")
        raise TypeError(f"{subject} a real number or an array of them; got {odd!r}.")
    if not np.isfinite(array).all():
        odd = next(value for value in values if not np.isfinite(value).all())
        raise ValueError(f"{subject} finite; got {odd!r}.")
    if array.dtype.kind == "f" and float(np.abs(array).max(initial=0)) > FARTHEST:
        raise ValueError(IMPROPER)
    return array


class _Chain:
    def __init__(
        self,
        conditionals: Mapping[str, Conditional | Metropolis],
        start: Mapping[str, Any],
        key: int,
    ) -> None:
        self.state, self.rng = dict(start), np.random.default_rng(key)
        self.updates: list[tuple[str, Conditional]] = []
        self.walks: list[BlockWalk] = []
        for (name, update), own_key in zip(
            conditionals.items(), stream_keys(self.rng, len(conditionals)), strict=True
        ):
            value = start[name]
            self.state[name] = value if np.isscalar(value) else np.array(value)
            if isinstance(update, Metropolis):
                update = BlockWalk(update, name, self.state, own_key)
                self.walks.append(update)
            self.updates.append((name, update))
        self.parts: dict[str, list[NDArray[Any]]] = {name: [] for name in conditionals}
        self.shapes = {name: np.shape(start[name]) for name in conditionals}

    def obey(self, control: Control, tuning: bool) -> None:
        for walk in self.walks:
            walk.obey(control, tuning)

    def sweep(self, n_sweeps: int, control: Control, warming: bool) -> None:
        """Append to `parts`. After an error they hold every sweep that was finished."""
        state, rng = self.state, self.rng
        rows: list[list[Any]] = []
        try:
            for _ in range(n_sweeps):
                if control.hurried if warming else control.cancelled:
                    raise Interrupted
                row = []
                for name, update in self.updates:
                    state[name] = value = update(state, rng)
                    if isinstance(value, float):
                        if not -FARTHEST < value < FARTHEST:
                            _stacked([value], f"The draw of {name!r} must be")
                    else:
                        value = value.copy() if isinstance(value, np.ndarray) else copy.copy(value)
                        if value is None:
                            raise TypeError(f"conditionals[{name!r}] must return its new value.")
                    row.append(value)
                rows.append(row)
        except Interrupted:
            raise
        except Exception as error:
            with suppress(AttributeError), np.printoptions(threshold=20):
                error.point = point = {block: state[block] for block in self.parts}  # type: ignore[attr-defined]
                error.add_note(f"This happened while drawing {name!r}, in the state {point}.")
            raise
        finally:
            self._keep(rows)
        control.add_work(n_sweeps)

    def _keep(self, rows: list[list[Any]]) -> None:
        columns = zip(self.parts, zip(*rows, strict=True), strict=False)
        arrays = {name: _stacked(list(x), f"The draws of {name!r} must be") for name, x in columns}
        for name, array in arrays.items():
            self.parts[name].append(array)

    def take(self) -> dict[str, NDArray[Any]]:
        """Return the record as one array for each block."""
        for name, parts in self.parts.items():
            if len({part.shape[1:] for part in parts}) > 1:
                raise ValueError(f"The draws of {name!r} must be of one shape every time.")
            parts[:] = [np.concatenate(parts)] if len(parts) > 1 else parts
        empty = {name: np.empty((0, *shape)) for name, shape in self.shapes.items()}
        return empty | {name: parts[0] for name, parts in self.parts.items() if parts}

    def forget(self) -> None:
        self.parts = {name: [] for name in self.parts}


class _Group:
    """Chains that share a thread. They take turns, so that they stay about equally long."""

    def __init__(self, chains: list[_Chain], n_warmup: int | None) -> None:
        self.chains, self.n_warmup = chains, n_warmup

    def warm_up(self, control: Control) -> None:
        unsettled, length, n_done = self.chains, FIRST_WINDOW, 0
        try:
            while unsettled and n_done != self.n_warmup:
                if self.n_warmup is not None and self.n_warmup - n_done < 2 * length:
                    length = self.n_warmup - n_done
                settled = [self._window(chain, length, control) for chain in unsettled]
                if self.n_warmup is None and n_done:
                    pairs = zip(unsettled, settled, strict=True)
                    unsettled = [
                        chain for chain, done in pairs if not done and length < LAST_WINDOW
                    ]
                n_done, length = n_done + length, 2 * length
        except Interrupted:
            if control.cancelled:
                raise
        for chain in self.chains:
            chain.forget()
            chain.obey(control, tuning=False)

    def _window(self, chain: _Chain, length: int, control: Control) -> bool:
        """Return whether the chain's two halves agree, on a few scalars of each block."""
        chain.obey(control, tuning=True)
        watched = []
        for first in range(0, length, BATCH):
            chain.forget()
            chain.sweep(min(BATCH, length - first), control, warming=True)
            blocks = [x.reshape(len(x), -1) for x in chain.take().values()]
            watched.append(np.hstack([x[:, :: 1 + x.shape[1] // WATCHED_SCALARS] for x in blocks]))
        return not (rhat(np.concatenate(watched)[None]) > SETTLED_RHAT).any()

    def draw(self, n_draws: int, control: Control) -> None:
        for first in range(0, n_draws, BATCH):
            for chain in self.chains:
                chain.sweep(min(BATCH, n_draws - first), control, warming=False)


def _gathered(chains: list[_Chain], converged: bool | None = None) -> Draws:
    records = [chain.take() for chain in chains]
    n_draws = min(len(values) for record in records for values in record.values())
    if n_draws == 0:
        records = [records[0]] * len(records)
    variables = {name: np.stack([r[name][:n_draws] for r in records]) for name in records[0]}
    return Draws.from_dict(variables, converged)
