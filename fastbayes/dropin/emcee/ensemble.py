"""`EnsembleSampler`."""

import importlib
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...chains.arrays import real_array
from ...chains.diagnostics import Floats
from ...chains.settings import MOST_DRAWS, check_count, thread_count
from ...sampling._density import Density, VectorizedDensity
from .backends.memory import Backend, Steps
from .model import BoundFunction, Model, name_map, packed, split_results
from .moves import COMPILED, StretchMove
from .reading import Readable
from .state import MOST_WALKERS, State
from .stepping import BlobLog, CompiledStepper, PythonStepper, Room, Schedule

BATCH_SECONDS = 0.1
BATCH_VALUES = 2**22
MOST_THIN_BY = 2**24
MOST_CONDITION = 1e8


class EnsembleSampler(Readable):
    """An ensemble of walkers, with emcee's arguments.

    Parameters
    ----------
    nwalkers, ndim : int
    log_prob_fn : callable
        ``log_prob_fn(x, *args, **kwargs)`` returns a log probability, or a tuple of that and blobs.
        A ``numba.njit`` function without blobs, or a ``LowLevelCallable``, is called from C.
    pool : object with a ``map`` method, optional
    moves : move, list of moves, or list of (move, weight), optional
        The default is the stretch move, with ``a`` and ``live_dangerously`` if those are given.
    args, kwargs : optional
    backend : backends.Backend, optional
        One that already holds steps is continued.
    vectorize : bool
        Whether ``log_prob_fn`` takes an array of shape (n, ndim) and returns n results.
    blobs_dtype : dtype, optional
    parameter_names : list of str, or dict of name to index or indices, optional
        ``log_prob_fn`` then takes a dict.
    threads : int, optional
        For a slow ``numba.njit`` function without blobs. None is every core, unless the function
        writes to an argument. The chain is the same with any number.

    Notes
    -----
    The sampler copies NumPy's global random state when it is made, so ``numpy.random.seed`` fixes
    the chain. It is not the chain that emcee draws from the same seed.

    Examples
    --------
    >>> np.random.seed(0)
    >>> sampler = EnsembleSampler(32, 2, lambda x, mean: -((x - mean) ** 2).sum() / 2, args=[3.0])
    >>> state = sampler.run_mcmc(np.random.randn(32, 2), 1000)
    >>> sampler.get_chain(discard=200, flat=True).mean(axis=0).round()
    array([3., 3.])
    """

    def __init__(
        self,
        nwalkers: int,
        ndim: int,
        log_prob_fn: Any,
        pool: Any = None,
        moves: Any = None,
        args: Any = None,
        kwargs: Mapping[str, Any] | None = None,
        backend: Any = None,
        vectorize: bool = False,
        blobs_dtype: Any = None,
        parameter_names: Any = None,
        a: float | None = None,
        threads: int | None = None,
        live_dangerously: bool | None = None,
    ) -> None:
        check_count("nwalkers", nwalkers, optional=False, high=MOST_WALKERS)
        check_count("ndim", ndim, optional=False, high=MOST_WALKERS)
        self.nwalkers, self.ndim, self.pool = int(nwalkers), int(ndim), pool
        check_count("threads", threads)
        self._threads = threads
        self.vectorize, self.blobs_dtype = vectorize, blobs_dtype
        self.log_prob_fn = BoundFunction(log_prob_fn, () if args is None else args, kwargs or {})
        if moves is None:
            moves = StretchMove(2.0 if a is None else a, live_dangerously=bool(live_dangerously))
        self._schedule = Schedule(moves)
        self.params_are_named = parameter_names is not None
        if self.params_are_named:
            if vectorize:
                raise ValueError("parameter_names cannot be used with vectorize=True.")
            self.parameter_names = name_map(parameter_names, ndim)

        self.backend = Backend() if backend is None else backend
        if not self.backend.initialized:
            self.reset()
        elif self.backend.shape != (nwalkers, ndim):
            raise ValueError(
                f"The backend holds (nwalkers, ndim) = {self.backend.shape}, but the sampler has "
                f"{(nwalkers, ndim)}. Reset the backend, or use another."
            )
        self._previous_state = self.get_last_sample() if self.iteration else None
        self._random = np.random.RandomState(np.random.MT19937(0))
        self.random_state = self.backend.random_state or _global_random_state()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"pool": None}

    @property
    def random_state(self) -> Any:
        """As ``numpy.random.RandomState.get_state`` gives it. Setting None changes nothing."""
        return self._random.get_state()

    @random_state.setter
    def random_state(self, state: Any) -> None:
        if isinstance(state, np.random.RandomState):
            state = state.get_state()
        if isinstance(state, tuple | list | dict):
            self._random.set_state(tuple(state) if isinstance(state, list) else state)
        elif state is not None:
            self._random.seed(state)

    def reset(self) -> None:
        """Drop the stored steps. ``run_mcmc(None, n)`` still goes on from the last position."""
        self.backend.reset(self.nwalkers, self.ndim)

    def run_mcmc(self, initial_state: Any, nsteps: int, **options: Any) -> State:
        """Take the steps, and return the last state. It takes the options of `sample`.

        With ``initial_state=None`` it goes on from the last run, or from the backend's last step.
        """
        check_count("nsteps", nsteps, low=0, optional=False, high=MOST_DRAWS)
        for _ in self._run(initial_state, int(nsteps), batched=True, **options):
            pass
        return State(self._previous_state, copy=True)

    def sample(
        self, initial_state: Any, *, iterations: int | None = 1, **options: Any
    ) -> Iterator[State]:
        """Yield the state after each step.

        Parameters
        ----------
        initial_state : State, or array of shape (nwalkers, ndim)
        iterations : int or None
            None goes on for ever, and needs ``store=False``.
        thin_by : int, default 1
            Steps taken for each one that is stored and yielded.
        store : bool, default True
        progress : bool or str, default False
            A tqdm bar; a string such as "notebook" picks its kind. It takes ``progress_kwargs``.
        tune : bool, default False
            Call each move's ``tune`` after it.
        skip_initial_state_check : bool, default False
            Allow walkers that do not span the space.
        """
        check_count("iterations", iterations, low=0)
        return self._run(initial_state, iterations, batched=False, **options)

    def compute_log_prob(self, coords: ArrayLike) -> tuple[Floats, NDArray[Any] | None]:
        """Return the log probability of each row, and the blobs or None."""
        points = real_array("coords", coords)
        if not np.isfinite(points).all():
            raise ValueError("Every coordinate of every walker must be finite.")
        blobs: list[Any] = []

        def evaluate(rows: Floats) -> Floats:
            log_prob, blobs[:] = self._evaluate(rows)
            return log_prob

        log_prob = VectorizedDensity(evaluate, self.ndim)(points)
        return log_prob, packed(blobs, self.blobs_dtype) if any(blobs) else None

    def _evaluate(self, coords: Floats) -> tuple[Floats, list[Any]]:
        function = self.log_prob_fn
        if isinstance(function.f, Density) or not callable(function.f):
            return function.density(self.ndim, self.vectorize)(coords), [None] * len(coords)
        if self.vectorize:
            results = function(coords)
            return split_results(results.copy() if isinstance(results, np.ndarray) else results)
        points: Any = coords
        if self.params_are_named:
            names = self.parameter_names.items()
            points = [{name: point[place] for name, place in names} for point in coords]
        return split_results((map if self.pool is None else self.pool.map)(function, points))

    def _run(
        self,
        initial_state: Any,
        iterations: int | None,
        batched: bool,
        tune: bool = False,
        skip_initial_state_check: bool = False,
        thin_by: int = 1,
        thin: int | None = None,
        store: bool = True,
        progress: bool | str = False,
        progress_kwargs: Mapping[str, Any] | None = None,
        log_prob0: Any = None,
        rstate0: Any = None,
        blobs0: Any = None,
    ) -> Iterator[State]:
        if iterations is None and store:
            raise ValueError("iterations=None goes on for ever, so it needs store=False.")
        spacing = thin_by if thin is None else thin
        # emcee takes a float too, and rounds it down.
        spacing = int(spacing) if isinstance(spacing, float) and 1 <= spacing < np.inf else spacing
        check_count("thin_by", spacing, optional=False, high=MOST_THIN_BY)
        thin_by = int(spacing)
        if thin is not None and iterations is not None:  # the older keyword counts every step
            iterations //= thin_by
        given = {"log_prob": log_prob0, "random_state": rstate0, "blobs": blobs0}
        state = self._first_state(initial_state, given, check=not skip_initial_state_check)
        stepper = self._stepper(state, tune)
        self._previous_state = State(state, copy=True)
        if store and iterations is not None:
            self.backend.grow(iterations, state.blobs)
        # A backend with a save_step of its own must see every step.
        stepwise = store and type(self.backend).save_step is not Backend.save_step
        most = (
            max(1, BATCH_VALUES // (state.coords.size + thin_by)) if batched and not stepwise else 1
        )

        def room(n_steps: int) -> Room:
            if store and type(self.backend) is Backend and self.backend.dtype == np.float64:
                return self.backend.room(n_steps)
            return np.empty((n_steps, *state.coords.shape)), np.empty((n_steps, self.nwalkers))

        def save(steps: Steps) -> None:
            self._previous_state = steps.last()
            if stepwise:
                self.backend.save_step(self._previous_state, steps.accepted.astype(bool))
            elif store:
                self.backend.save_steps(steps)

        left, batch = np.inf if iterations is None else iterations, 1
        total = None if iterations is None else iterations * thin_by
        with _progress_bar(progress, total, progress_kwargs or {}) as bar:
            while left:
                batch, before = int(min(batch, left)), time.monotonic()
                stepper.advance(room(batch), thin_by, save)
                left -= batch
                if bar is not None:
                    bar.update(batch * thin_by)
                affordable = batch * BATCH_SECONDS / max(time.monotonic() - before, 1e-9)
                batch = max(1, int(min(most, 32 * batch, affordable)))
                yield self._previous_state

    def _first_state(self, initial_state: Any, given: dict[str, Any], check: bool) -> State:
        if initial_state is None and self._previous_state is None:
            raise ValueError("initial_state is None, but there is no earlier run to go on from.")
        state = State(self._previous_state if initial_state is None else initial_state, copy=True)
        for name, value in given.items():
            if value is not None:
                setattr(state, name, value)
        state.coords = np.asarray(state.coords, dtype=float)
        if state.coords.shape != (self.nwalkers, self.ndim):
            raise ValueError(
                f"initial_state must have shape (nwalkers, ndim) = {(self.nwalkers, self.ndim)}; "
                f"got {state.coords.shape}."
            )
        if check and not walkers_independent(state.coords):
            raise ValueError(
                "The initial walkers have a large condition number: they must be finite and span "
                "every direction. Start them in a small random ball."
            )
        self.random_state = state.random_state
        if state.log_prob is None:
            state.log_prob, state.blobs = self.compute_log_prob(state.coords)
        state.log_prob = np.array(state.log_prob, dtype=float)
        if state.log_prob.shape != (self.nwalkers,) or np.isnan(state.log_prob).any():
            raise ValueError("The initial log_prob must hold a number for each walker, and no NaN.")
        if (state.log_prob == -np.inf).all():
            raise ValueError("The log probability is -inf at every initial walker.")
        state.blobs = None if state.blobs is None else np.array(state.blobs)
        return state

    def _stepper(self, state: State, tune: bool) -> CompiledStepper | PythonStepper:
        if not all(type(move) in COMPILED for move in self._schedule.moves):
            mapper = map if self.pool is None else self.pool.map
            model = Model(self.log_prob_fn, self.compute_log_prob, mapper, self._random)
            return PythonStepper(model, self._schedule, state, tune)
        source: Density | BlobLog
        pooled = self.pool is not None and not self.vectorize
        if state.blobs is not None or pooled or self.params_are_named:
            source = BlobLog(self._evaluate, state, self.blobs_dtype)
        else:
            source = self.log_prob_fn.density(self.ndim, self.vectorize)
        # Nothing shows whether a C function is safe in threads.
        n_threads = thread_count(self._threads) if hasattr(self.log_prob_fn.f, "py_func") else 1
        return CompiledStepper(source, self._schedule, state, self._random, n_threads)

    def get_value(self, name: str, flat: bool = False, thin: int = 1, discard: int = 0) -> Any:
        """Return the backend's "chain", "log_prob" or "blobs"."""
        return self.backend.get_value(name, flat=flat, thin=thin, discard=discard)

    def get_last_sample(self) -> State:
        """Return the last step that was stored."""
        return self.backend.get_last_sample()

    @property
    def iteration(self) -> int:
        """The steps that are stored."""
        return self.backend.iteration

    @property
    def acceptance_fraction(self) -> Floats:
        """The share of the stored steps in which each walker moved."""
        return self.backend.accepted / self.iteration

    @property
    def chain(self) -> NDArray[Any]:
        """Positions by (walker, step, parameter)."""
        return self.get_chain().swapaxes(0, 1)

    @property
    def lnprobability(self) -> NDArray[Any]:
        """Log probabilities by (walker, step)."""
        return self.get_log_prob().T

    flatchain = property(lambda self: self.get_chain(flat=True), doc="`get_chain`, flat.")
    flatlnprobability = property(lambda self: self.get_log_prob(flat=True), doc="Flat log_prob.")
    blobs = property(lambda self: self.get_blobs(), doc="`get_blobs`.")
    flatblobs = property(lambda self: self.get_blobs(flat=True), doc="`get_blobs`, flat.")
    acor = property(lambda self: self.get_autocorr_time(), doc="`get_autocorr_time`.")


def walkers_independent(coords: ArrayLike) -> bool:
    """Return whether the walkers span every direction, whatever the units.

    Examples
    --------
    >>> walkers_independent([[0, 0], [1, 1], [2, 2]]), walkers_independent([[0, 0], [1, 0], [0, 1]])
    (False, True)
    """
    points = real_array("coords", coords)
    if points.ndim != 2 or not points.size:
        raise ValueError(f"coords must have shape (nwalkers, ndim); got {points.shape}.")
    with np.errstate(all="ignore"):
        centred = (points - points.mean(axis=0)) / np.ptp(points, axis=0)
    if not np.isfinite(centred).all():
        return False
    return bool(np.linalg.cond(centred / np.linalg.norm(centred, axis=0)) <= MOST_CONDITION)


def _global_random_state() -> Any:
    return np.random.get_state()  # noqa: NPY002  It is what numpy.random.seed sets.


def _progress_bar(kind: bool | str, total: int | None, options: Mapping[str, Any]) -> Any:
    if not kind:
        return nullcontext()
    module = importlib.import_module(f"tqdm.{kind}" if isinstance(kind, str) else "tqdm")
    return module.tqdm(total=total, **options)
