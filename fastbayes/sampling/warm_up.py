"""The warm-up that every method shares: growing windows of draws, with tuning in between."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..chains.diagnostics import Floats
from ._metropolis import Independence
from ._slice import SliceSweep
from ._student import StudentMixture
from .modes import Search, guessed_scales
from .team import Team, Window

GROWTH = 1.5
OVERDUE = 4
DRAWS_PER_EFFECTIVE_DRAW = 4
LONGEST_WINDOW_VALUES = 2**22


@dataclass(frozen=True)
class Plan:
    """What the user asked for, and the most evaluations that an open-ended warm-up may take."""

    n_warmup: int | None
    n_draws: int | None
    most_evaluations: int
    may_start_again: bool


class Method:
    """A way of moving a team. At every moment the team holds a kernel that it could draw with."""

    name: str
    first_window = 128
    settled_size = 25  # effective draws of each walker in one window
    is_continuous = True
    can_thaw = False

    def __init__(self, team: Team, plan: Plan, rng: np.random.Generator) -> None:
        self.team, self.plan, self.rng = team, plan, rng
        self.spacing = 1
        self.most_spacing = 1
        self.n_search_evaluations = self.n_tuning_evaluations = 0

    def begin(self, search: Search) -> None:
        """Learn what can be learned before any chain moves."""

    def adapt(self, window: Window) -> None:
        """Retune the moves from the latest draws."""

    def finds_new_modes(self) -> bool:
        """Look at where the walkers have got to, and return whether that revealed a mode."""
        return False

    def is_ready(self, window: Window, n_steps: int) -> bool:
        """Whether the latest window shows that tuning may stop, after this many steps in all.

        Walkers that have settled apart will stay so however long this goes on.
        """
        return window.centred().least_size >= self.settled_size * self.team.n_walkers

    def freeze(self, window: Window) -> None:
        """Fix the moves for good."""

    def thaw(self) -> None:
        """Undo `freeze`, and forget the kept draws."""

    def watch(self, window: Window, kept: bool) -> None:
        """Look at the draws of the present moves."""

    def doubt(self) -> str:
        """Return any reason to distrust the kept draws although they pass their diagnostics."""
        return ""

    def info(self) -> dict[str, Any]:
        return {"method": self.name, "steps_per_draw": self.spacing}

    def scatter(self, scales: Floats) -> None:
        """Jog the walkers off their starts: all zeros, for one, lies on a funnel's axis."""
        team = self.team
        if self.plan.n_warmup == 0:
            return
        steps = np.minimum(scales, 3 * guessed_scales(team.points)) / 3
        points = team.points + steps * self.rng.standard_normal(team.points.shape)
        heights = team.density.probe(points, team.control)
        self.n_search_evaluations += len(points)
        for block, rows in zip(team.blocks, team.rows, strict=True):
            inside = heights[rows] > -np.inf
            block.points[inside] = points[rows][inside]
            block.log_densities[inside] = heights[rows][inside]

    def sweep(self, search: Search, modes: StudentMixture, n_sweeps: int) -> Window:
        """Spread the walkers by slice sweeps, which need no shape, and draws from the modes."""
        team, best = self.team, self.team.log_densities.argmax()
        scales = search.axis_scales(team.points[best], team.log_densities[best])
        self.scatter(scales)
        team.use(
            lambda block: [SliceSweep(block, 3 * scales), Independence(block, modes)], [1, 1, 0]
        )
        return team.run(n_sweeps, 3)

    def warm_up(self) -> None:
        team, plan = self.team, self.plan
        search = Search(team.density, team.control)
        try:
            self.begin(search)
        finally:
            self.n_search_evaluations += search.n_evaluations
        if plan.n_warmup != 0:
            self._tune(self.first_window)

    def should_retune(self) -> bool:
        """Whether drawing has cost so much more than tuning that tuning ended too early."""
        n_evaluations, plan = self.team.n_evaluations, self.plan
        overdue = (
            OVERDUE * (self.n_tuning_evaluations + 5000) < n_evaluations < plan.most_evaluations
        )
        return self.can_thaw and overdue and plan.may_start_again

    def retune(self, n_draws: int) -> None:
        """Go on with the warm-up, from a window of this many draws."""
        self.thaw()
        self._tune(n_draws, doubted=True)

    def _tune(self, length: int, doubted: bool = False) -> None:
        team, plan = self.team, self.plan
        longest = max(self.first_window, LONGEST_WINDOW_VALUES // (team.n_walkers * team.n_dims))
        length, n_draws, n_steps = min(length, longest), 0, 0
        while True:
            if plan.n_warmup is not None and plan.n_warmup - n_draws < 2 * length:
                length = plan.n_warmup - n_draws
            window = team.run(length, self.spacing)
            window = window if n_draws else window.later_half()
            n_draws, n_steps = n_draws + length, n_steps + length * self.spacing
            self._choose_spacing(window)
            self.watch(window, kept=False)
            ready = not self.finds_new_modes() and self.is_ready(window, n_steps)
            if plan.n_warmup is None:
                if (ready and not doubted) or team.n_evaluations > plan.most_evaluations:
                    break
            elif n_draws == plan.n_warmup:
                break
            self.adapt(window)
            length, doubted = min(longest, math.ceil(length * GROWTH)), False
        self.freeze(window)
        self.n_tuning_evaluations = team.n_evaluations

    def _choose_spacing(self, window: Window) -> None:
        """Keep about a few draws for each independent one, and at most double in one go."""
        steps_per_effective_draw = window.log_densities.size * window.spacing / window.least_size
        wanted = round(steps_per_effective_draw / DRAWS_PER_EFFECTIVE_DRAW)
        self.spacing = max(1, min(wanted, 2 * self.spacing, self.most_spacing))
