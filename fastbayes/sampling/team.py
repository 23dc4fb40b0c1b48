"""All the walkers of a run, in blocks that can move in separate threads."""

import contextvars
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains._control import Control
from ..chains.diagnostics import Floats, ess_bulk
from ._walkers import Interrupted, Kernel, Move, Walkers

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Window:
    """Consecutive draws, of shape (walker, draw, ...), that lie ``spacing`` steps apart."""

    points: Floats
    log_densities: Floats
    spacing: int = 1

    @property
    def n_draws(self) -> int:
        return self.points.shape[1]

    @cached_property
    def sizes(self) -> Floats:
        """The effective sample size of each coordinate; 1 for one that stood still."""
        return np.nan_to_num(ess_bulk(self.points), nan=1.0)

    @cached_property
    def least_size(self) -> float:
        return float(np.fmin(self.sizes.min(), ess_bulk(self.log_densities)))

    def centred(self) -> "Window":
        """Return each walker's draws about its own median."""
        points, logs = (
            x - np.median(x, axis=1, keepdims=True) for x in (self.points, self.log_densities)
        )
        return Window(points, logs, self.spacing)

    def split(self, n_parts: int) -> list["Window"]:
        parts = (np.array_split(x, n_parts, axis=1) for x in (self.points, self.log_densities))
        return [Window(points, logs, self.spacing) for points, logs in zip(*parts, strict=True)]

    def later_half(self) -> "Window":
        half = self.n_draws // 2
        return Window(self.points[:, half:], self.log_densities[:, half:], self.spacing)

    @staticmethod
    def joined(windows: Sequence["Window"]) -> "Window":
        if len(windows) == 1:
            return windows[0]
        points = np.hstack([window.points for window in windows])
        return Window(points, np.hstack([window.log_densities for window in windows]))


class Team:
    def __init__(self, blocks: Sequence[Walkers], n_threads: int) -> None:
        self.blocks, self.n_threads = list(blocks), min(n_threads, len(blocks))
        self.density, self.n_dims = blocks[0].density, blocks[0].n_dims
        ends = list(accumulate((block.n_walkers for block in blocks), initial=0))
        self.rows = [slice(first, end) for first, end in pairwise(ends)]
        self.n_walkers = ends[-1]
        self.kernels: list[Kernel] = []
        self.latest = Window(np.empty((self.n_walkers, 0, self.n_dims)), np.empty((ends[-1], 0)))

    @property
    def points(self) -> Floats:
        return np.concatenate([block.points for block in self.blocks])

    @property
    def log_densities(self) -> Floats:
        return np.concatenate([block.log_densities for block in self.blocks])

    @property
    def n_evaluations(self) -> int:
        return sum(block.n_evaluations for block in self.blocks)

    @property
    def control(self) -> Control:
        return self.blocks[0].control

    def obey(self, control: Control, tuning: bool) -> None:
        for block in self.blocks:
            block.control, block.tuning = control, tuning

    def use(
        self,
        moves: Callable[[Walkers], Sequence[Move]],
        cycle: ArrayLike = (0,),
        scales: Floats | None = None,
    ) -> None:
        """Give each block its own copy of the moves."""
        self.kernels = [Kernel(moves(block), cycle, scales) for block in self.blocks]

    def gather(self, move: int, name: str) -> Floats:
        """Return an array that a move keeps by walker, for every walker."""
        return np.concatenate([getattr(kernel.moves[move], name) for kernel in self.kernels])

    def run(self, n_draws: int, spacing: int = 1) -> Window:
        """After an error, `latest` holds what every walker had reached."""
        points = np.empty((self.n_walkers, n_draws, self.n_dims))
        log_densities = np.empty((self.n_walkers, n_draws))
        reached = [0] * len(self.blocks)

        def run_block(block: int) -> None:
            kernel, rows = self.kernels[block], self.rows[block]
            try:
                kernel.run(points[rows].swapaxes(0, 1), log_densities[rows].T, spacing)
            except Interrupted:
                raise
            except BaseException:
                self.control.cancel()
                raise
            finally:
                reached[block] = kernel.n_recorded

        try:
            self._on_every_block(run_block)
        finally:
            valid = min(reached)
            self.latest = Window(points[:, :valid], log_densities[:, :valid], spacing)
        return self.latest

    def _on_every_block(self, task: Callable[[int], None]) -> None:
        blocks = range(len(self.blocks))
        if self.n_threads == 1:
            for block in blocks:
                task(block)
            return
        with ThreadPoolExecutor(self.n_threads, thread_name_prefix="fastbayes") as pool:
            futures = [pool.submit(contextvars.copy_context().run, task, block) for block in blocks]
        # One block's error interrupts the others, so report it first.
        for future in sorted(futures, key=lambda done: isinstance(done.exception(), Interrupted)):
            future.result()
