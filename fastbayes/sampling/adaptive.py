"""Adaptive Metropolis-Hastings.

A Student-t mixture starts from the modes and is refitted to the draws of all chains. Three moves
share the steps by how far each one jumps for an evaluation: a fresh draw from the mixture, a
partial redraw within one component, and a random walk. Slice sweeps join in while the fit is poor.

Jumps say nothing of places that the mixture does not reach. So where it is thin, local moves get a
fixed share, the next fit favours those places, and the run goes on until they are well visited.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from ..chains.diagnostics import Floats
from ._metropolis import CrankNicolson, Independence, RandomWalk
from ._slice import SliceSweep
from ._walkers import Move, Walkers
from .coverage import Coverage
from .fitting import Sample, blend, envelope, lightest_dof, within_factor
from .modes import Mode, Search, guessed_scales
from .proposal import Fit, mode_mixture
from .team import Indices, Team, Window
from .warm_up import Method, Plan

FRESH, PARTIAL, WALK, SLICE, HOP = range(5)
MOVE_NAMES = ("independence", "crank_nicolson", "random_walk", "slice", "mode_hop")
CYCLE = 32
MOSTLY_FRESH = (28, 3, 1)
FEWEST_STEPS, FEWEST_STEPS_IF_THIN = np.array([2, 2, 1]), np.array([4, 4, 10])
GOOD_ACCEPTANCE = 0.65
SMALL_GAIN, LARGE_GAIN = 0.03, 0.25
STRANDED_LOG_WEIGHT = 4.0
SLICED_WINDOWS = 2
FIRST_SWEEPS = 32
LEAST_WINDOW_SIZE = 200
FEWEST_WINDOW_VISITS, FEWEST_KEPT_VISITS = 4, 10
THIN_MEMORY = 2  # windows: one can miss the thin places by luck


def interleaved(counts: Indices) -> Indices:
    """Return a cycle in which each move's steps are spread evenly."""
    moves = np.repeat(np.arange(len(counts)), counts)
    times = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return moves[np.argsort(times, kind="stable")]


