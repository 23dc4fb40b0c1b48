"""The backend in memory, and the ways of reading that every backend shares."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ....chains.settings import MOST_DRAWS, check_count
from ..reading import Readable
from ..state import State


@dataclass(frozen=True)
class Steps:
    """Consecutive steps, of shape (step, walker, ...), and how many each walker accepted."""

    chain: NDArray[Any]
    log_prob: NDArray[Any]
    blobs: NDArray[Any] | None
    accepted: NDArray[Any]
    random_state: Any

    @classmethod
    def of(cls, state: State, accepted: NDArray[Any]) -> "Steps":
        blobs = None if state.blobs is None else np.asarray(state.blobs)[None]
        log_prob = np.asarray(state.log_prob)[None]
        return cls(state.coords[None], log_prob, blobs, accepted, state.random_state)

    def last(self) -> State:
        blobs = None if self.blobs is None else self.blobs[-1].copy()
        return State(self.chain[-1].copy(), self.log_prob[-1].copy(), blobs, self.random_state)


class Backend(Readable):
    """Keeps the steps in NumPy arrays.

    Examples
    --------
    >>> backend = Backend()
    >>> backend.reset(4, 2)
    >>> backend.save_step(State(np.ones((4, 2)), np.zeros(4)), np.ones(4, bool))
    >>> backend.get_chain().shape
    (1, 4, 2)
    """

    initialized: bool
    iteration: int
    accepted: NDArray[Any]
    random_state: Any

    def __init__(self, dtype: DTypeLike | None = None) -> None:
        self.initialized, self.dtype = False, np.float64 if dtype is None else dtype

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def shape(self) -> tuple[int, int]:
        """``(nwalkers, ndim)``."""
        return self.nwalkers, self.ndim

    def reset(self, nwalkers: int, ndim: int) -> None:
        """Drop every step."""
        self.nwalkers, self.ndim = int(nwalkers), int(ndim)
        self.chain = np.empty((0, *self.shape), self.dtype)
        self.log_prob = np.empty((0, self.nwalkers), self.dtype)
        self.blobs: NDArray[Any] | None = None
        self.iteration, self.accepted = 0, np.zeros(self.nwalkers)
        self.initialized, self.random_state = True, None

    def has_blobs(self) -> bool:
        """Return whether the steps come with blobs."""
        return self.blobs is not None

    def grow(self, ngrow: int, blobs: NDArray[Any] | None) -> None:
        """Make room for more steps, with blobs like these."""
        self._check_blobs(blobs)
        needed = self.iteration + ngrow
        # Growing by a share keeps many short runs from copying the chain every time.
        length = (
            len(self.chain) if needed <= len(self.chain) else max(needed, self.iteration * 3 // 2)
        )
        self.chain = self._resized(self.chain, length, self.dtype)
        self.log_prob = self._resized(self.log_prob, length, self.dtype)
        if blobs is not None:
            kept = np.empty((0, *blobs.shape), blobs.dtype) if self.blobs is None else self.blobs
            self.blobs = self._resized(kept, length, np.result_type(kept, blobs))

    def room(self, n_steps: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the next rows of the chain and its log probabilities, to be filled in place."""
        self.grow(n_steps, None if self.blobs is None else self.blobs[0])
        rows = slice(self.iteration, self.iteration + n_steps)
        return self.chain[rows], self.log_prob[rows]

    def save_step(self, state: State, accepted: NDArray[Any]) -> None:
        """Append one step, given which walkers moved. A subclass that overrides this sees all."""
        self.save_steps(Steps.of(state, accepted))

    def save_steps(self, steps: Steps) -> None:
        """Append several steps at once."""
        self._check_steps(steps)
        self.grow(len(steps.chain), None if steps.blobs is None else steps.blobs[0])
        rows = slice(self.iteration, self.iteration + len(steps.chain))
        self.chain[rows], self.log_prob[rows] = steps.chain, steps.log_prob
        if self.blobs is not None:
            self.blobs[rows] = steps.blobs
        self.accepted += steps.accepted
        self.iteration, self.random_state = rows.stop, steps.random_state

    def get_value(self, name: str, flat: bool = False, thin: int = 1, discard: int = 0) -> Any:
        """Return every ``thin``-th step after the first ``discard``; ``flat`` joins the walkers."""
        check_count("thin", thin, optional=False, high=MOST_DRAWS)
        if not isinstance(discard, Integral):
            raise TypeError(f"discard must be an integer; got {discard!r}.")
        n_steps = self.iteration if self.initialized else 0
        if n_steps <= 0:
            raise AttributeError("There are no steps yet. Run the sampler with store=True.")
        if name == "blobs" and not self.has_blobs():
            return None
        first = int(discard) + int(thin) - 1
        values = self._read(name, slice(*slice(first, None, thin).indices(n_steps)))
        return values.reshape(len(values) * values.shape[1], *values.shape[2:]) if flat else values

    def get_last_sample(self) -> State:
        """Return the last step, with the random state that continues it."""
        last = self.iteration - 1 if self.initialized else 0
        chain, log_prob = self.get_chain(discard=last), self.get_log_prob(discard=last)
        blobs = self.get_blobs(discard=last)
        return Steps(chain, log_prob, blobs, self.accepted, self.random_state).last()

    def _read(self, name: str, rows: slice) -> NDArray[Any]:
        return getattr(self, name)[rows]

    def _resized(self, values: NDArray[Any], length: int, dtype: DTypeLike) -> NDArray[Any]:
        if len(values) == length and values.dtype == dtype:
            return values
        resized = np.empty((length, *values.shape[1:]), dtype)
        resized[: self.iteration] = values[: self.iteration]
        return resized

    def _check_blobs(self, blobs: NDArray[Any] | None) -> None:
        had = self.has_blobs()
        if had != (blobs is not None) and (had or self.iteration):
            raise ValueError(
                f"The stored steps have {'' if had else 'no '}blobs, and the new ones differ. "
                "Reset the sampler first."
            )

    def _check_steps(self, steps: Steps) -> None:
        shape = self.shape
        if steps.chain.shape[1:] != shape or steps.log_prob.shape[1:] != shape[:1]:
            raise ValueError(f"The backend holds {shape[0]} walkers of {shape[1]} parameters.")
