"""The methods that need no fitted proposal: slice sweeps, the ensemble, and a user's own move."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._ensemble import Differential, Stretch
from ._metropolis import Independence, UserProposal
from ._slice import SliceSweep
from ._walkers import Move, Walkers
from .fitting import lightest_dof
from .modes import Search, guessed_scales
from .proposal import mode_mixture
from .team import Team, Window
from .warm_up import Method, Plan

SCATTERING_SWEEPS = 8


class Slices(Method):
    name = "gibbs"
    first_window = 32

    def __init__(self, team: Team, plan: Plan, rng: np.random.Generator) -> None:
        super().__init__(team, plan, rng)
        team.use(lambda block: [SliceSweep(block, guessed_scales(block.points))])

    def begin(self, search: Search) -> None:
        starts, rows = np.unique(self.team.points, axis=0, return_inverse=True)
        heights = np.empty(len(starts))
        heights[rows] = self.team.log_densities
        scales = np.array(
            [search.axis_scales(*start) for start in zip(starts, heights, strict=True)]
        )
        # The narrowest, so that no chain is thrown out of a mode that it could not find again.
        self.scatter(scales.min(axis=0))
        self.team.use(lambda block: [SliceSweep(block, 3 * scales.min(axis=0))])

    def freeze(self, window: Window) -> None:
        # The widest, so that a chain that was tuned in a narrow place can cross a wide one.
        widths = self.team.gather(0, "widths").max(axis=0)
        self.team.use(lambda block: [SliceSweep(block, widths)])


class Ensemble(Slices):
    """Differential evolution and stretch moves, after slice sweeps have scattered the walkers.

    Those moves cannot take the last walker out of a mode, nor put the first one in, so they would
    weigh modes wrongly. Where there are several, fresh draws from the modes join the cycle.
    """

    name = "ensemble"
    first_window = 64
    settled_size = 20

    def begin(self, search: Search) -> None:
        team = self.team
        modes = search.modes(team.points, team.log_densities, self.rng)
        jumps = mode_mixture(modes, lightest_dof(team.n_dims) / 3, 0.5)
        self.sweep(search, jumps, SCATTERING_SWEEPS)

        def moves(block: Walkers) -> list[Move]:
            return [Differential(block, sigma=0.3), Stretch(block), Independence(block, jumps)]

        team.use(moves, [0, 0, 0, 1] if len(modes) == 1 else [0, 0, 0, 1, 2])
        if self.plan.n_draws is None:
            self.most_spacing = 4 * team.n_dims

    def freeze(self, window: Window) -> None:
        pass


class OwnProposal(Method):
    name = "metropolis"
    is_continuous = False  # it may keep to a lattice or a subspace

    def __init__(
        self, team: Team, plan: Plan, rng: np.random.Generator, proposal: Callable[..., Any]
    ) -> None:
        super().__init__(team, plan, rng)
        team.use(lambda block: [UserProposal(block, proposal, rng.spawn(block.n_walkers))])

    def info(self) -> dict[str, Any]:
        n_steps = max(1, self.team.kernels[0].moves[0].n_steps)
        rate = float(self.team.gather(0, "n_accepted").mean() / n_steps)
        return super().info() | {"acceptance": {"proposal": rate}}
