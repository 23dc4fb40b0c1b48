"""Draws and evidence where there is one mode: `fb.sample`, and a bridge to a fitted mixture."""

import math
from dataclasses import asdict, replace

import numpy as np

from ...chains.draws import Draws
from ...chains.settings import RunSettings
from ...sampling._student import StudentMixture
from ...sampling.driver import DEFAULT_CHAINS, sample
from ...sampling.fitting import Sample, refit
from ..bridge import bridge
from ..estimate import Estimate
from ..search.shapes import Peak, mixture_of
from ..space.problem import Problem
from ..weights import Floats

BATCHED_CHAINS = 16
GOOD_ESS, CHEAP_EVALUATIONS = 4000, 400_000
GOOD_FIT = 0.4  # the spread of the log of posterior over proposal
MOST_FITTED, MOST_BRIDGED = 8000, 40_000


def run_markov_chains(
    problem: Problem, peaks: list[Peak], settings: RunSettings, rng: np.random.Generator
) -> tuple[Draws, Estimate]:
    """Return draws of the free coordinates, and the evidence."""
    space, n_dims = problem.space, problem.n_dims
    n_chains = settings.n_chains or (
        BATCHED_CHAINS if problem.density.vectorized else DEFAULT_CHAINS
    )
    shape = mixture_of(peaks)
    starts = shape.sample(n_chains, int(rng.integers(2**63)))
    starts[problem(starts) < peaks[0].height - 5 * n_dims] = peaks[0].point
    starts[: len(peaks)] = [peak.point for peak in peaks[:n_chains]]
    names = None if any(block.joint for block in space.blocks) else space.shapes

    def run(starts: Floats, n_draws: int | None) -> Draws:
        keywords = asdict(replace(settings, n_chains=n_chains, n_draws=n_draws))
        draws = sample(problem.density, starts, names=names, random_state=rng, **keywords)
        problem.n_evaluations += draws.info["n_evaluations"]
        return draws

    draws = run(starts, settings.n_draws)
    if draws.converged and settings.n_draws is None and settings.max_time is None:
        # Converged chains may still leave each mean uncertain by a twentieth of its sd.
        more = min(GOOD_ESS / draws.ess().min(), CHEAP_EVALUATIONS / draws.info["n_evaluations"])
        if more > 3:
            draws = run(draws.array[:, -1], math.ceil(more * draws.n_draws))
    return draws, _bridged(problem, draws, shape, rng)


def _bridged(
    problem: Problem, draws: Draws, shape: StudentMixture, rng: np.random.Generator
) -> Estimate:
    """Bridge to the peaks' own Gaussians if they fit well.

    Otherwise the first half of each chain refits them, and only the second half is bridged.
    """
    assert draws.log_density is not None
    points, heights = (_thinned(each, MOST_BRIDGED) for each in (draws.array, draws.log_density))

    def log_ratios(points: Floats, heights: Floats) -> Floats:
        return heights - shape.score(points.reshape(-1, problem.n_dims))[0].reshape(heights.shape)

    half, count = heights.shape[1] // 2, max(1000, heights.size // 4)
    if half >= 8 and log_ratios(points, heights).std() > GOOD_FIT:
        train, test = (
            _thinned(part, MOST_FITTED).reshape(-1, problem.n_dims)
            for part in np.array_split(points[:, :half], [half * 3 // 4], axis=1)
        )
        worth = np.nan_to_num(np.median(draws.ess())) * 3 / 8 / len(train)
        shape = refit(shape, Sample(train, float(np.clip(worth, 1e-3, 1))), test)
        points, heights, count = points[:, half:], heights[:, half:], 2 * count
    proposals = shape.sample(count, int(rng.integers(2**63)))
    estimate = bridge(log_ratios(points, heights), log_ratios(proposals, problem(proposals)))
    return Estimate(*estimate, "bridge sampling")


def _thinned(values: Floats, most: int) -> Floats:
    return values[:, :: math.ceil(values.shape[0] * values.shape[1] / most)]
