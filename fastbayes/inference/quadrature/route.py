"""The quadrature route: cubature over continuous parameters, or a sum over discrete ones."""

import math
from contextlib import suppress

import numpy as np

from ..beliefs import Points
from ..estimate import Estimate
from ..search.modes import Survey, survey
from ..solution import Solution
from ..space.blocks import Independent
from ..space.fisher import Information
from ..space.parameters import Space
from ..space.problem import Likelihood, Problem
from ..weights import normalized
from .belief import Cellular
from .cubature import Cubature, beside_mass

MOST_DIMS = 3
FAR = 1e8  # widths of the peak; only rounding or the budget ends a tail that is still heavy there
MOST_LATTICE_POINTS = 1_000_000
LEFT_OUT = 1e-8


def integrate(problem: Problem, found: Survey) -> Solution:
    integral = Cubature(problem, found.peaks).run()
    if problem.space.improper:
        free, weights = integral.nodes()
        beyond = np.abs(free - integral.tiling.centre) > np.ptp(found.points, axis=0) + FAR * (
            np.linalg.norm(integral.tiling.frame, axis=1)
        )
        if (shares := weights @ beyond).max() > 0.02:
            problem.refuse(int(shares.argmax()), "its mass keeps spreading")
    evidence = Estimate(integral.log_total, integral.error, "quadrature")
    belief = Cellular(integral, problem.space, found.points)
    return Solution("quadrature", belief, evidence, found.points, found.peaks[0].factor)


def sum_over(problem: Problem) -> Solution | None:
    """Sum over every value of the parameters, if all are discrete and the values are few enough.

    An endless range doubles until it holds the prior, and its last doubling has added no mass.
    """
    blocks = [block for block in problem.space.blocks if isinstance(block, Independent)]
    if not problem.space.integer.all():
        return None
    support = np.concatenate([block.support for block in blocks], axis=1).astype(float)
    middle = np.hstack([block.quantiles(np.full((1, len(block.axes)), 0.5)) for block in blocks])
    outer, reach = np.where(np.isfinite(support), support, middle), np.array([[-1], [1]])
    while True:
        inner, outer = outer, np.clip(outer + reach * (np.ptp(outer, axis=0) + 8), *support)
        if not math.prod((np.ptp(outer, axis=0) + 1).tolist()) <= MOST_LATTICE_POINTS:
            return None
        values = [np.arange(first, last + 1) for first, last in outer.T]
        points = np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, len(values))
        is_new = ((points < inner[0]) | (points > inner[1])).any(axis=1)
        if is_new.any() and np.exp(problem.space.log_prior(points)).sum() < 1 - LEFT_OUT:
            continue
        logs = problem(points)
        if not is_new.any() or logs[is_new].max() < logs.max() + math.log(LEFT_OUT / len(logs)):
            break
    grid = logs.reshape([len(each) for each in values])
    problem.strictly(points[beside_mass(grid[None], logs.max()).ravel()])
    if logs.max() == -np.inf:
        raise ValueError("The likelihood is 0 at every value that the prior allows.")
    weights, log_total = normalized(logs)
    starts = points[np.argsort(-logs)[: min(8, (logs > -np.inf).sum())]]
    belief = Points(points, weights, discrete=True)
    return Solution("quadrature", belief, Estimate(float(log_total)), starts, np.eye(len(values)))


def normalize_jeffreys(space: Space) -> None:
    """Divide each Jeffreys prior by its integral, where that can be shown to be finite."""
    for block in space.blocks:
        if not isinstance(block, Information) or not block.improper:
            continue
        if len(block.axes) <= MOST_DIMS and block.may_be_proper():
            alone = Problem(Space(block), Likelihood())
            with suppress(ArithmeticError, ValueError):
                integral = Cubature(alone, survey(alone).peaks, block.error).run()
                if integral.error < 1e-3:
                    block.normalize(integral.log_total, integral.error)
