"""The run loop: warm up, then draw in growing rounds until the diagnostics pass.

Chains run in worker threads while the calling thread keeps the clock and the progress bar, and
takes Ctrl-C. Without ``max_time`` the rounds depend on counts alone, so the thread count never
changes a result.
"""

import contextvars
import math
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Protocol

from ._control import Control
from .settings import RunSettings

POLL_SECONDS = 0.05
QUIET_SECONDS = 2.0
FEWEST_TIMED_DRAWS = 4


class ConvergenceWarning(UserWarning):
    """A run ended before its diagnostics passed. The message says what to do.

    Examples
    --------
    >>> import warnings
    >>> import fastbayes as fb
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", fb.ConvergenceWarning)  # fail instead of going on
    ...     draws = fb.sample(lambda x: -x @ x / 2, [0.0], random_state=0)
    """


class Chain(Protocol):
    def warm_up(self, control: Control) -> None: ...

    def draw(self, n_draws: int, control: Control) -> None:
        """Append this many draws to the chain's own record."""


@dataclass(frozen=True)
class Budget:
    """With ``n_draws=None``: the draws per chain before the first check, and at most."""

    first: int
    most: int
    growth: float = 2.0


def run_chains(
    chains: Sequence[Chain],
    settings: RunSettings,
    budget: Budget,
    converged: Callable[[], bool],
    after_warm_up: Callable[[], None] | None = None,
    spent: Callable[[], bool] = lambda: False,
    n_reporting: int | None = None,
) -> bool:
    """Run the chains to equal length, and return the last verdict of ``converged``.

    Of ``max_time``, warm-up gets at most half. ``spent`` can end the rounds on a count of its own.
    ``n_reporting`` is how many chains report their work, where a `Chain` stands for several.
    """
    with _Runner(chains, settings, n_reporting or len(chains)) as runner:
        runner.warm_up()
        if after_warm_up is not None:
            after_warm_up()
        most = settings.n_draws or budget.most
        goal = settings.n_draws or min(budget.first, most)
        while True:
            in_time = runner.draw_until(goal)
            verdict = converged()
            if verdict or goal >= most or not in_time or spent():
                return verdict
            goal = min(most, math.ceil(goal * budget.growth))


def offer_gil() -> None:
    """Let the calling thread take Ctrl-C: entering Python code hands the GIL to whoever asked.

    Releasing it and taking it straight back would instead starve the thread that waits.
    """


class _Runner:
    def __init__(self, chains: Sequence[Chain], settings: RunSettings, n_reporting: int) -> None:
        self.chains, self.n_reporting = chains, n_reporting
        self.controls = [Control() for _ in chains]
        self.n_threads = min(settings.n_threads, len(chains))
        self.pool = ThreadPoolExecutor(self.n_threads, thread_name_prefix="fastbayes")
        self.started = time.monotonic()
        self.max_time = settings.max_time or math.inf
        self.n_drawn = 0
        self.seconds_per_draw = math.inf
        self.progress = _Progress(settings.progress)

    def __enter__(self) -> "_Runner":
        return self

    def __exit__(self, *_: object) -> None:
        for control in self.controls:
            control.cancel()
        self.pool.shutdown(cancel_futures=True)
        self.progress.close()

    def warm_up(self) -> None:
        self.progress.begin("warm-up", None)
        self._on_every_chain(lambda chain, control: chain.warm_up(control))

    def draw_until(self, goal: int) -> bool:
        """Return whether time is left."""
        remaining = (goal - self.n_drawn) * self.n_reporting
        self.progress.begin("sampling", self._work() + remaining)
        while self.n_drawn < goal:
            batch = min(goal - self.n_drawn, self._affordable_draws())
            if batch == 0:
                return False
            self._draw(batch)
        return self._affordable_draws() > 0

    def _draw(self, batch: int) -> None:
        before = time.monotonic()
        self._on_every_chain(lambda chain, control: chain.draw(batch, control))
        self.seconds_per_draw = (time.monotonic() - before) / batch
        self.n_drawn += batch

    def _affordable_draws(self) -> int:
        if self.max_time == math.inf:
            return sys.maxsize
        if self.n_drawn == 0:
            return FEWEST_TIMED_DRAWS
        left = max(0.0, self.max_time - self._elapsed())
        return min(self.n_drawn, int(left / max(self.seconds_per_draw, 1e-9)))

    def _on_every_chain(self, task: Callable[[Chain, Control], None]) -> None:
        pending = {
            self.pool.submit(contextvars.copy_context().run, task, chain, control)
            for chain, control in zip(self.chains, self.controls, strict=True)
        }
        n_turns = math.ceil(len(self.chains) / self.n_threads)
        while pending:
            done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            elapsed = self._elapsed()
            for index, control in enumerate(self.controls):
                if elapsed > self.max_time / 2 * (index // self.n_threads + 1) / n_turns:
                    control.hurry()
            self.progress.show(self._work(), elapsed)

    def _elapsed(self) -> float:
        return time.monotonic() - self.started

    def _work(self) -> float:
        return sum(control.work for control in self.controls)


class _Progress:
    """A bar that imports tqdm only when it is first shown."""

    def __init__(self, wanted: bool | str) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.delay = 0.0 if wanted is True else QUIET_SECONDS if wanted and watched else math.inf
        self.bar: Any = None
        self.begin("", None)

    def begin(self, phase: str, total: float | None) -> None:
        self.phase, self.total = phase, None if total is None else math.ceil(total)

    def show(self, work: float, elapsed: float) -> None:
        if elapsed < self.delay:
            return
        if self.bar is None:
            from tqdm.auto import tqdm

            self.bar = tqdm(desc=self.phase, unit=" draws", leave=False, miniters=0)
        self.bar.set_description(self.phase, refresh=False)
        self.bar.total = self.total
        self.bar.update(int(work) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
