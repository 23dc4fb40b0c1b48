"""Adaptive Metropolis-Hastings.

A Student-t mixture starts from the modes and is refitted to the draws of all chains. Three moves
share the steps by how far each one jumps for an evaluation: a fresh draw from the mixture, a
partial redraw within one component, and a random walk. Slice sweeps join in while the fit is poor.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..chains.diagnostics import Floats
from ._metropolis import CrankNicolson, Independence, RandomWalk
from ._slice import SliceSweep
from ._student import StudentMixture
from ._walkers import Move, Walkers
from .fitting import Sample, blend, envelope, lightest_dof, refit, within_factor
from .modes import Mode, Search, guessed_scales
from .team import Team, Window
from .warm_up import Method, Plan

FRESH, PARTIAL, WALK, SLICE = range(4)
MOVE_NAMES = ("independence", "crank_nicolson", "random_walk", "slice")
CYCLE = 32
FEWEST_STEPS = np.array([2, 2, 1])
ENVELOPE_SHARE, ANCHOR_SHARE = 0.03, 0.06
GOOD_ACCEPTANCE = 0.65
WORTHWHILE_GAIN = 0.03
SLICED_WINDOWS = 2


def mode_mixture(modes: list[Mode], dof: float, even_share: float) -> StudentMixture:
    """Weigh the modes by their Gaussian masses, but spread a share evenly in case those mislead."""
    log_masses = np.array([mode.log_mass for mode in modes])
    masses = np.exp(log_masses - log_masses.max())
    weights = (1 - even_share) * masses / masses.sum() + even_share / len(modes)
    return StudentMixture(
        weights, [mode.point for mode in modes], [mode.factor for mode in modes], dof
    )


def interleaved(counts: Sequence[int] | Floats) -> Floats:
    """Return a cycle in which each move's steps are spread evenly."""
    moves = np.repeat(np.arange(len(counts)), counts)
    times = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return moves[np.argsort(times, kind="stable")]


