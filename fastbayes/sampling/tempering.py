"""Parallel tempering: adaptive Metropolis, with a ladder of hot copies behind each chain.

The rungs are respaced after each window so that every swap fails equally often.
"""

import math
from typing import Any

import numpy as np

from ..chains.diagnostics import Floats
from ._student import StudentMixture
from ._tempering import Ladder, Rungs
from ._walkers import Move, Walkers
from .adaptive import HOP, SLICE, WALK, AdaptiveMetropolis, interleaved
from .fitting import envelope, lower_factor, within_factor
from .modes import Search
from .team import Indices, Team, Window
from .warm_up import Plan

LADDER = HOP + 1
REACH = 30.0  # the hottest rung's width, in standard deviations of a mode


class Tempering(AdaptiveMetropolis):
    name = "tempering"

    def __init__(self, team: Team, plan: Plan, rng: np.random.Generator) -> None:
        super().__init__(team, plan, rng)
        n_rungs = math.ceil(5 + 5 * math.sqrt(team.n_dims))
        self.betas = np.append(0.0, np.geomspace(REACH**-2, 1.0, n_rungs)[:-1])
        self.rungs: dict[Walkers, Rungs] = {}
        self.least_steps = 4 * n_rungs * (32 + team.n_dims * 4)

    def begin(self, search: Search) -> None:
        super().begin(search)
        # A rough climb gives no scale for the ladder, so the cold chains find one first.
        for _ in range(3 if self.plan.n_warmup != 0 and self.counts[SLICE] else 0):
            super().adapt(self.team.run(self.first_window, 4).later_half())
        self.hot_factor = within_factor(self.fit.plain)
        spanning = envelope(self.fit.plain, 2.0, 5.0)
        wide = np.concatenate([spanning.factors[0].T, REACH * self.hot_factor.T])
        reference = StudentMixture([1.0], spanning.means, [lower_factor(wide)], 5.0)
        log_steps = self.log_steps[WALK] - np.log(self.betas + REACH**-2) / 2
        self.rungs = {block: Rungs(block, reference, log_steps) for block in self.team.blocks}
        self._install(tuning=True)

    def is_ready(self, window: Window, n_steps: int) -> bool:
        """Hot copies need time to bring back modes that the cold chains know nothing of."""
        return n_steps >= self.least_steps and super().is_ready(window, n_steps)

    def adapt(self, window: Window) -> None:
        barrier = np.cumsum(np.append(0.0, self._rejection_rates() + 0.01))
        levels = np.linspace(0, barrier[-1], len(barrier))[:-1]
        # Between the rungs, a barrier grows about linearly in log(beta + the lowest beta).
        floor = self.betas[1]
        logs = np.interp(levels, barrier, np.log(np.append(self.betas, 1.0) + floor))
        self.betas = np.append(0.0, np.exp(logs[1:]) - floor)
        super().adapt(window)

    def info(self) -> dict[str, Any]:
        if not self.rungs:
            return super().info()
        ladder = {"betas": np.append(self.betas, 1.0), "swap_rates": 1 - self._rejection_rates()}
        return super().info() | ladder

    def _rejection_rates(self) -> Floats:
        n_tries = self.team.kernels[0].moves[LADDER].n_steps / 2
        return np.minimum(1, self.team.gather(LADDER, "rejections").mean(axis=0) / max(1, n_tries))

    def _moves(self, block: Walkers) -> list[Move]:
        moves = super()._moves(block)
        if self.rungs:
            moves.append(Ladder(block, self.rungs[block], self.betas, self.hot_factor))
        return moves

    def _cycle(self) -> Indices:
        return interleaved(np.append(self._steps(), self._steps().sum() if self.rungs else 0))