class AdaptiveMetropolis(Method):
    name = "metropolis"
    keeps_slices = False
    can_thaw = True

    def __init__(self, team: Team, plan: Plan, rng: np.random.Generator) -> None:
        super().__init__(team, plan, rng)
        n_dims = team.n_dims
        self.first_window = max(64, math.ceil((512 + 16 * n_dims) / team.n_walkers))
        self.most_spacing = max(16, 2 * n_dims)
        self.counts = np.array([*MOSTLY_FRESH, 0, 0])
        self.log_steps = {PARTIAL: -0.5, WALK: math.log(2.38 / math.sqrt(n_dims))}
        self.refitted = False
        self.coverages: deque[Coverage] = deque(maxlen=THIN_MEMORY)
        self.kept_log_weights: list[Floats] = []
        self.previous: Window | None = None
        self.n_windows, self.gain = 0, math.inf
        self.widths = guessed_scales(team.points[0])
        team.use(lambda block: [SliceSweep(block, self.widths)])
        self.stretch: tuple[Floats, ...] = ()
        self.installed = False

    def begin(self, search: Search) -> None:
        starts, heights = self.team.points, self.team.log_densities
        modes = search.modes(starts, heights, self.rng)
        self.fit = Fit(mode_mixture(modes, lightest_dof(self.team.n_dims), 0.2))
        self._know(modes)
        if all(mode.reached for mode in modes) or self.plan.n_warmup == 0:
            self.widths = 3 * search.axis_scales(modes[0].point, modes[0].height)
        else:
            window = self.sweep(search, self.hops, FIRST_SWEEPS).later_half()
            self.widths = np.median(self.team.gather(0, "widths"), axis=0)
            self.fit, self.counts[SLICE] = self.fit.improved(*self._train_and_test(window)), 1
        self._install(tuning=True)

    @property
    def is_thin(self) -> bool:
        return any(coverage.is_thin for coverage in self.coverages)

    def is_ready(self, window: Window, n_steps: int) -> bool:
        n_draws = window.log_densities.size * window.spacing
        if self.coverages[-1].n_visits < FEWEST_WINDOW_VISITS:
            return False
        if self._acceptance(FRESH) > GOOD_ACCEPTANCE and window.least_size > max(50, n_draws / 4):
            return True
        if window.least_size < LEAST_WINDOW_SIZE:
            return False
        planned = (self.plan.n_draws or 0) * self.spacing
        worthwhile = SMALL_GAIN if n_steps < planned / 8 else LARGE_GAIN
        return self.gain < worthwhile * max(1, self.team.n_dims / 10)

    def adapt(self, window: Window) -> None:
        self.n_windows += 1
        self._learn_steps(window)
        poor = self._acceptance(FRESH) < 0.2
        self.counts[SLICE] |= poor and self.n_windows <= SLICED_WINDOWS
        if window.n_draws >= 8:
            train, test = self._train_and_test(window)
            before, self.fit = self.fit.merit(test), self.fit.improved(train, test)
            self.gain = self.fit.merit(test) - before
            self.refitted = True
        self.previous = window
        self.counts[SLICE] |= self.fit.is_treacherous
        self._install(tuning=True)

    def freeze(self, window: Window) -> None:
        self._learn_steps(window)
        if not self.refitted and not self.is_thin and self._acceptance(FRESH) > GOOD_ACCEPTANCE:
            self.counts[:SLICE] = MOSTLY_FRESH
        self.counts[SLICE] = self.keeps_slices and (self.counts[SLICE] or self.fit.is_treacherous)
        self._install(tuning=False)

    def thaw(self) -> None:
        self.kept_log_weights.clear()
        self._install(tuning=True)

    def watch(self, window: Window, kept: bool) -> None:
        if self.installed:
            log_weights = self._log_weights(window.points, window.log_densities)
            if kept:
                self.kept_log_weights.append(log_weights)
            else:
                self.coverages.append(Coverage(log_weights))

    def doubt(self) -> str:
        if (
            self.installed
            and Coverage(np.hstack(self.kept_log_weights)).n_visits < FEWEST_KEPT_VISITS
        ):
            return "Some of the mass lies where the chains seldom go, so more may have been missed."
        return ""

    def info(self) -> dict[str, Any]:
        if not self.installed:
            return super().info()
        used = [move for move in range(len(MOVE_NAMES)) if self.counts[move]]
        return super().info() | {
            "steps_per_cycle": {MOVE_NAMES[move]: int(self._steps()[move]) for move in used},
            "acceptance": {MOVE_NAMES[move]: self._acceptance(move) for move in used},
            "n_components": self.fit.mixture.n_components,
            "warped": self.fit.warp is not None,
            "n_modes": len(self.modes),
        }

    def _know(self, modes: list[Mode]) -> None:
        """Hops outlive every refit, so a mode that all chains have left can still be reached."""
        self.modes, self.hops = modes, mode_mixture(modes, 4.0 + self.team.n_dims, 0.5)
        self.counts[HOP] = 2 * (len(modes) > 1)

    def finds_new_modes(self) -> bool:
        """Climb from any walker that stands where proposals are far too rare."""
        team, fit = self.team, self.fit
        if not self.modes[0].reached or fit.warp is not None:
            return False
        weights = self._log_weights(team.points, team.log_densities)
        stranded = weights > weights.min() + STRANDED_LOG_WEIGHT + math.sqrt(team.n_dims)
        if not stranded.any():
            return False
        search = Search(team.density, team.control)
        found = search.extended(self.modes, team.points[stranded], team.log_densities[stranded])
        self.n_search_evaluations += search.n_evaluations
        new = [mode for mode in found[len(self.modes) :] if mode.reached]
        if new:
            self._know(self.modes + new)
            added = mode_mixture(new, fit.plain.dofs[0], 0.5)
            self.fit = Fit(blend([fit.plain, added], [0.8, 0.2]))
        return bool(new)

    def _moves(self, block: Walkers) -> list[Move]:
        return [
            Independence(block, self.proposal, self.fit.warp),
            CrankNicolson(block, self.proposal, self.fit.warp, self.log_steps[PARTIAL], jitter=1.0),
            RandomWalk(block, self.walk_factor, self.log_steps[WALK], jitter=1.0),
            SliceSweep(block, self.widths, *self.stretch),
            Independence(block, self.hops),
        ]

    def _cycle(self) -> Indices:
        return interleaved(self._steps())

    def _steps(self) -> Indices:
        """A sweep takes about 5 evaluations for each coordinate; keep those under half."""
        repeats = math.ceil(5 * self.team.n_dims / CYCLE) if self.counts[SLICE] else 1
        return np.where(np.arange(len(self.counts)) == SLICE, 1, repeats) * self.counts

    def _install(self, tuning: bool) -> None:
        self.proposal = self.fit.proposal(cautious=self.refitted)
        self.walk_factor = within_factor(self.fit.plain)
        scales = np.linalg.norm(envelope(self.fit.plain, 1.0, 4.0).factors[0], axis=1)
        self.team.use(self._moves, self._cycle(), scales if tuning else None)
        self.installed = True

    def _acceptance(self, move: int) -> float:
        n_steps = self.team.kernels[0].moves[move].n_steps
        return float(self.team.gather(move, "n_accepted").mean() / max(1, n_steps))

    def _log_weights(self, points: Floats, log_densities: Floats) -> Floats:
        rows, warp = points.reshape(-1, self.team.n_dims), self.fit.warp
        rows, log_jacobians = (rows, 0.0) if warp is None else warp(rows)
        logs = self.proposal.score(rows)[0] + log_jacobians
        return log_densities - logs.reshape(log_densities.shape)

    def _learn_steps(self, window: Window) -> None:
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
        fewest = FEWEST_STEPS_IF_THIN if self.is_thin else FEWEST_STEPS
        spare = CYCLE - fewest.sum()
        self.counts[:SLICE] = fewest + np.round(shares**2 / (shares @ shares) * spare)
        slices_pay = costs[SLICE] and rates[SLICE] > rates[:SLICE].max() / 2
        self.counts[SLICE] = slices_pay or self.is_thin
        if self.counts[SLICE] or self.fit.is_treacherous:
            low, centres, high = np.quantile(window.points, [0.25, 0.5, 0.75], axis=(0, 1))
            self.stretch = centres, np.maximum(2 * (high - low), self.widths)

    def _train_and_test(self, window: Window) -> tuple[Sample, Floats]:
        """Hold out the second and fourth quarters of the window, which no fit has seen."""
        quarters = window.split(4)
        pieces, size = quarters[::2], np.median(window.sizes) / 2
        if self.previous is not None:
            pieces, size = [*pieces, self.previous], size + np.median(self.previous.sizes)
        most = int(min(max(1000, 3 * size), 3000 + 60 * self.team.n_dims))
        train, test = (self._chosen(Window.joined(x), most) for x in (pieces, quarters[1::2]))
        return Sample(train, min(1.0, float(size) / len(train))), test

    def _chosen(self, window: Window, most: int) -> Floats:
        points = window.points.reshape(-1, self.team.n_dims)
        if not self.is_thin:
            return np.ascontiguousarray(points[:: math.ceil(len(points) / most)])
        return points[Coverage(self._log_weights(points, window.log_densities)).emphasised(most)]


class Automatic(AdaptiveMetropolis):
    """Also keeps the slice sweeps, where they jump about as far for an evaluation as any move."""

    keeps_slices = True