class AdaptiveMetropolis(Method):
    name = "metropolis"
    keeps_slices = False

    def __init__(self, team: Team, plan: Plan, rng: np.random.Generator) -> None:
        super().__init__(team, plan, rng)
        n_dims = team.n_dims
        self.first_window = max(64, math.ceil((512 + 16 * n_dims) / team.n_walkers))
        self.most_spacing = max(16, 2 * n_dims)
        self.counts = np.array([24, 4, 4, 0])
        self.log_steps = {PARTIAL: -0.5, WALK: math.log(2.38 / math.sqrt(n_dims))}
        self.anchors: StudentMixture | None = None
        self.previous: Window | None = None
        self.n_windows, self.gain = 0, math.inf
        self.widths = guessed_scales(team.points[0])
        team.use(lambda block: [SliceSweep(block, self.widths)])
        self.installed = False

    def begin(self, search: Search) -> None:
        starts, heights = self.team.points, self.team.log_densities
        modes = search.modes(starts, heights, self.rng)
        self.fit = mode_mixture(modes, lightest_dof(self.team.n_dims), 0.2)
        # Anchors outlive every refit, so a mode that the chains have left can still be reached.
        if len(modes) > 1:
            self.anchors = mode_mixture(modes, 4.0 + self.team.n_dims, 1.0)
        self.widths = 3 * search.axis_scales(starts[heights.argmax()], heights.max())
        self.counts[SLICE] = not all(mode.reached for mode in modes)
        self._install(tuning=True)

    def is_ready(self, window: Window, n_steps: int) -> bool:
        if self._acceptance(FRESH) > GOOD_ACCEPTANCE and window.least_size > 100:
            return True
        if window.least_size < max(200, 10 * self.team.n_dims):
            return False
        planned = (self.plan.n_draws or 0) * self.spacing
        return self.gain < WORTHWHILE_GAIN or n_steps > planned / 8

    def adapt(self, window: Window) -> None:
        self.n_windows += 1
        self._learn_steps()
        poor = self._acceptance(FRESH) < 0.2
        self.counts[SLICE] |= poor and self.n_windows <= SLICED_WINDOWS
        if window.n_draws >= 8:
            self.fit, self.gain = refit(self.fit, *self._train_and_test(window))
        self.previous = window
        self._install(tuning=True)

    def freeze(self, window: Window) -> None:
        self._learn_steps()
        if not self.keeps_slices:
            self.counts[SLICE] = 0
        self._install(tuning=False)

    def info(self) -> dict[str, Any]:
        if not self.installed:
            return super().info()
        used = [move for move in range(len(MOVE_NAMES)) if self.counts[move]]
        return super().info() | {
            "steps_per_cycle": {MOVE_NAMES[move]: int(self.counts[move]) for move in used},
            "acceptance": {MOVE_NAMES[move]: self._acceptance(move) for move in used},
            "n_components": self.fit.n_components,
        }

    def _moves(self, block: Walkers) -> list[Move]:
        return [
            Independence(block, self.proposal),
            CrankNicolson(block, self.proposal, self.log_steps[PARTIAL], jitter=1.0),
            RandomWalk(block, self.walk_factor, self.log_steps[WALK], jitter=1.0),
            SliceSweep(block, self.widths),
        ]

    def _cycle(self) -> Floats:
        return interleaved(self.counts)

    def _install(self, tuning: bool) -> None:
        wide = envelope(self.fit, 1.3, min(8.0, self.fit.dofs[0]))
        parts, shares = [self.fit, wide], [1 - ENVELOPE_SHARE, ENVELOPE_SHARE]
        if self.anchors is not None:
            parts, shares = [*parts, self.anchors], [*shares, ANCHOR_SHARE]
        self.proposal, self.walk_factor = blend(parts, shares), within_factor(self.fit)
        scales = np.linalg.norm(wide.factors[0], axis=1)
        self.team.use(self._moves, self._cycle(), scales if tuning else None)
        self.installed = True

    def _acceptance(self, move: int) -> float:
        n_steps = self.team.kernels[0].moves[move].n_steps
        return float(self.team.gather(move, "n_accepted").mean() / max(1, n_steps))

    def _learn_steps(self) -> None:
        """Pool the walkers' step sizes, and share out the cycle by measured jumps."""
        team = self.team
        for move in self.log_steps:
            self.log_steps[move] = float(np.median(team.gather(move, "log_steps")))
        self.widths = np.median(team.gather(SLICE, "widths"), axis=0)
        costs = [sum(k.moves[move].n_evaluations for k in team.kernels) for move in range(4)]
        jumps = np.array([team.gather(move, "jumps").sum(axis=0) for move in range(4)]) + 1e-300
        # The harmonic mean over coordinates lets the slowest ones decide.
        rates = 1 / (1 / jumps).mean(axis=1) / np.maximum(costs, 1)
        shares = rates[:SLICE] / rates[:SLICE].sum()
        self.counts[:SLICE] = FEWEST_STEPS + np.round(shares**2 / (shares @ shares) * (CYCLE - 5))
        self.counts[SLICE] = rates[SLICE] > rates[:SLICE].max() / 2 if costs[SLICE] else 0

    def _train_and_test(self, window: Window) -> tuple[Sample, Floats]:
        """Hold out the second and fourth quarters of the window, which no fit has seen."""
        n_dims = self.team.n_dims
        quarters = np.array_split(window.points, 4, axis=1)
        pieces, size = [quarters[0], quarters[2]], np.median(window.sizes) / 2
        if self.previous is not None:
            pieces, size = [*pieces, self.previous.points], size + np.median(self.previous.sizes)
        train = np.concatenate([piece.reshape(-1, n_dims) for piece in pieces])
        test = np.concatenate([piece.reshape(-1, n_dims) for piece in quarters[1::2]])
        most = int(min(max(1000, 3 * size), 3000 + 60 * n_dims))
        train, test = (points[:: math.ceil(len(points) / most)] for points in (train, test))
        return Sample(np.ascontiguousarray(train), min(1.0, float(size) / len(train))), test


class Automatic(AdaptiveMetropolis):
    """Also keeps the slice sweeps, where they jump about as far for an evaluation as any move."""

    keeps_slices = True
