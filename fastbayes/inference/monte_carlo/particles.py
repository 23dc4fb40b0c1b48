"""Draws and evidence where there are several modes, by two passes of tempering.

The first pass starts from the prior and fits a mixture to the posterior; it is skipped where the
modes' own Gaussians fit well. The second starts from that mixture and the modes, and holds them
fixed, so the modes' weights owe nothing to the first. While its islands disagree, or its weights
have a heavy tail, the mixture is refitted to their particles and the second pass starts again.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from ...chains._control import Control
from ...chains.run import Budget, run_chains
from ...chains.settings import RunSettings
from ...sampling._student import StudentMixture
from ...sampling.fitting import Sample, blend, envelope, refit
from ..estimate import Estimate
from ..search.modes import Survey
from ..search.shapes import mixture_of
from ..space.problem import Likelihood, Problem
from ..weights import Floats, normalized, pareto_tail
from .tempered import Islands

FIRST_ISLANDS, MOST_ISLANDS, ISLAND_SIZE = 16, 128, 320
MOST_FITTED = 6000
WILD_TAIL = 1 / 3  # past this index, the scatter of the weights is itself unreliable
WARY_SHARES = [0.55, 0.35, 0.1]  # a fit to particles has tails that are too light
GOOD_ERROR, GOOD_EFFICIENCY, LEAST_WEIGHT = 0.05, 0.5, 1e-8


def run_particles(
    problem: Problem,
    found: Survey,
    settings: RunSettings,
    rng: np.random.Generator,
    agree: Callable[[Floats], bool],
) -> tuple[Floats, Estimate]:
    """Return free points of shape (island, particle, coordinate), and the evidence."""
    run = _Run(problem, found, settings.n_draws or ISLAND_SIZE, rng)
    n_islands = None if settings.n_chains is None else max(2, settings.n_chains)

    def settled() -> bool:
        is_wild = not run.refitted and pareto_tail(run.log_weights)[0] > WILD_TAIL
        run.misfit = settings.n_draws is None and (is_wild or not agree(run.points()))
        return not run.misfit and run.evidence().error < GOOD_ERROR

    budget = Budget(FIRST_ISLANDS, MOST_ISLANDS)
    run_chains([run], replace(settings, n_draws=n_islands), budget, settled)
    return run.points(), run.evidence()


class _Run:
    """To the run loop, this is one chain whose draws are whole islands."""

    def __init__(
        self, problem: Problem, found: Survey, island_size: int, rng: np.random.Generator
    ) -> None:
        self.problem, self.found, self.island_size, self.rng = problem, found, island_size, rng
        self.batches: list[Islands] = []
        self.log_weights = np.empty(0)  # of every proposal, before any tempering
        self.misfit, self.refitted, self.earlier = False, False, 0.0

    def warm_up(self, control: Control) -> None:
        with np.errstate(all="ignore"):
            modes = mixture_of(self.found.peaks)
            mixture, efficiency = self._reweighted(modes)
            if self.found.crowded or efficiency < GOOD_EFFICIENCY:
                both = blend([self._explored(modes, control), modes], [0.7, 0.3])
                mixture = self._reweighted(both)[0]
        self._propose_from(mixture, [0.85, 0.12, 0.03])

    def _propose_from(self, mixture: StudentMixture, shares: list[float]) -> None:
        heavy = StudentMixture(mixture.weights**0.5, mixture.means, 1.2 * mixture.factors, 4.0)
        self.mixture = mixture
        self.proposal = blend([mixture, heavy, envelope(mixture, 1.3, 4.0)], shares)

    def _refit(self) -> None:
        """Let the particles walk into what the mixture missed, and fit it to them."""
        with np.errstate(all="ignore"):
            self.batches[-1].move(self.proposal, 3.0)
            points, mixture = self.batches[-1].points, self.mixture
            points = points[:, :: math.ceil(points[..., 0].size / MOST_FITTED)]
            train, test = (
                np.concatenate(part) for part in np.split(points, [len(points) * 3 // 4])
            )
            for _ in range(3):
                mixture = refit(mixture, Sample(train, 0.4), test)
            self._propose_from(
                blend([mixture, mixture_of(self.found.peaks)], [0.97, 0.03]), WARY_SHARES
            )
            self.mixture = mixture

    def points(self) -> Floats:
        return np.concatenate([batch.points for batch in self.batches])

    def draw(self, n_draws: int, control: Control) -> None:
        if self.misfit and n_draws >= FIRST_ISLANDS:  # max_time may allow too few to start again
            self.earlier = self.evidence().value
            self._refit()
            self.batches, self.log_weights, self.refitted = [], np.empty(0), True
        points = self.proposal.sample(n_draws * self.island_size, self._key())
        points = points.reshape(n_draws, self.island_size, -1)
        with np.errstate(all="ignore"):
            islands = Islands(self.problem, _scorer(self.proposal), points, self.rng, control)
            self.log_weights = np.append(self.log_weights, islands.log_weights())
            islands.temper(self.proposal, 0.6 if self.refitted else 0.08, learn=False)
            islands.move(self.proposal, 2.0 if self.refitted else 1.5)
        self.batches.append(islands)
        control.add_work(n_draws)

    def evidence(self) -> Estimate:
        logs = np.concatenate([batch.log_evidences for batch in self.batches])
        weights, log_total = normalized(logs)
        # Widened so that two errors cover as often as they would with a known variance.
        widening = stdtrit(len(logs) - 1, ndtr(2)) / 2
        scatter = weights.std(ddof=1) * math.sqrt(len(logs)) * widening
        value = float(log_total) - math.log(len(logs))
        # What a refit changed is a measure of what the next one might.
        change = min(abs(value - self.earlier) / 2, 2 * scatter) if self.refitted else 0.0
        error = math.hypot(scatter, pareto_tail(self.log_weights)[1], change)
        return Estimate(value, error, "tempered SMC")

    def _reweighted(self, mixture: StudentMixture) -> tuple[StudentMixture, float]:
        """Refit the weights by importance sampling, and say how efficient that sampling was."""
        points = mixture.sample(max(2000, 50 * mixture.n_components), self._key())
        fitted, _, shares = mixture.score(points)
        importance = normalized(self.problem(points) - fitted)[0]
        gains = np.ones(mixture.n_components)
        for _ in range(10):
            gains *= (importance / (shares @ gains + 1e-300)) @ shares / mixture.weights
        weights = gains * mixture.weights
        kept = weights > LEAST_WEIGHT
        parts = weights, mixture.means, mixture.factors, mixture.dofs
        efficiency = 1 / float(importance @ importance) / len(points)
        return StudentMixture(*(part[kept] for part in parts)), efficiency

    def _explored(self, modes: StudentMixture, control: Control) -> StudentMixture:
        """Temper from the prior, or from well around the modes if it cannot be drawn from."""
        space, count = self.problem.space, max(1000, 60 * self.problem.n_dims)
        reference: Callable[[Floats], Floats]
        if any(
            block.quantiles(np.full((1, len(block.axes)), 0.5)) is None for block in space.blocks
        ):
            wide = envelope(modes, 3.0, 3.0)
            reference, points = _scorer(wide), wide.sample(count, self._key())
        else:
            reference = Problem(space, Likelihood())
            points = space.scatter(self.rng.random((count, space.n_dims)))
            low, middle, high = np.quantile(points, [0.16, 0.5, 0.84], axis=0)
            wide = StudentMixture([1.0], [middle], [np.diag((high - low) / 2 + 1e-100)], 6.0)
        if np.mean(self.problem(points) > -np.inf) < 0.02:
            wide, reference, points = modes, _scorer(modes), modes.sample(count, self._key())
        pilot = Islands(self.problem, reference, points[None], self.rng, control)
        mixture = pilot.temper(wide, 0.3, learn=True)
        pilot.move(mixture, 1.0)
        return pilot.fitted(mixture)

    def _key(self) -> int:
        return int(self.rng.integers(2**63))


def _scorer(mixture: StudentMixture) -> Callable[[Floats], Floats]:
    return lambda points: mixture.score(points)[0]
