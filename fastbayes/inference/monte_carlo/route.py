"""The MCMC route: Markov chains for one smooth mode, and tempered particles for anything else."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...chains.draws import Draws
from ...chains.outcome import check_room, warn_unconverged
from ...chains.settings import RunSettings
from ..beliefs import Points
from ..search.modes import Survey
from ..solution import Solution
from ..space.parameters import Space
from ..space.problem import Problem
from ..weights import Floats
from .chains import run_markov_chains
from .particles import run_particles

LEAST_MODE_SHARE = 1e-6


def simulate(
    problem: Problem, found: Survey, settings: RunSettings, rng: np.random.Generator
) -> Solution:
    space, best = problem.space, found.peaks[0]
    check_room(settings.n_chains or 16, settings.n_draws or 1, space.size)
    least = best.log_mass + np.log(LEAST_MODE_SHARE)
    modes = [peak for peak in found.peaks if peak.log_mass > least and not peak.above_neck]
    # Climbs stall at many places in a neck, and only the chains can warp a funnel straight.
    tempered = ((len(modes) > 1 or found.crowded) and not found.has_neck) or space.integer.any()
    if tempered:
        free, evidence = run_particles(
            problem, found, settings, rng, lambda free: _in_parameters(space, free).converged
        )
        draws = _in_parameters(space, free)
    else:
        with _draws_in_parameters(space):
            chains, evidence = run_markov_chains(problem, modes or [best], settings, rng)
        free, draws = chains.array, _in_parameters(space, chains.array, chains.converged)
        draws.info = chains.info
    rows = free.reshape(-1, space.n_dims)
    problem.check_proper(rows, np.full(len(rows), 1 / len(rows)))
    if tempered and not draws.converged:
        warn_unconverged(draws, "Raise n_draws or max_time, or reparameterise the model.")
    draws.info |= {"n_modes": max(1, len(modes)), "n_evaluations": problem.n_evaluations}
    dims = [space.locate(entry)[2] for entry in range(space.size)]
    belief = Points(draws.flat, discrete=[dim is not None and space.integer[dim] for dim in dims])
    starts = np.vstack([found.points[:8], rows[:: len(rows) // 8 + 1] if tempered else rows[:0]])
    return Solution("mcmc", belief, evidence, starts, best.factor, draws)


def _in_parameters(space: Space, free: Floats, converged: bool | None = None) -> Draws:
    theta = space.theta(free).reshape(*free.shape[:2], space.size)
    if converged is None:  # an integer that the data pin down has no diagnostics
        moving = np.ptp(theta, axis=(0, 1)) > 0
        converged = Draws(theta[:, :, moving]).converged if moving.any() else all(space.integer)
    return Draws(theta, space.shapes, converged=converged)


@contextmanager
def _draws_in_parameters(space: Space) -> Iterator[None]:
    """Restate the draws that an error carries."""
    try:
        yield
    except BaseException as error:
        if isinstance(draws := getattr(error, "draws", None), Draws):
            error.draws = _in_parameters(space, draws.array, False)  # type: ignore[attr-defined]
        raise
