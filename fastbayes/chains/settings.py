"""The keywords that every sampler takes, checked."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

MOST_CHAINS = 1024
MOST_DRAWS = 2**31 - 1
MOST_THREADS = 256


def check_count(
    name: str, value: Any, low: int = 1, optional: bool = True, high: float = math.inf
) -> None:
    """Refuse anything but an integer from ``low`` to ``high`` (or None, where optional)."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        also = ", or None" if optional else ""
        raise ValueError(f"{name} must be an integer of at least {low}{also}; got {value!r}.")
    if int(value) > high:
        raise ValueError(f"{name} is limited to {high:,}; got {value!r}.")


def check_positive(name: str, value: Any, optional: bool = True) -> None:
    """Refuse anything but a positive finite number (or None, where optional)."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        also = ", or None" if optional else ""
        raise ValueError(f"{name} must be a positive finite number{also}; got {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Refuse anything but one of the choices."""
    if not isinstance(value, str | bool | None) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that ``n_jobs`` stands for: None and -1 mean every usable core."""
    if n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs == -1):
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    check_count("n_jobs", n_jobs)
    return min(int(n_jobs), MOST_THREADS)


@dataclass(frozen=True)
class RunSettings:
    """None leaves the choice to the sampler."""

    n_chains: int | None = None
    n_warmup: int | None = None
    n_draws: int | None = None
    max_time: float | None = None
    n_jobs: int | None = None
    progress: bool | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        check_count("n_chains", self.n_chains, high=MOST_CHAINS)
        check_count("n_warmup", self.n_warmup, low=0, high=MOST_DRAWS)
        check_count("n_draws", self.n_draws, high=MOST_DRAWS)
        check_positive("max_time", self.max_time)
        thread_count(self.n_jobs)
        check_choice("progress", self.progress, ("auto", True, False))
        # A narrow NumPy integer would overflow in the run's own arithmetic.
        for name in ("n_chains", "n_warmup", "n_draws"):
            if (count := getattr(self, name)) is not None:
                object.__setattr__(self, name, int(count))

    @property
    def n_threads(self) -> int:
        return thread_count(self.n_jobs)
