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
from ..weights import Floats, normalized
from .belief import Cellular
from .cubature import Cubature

MOST_DIMS = 3
FAR = 1e8  # widths of the peak; only rounding or the budget ends a tail that is still heavy there
MOST_LATTICE_POINTS = 1_000_000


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


def lattice(space: Space) -> list[Floats] | None:
    """Return each parameter's values, if all are discrete and there are few enough to sum."""
    blocks = [block for block in space.blocks if isinstance(block, Independent)]
    if not space.integer.all():
        return None
    low, high = np.concatenate([block.support for block in blocks], axis=1).astype(float)
    if math.prod((high - low + 1).tolist()) > MOST_LATTICE_POINTS:
        return None
    return [np.arange(first, last + 1) for first, last in zip(low, high, strict=True)]


def sum_over(problem: Problem, values: list[Floats]) -> Solution:
    points = np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, len(values))
    logs = problem.strictly(points)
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
