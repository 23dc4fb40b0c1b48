"""Posteriors that have no closed form: the choice of route, and the result."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..chains.run import ConvergenceWarning
from ..chains.settings import RunSettings
from .fingerprint import Fingerprint, fingerprint_of_arguments
from .monte_carlo.route import simulate
from .quadrature.route import (
    MOST_DIMS,
    integrate,
    normalize_jeffreys,
    sum_over,
)
from .result import Posterior
from .search.modes import survey
from .search.summit import highest_point
from .solution import Solution
from .space.problem import ImproperPosterior, Problem
from .weights import Floats

MOST_ERROR = 0.01


@dataclass(frozen=True)
class Options:
    method: str
    settings: RunSettings
    key: int


def solve(problem: Problem, options: Options) -> Solution:
    space, method = problem.space, options.method
    normalize_jeffreys(space)
    if method != "mcmc" and (summed := sum_over(problem)) is not None:
        return summed
    integrable = space.n_dims <= MOST_DIMS and not space.integer.any()
    if method == "quadrature" and not integrable:
        raise ValueError(
            f'method="quadrature" takes up to {MOST_DIMS} continuous parameters, or discrete ones '
            f'with a million values in all; prior has {space.n_dims}. Use "mcmc".'
        )
    found = survey(problem)
    rng = np.random.default_rng(options.key)
    if method == "mcmc" or not integrable:
        return simulate(problem, found, options.settings, rng)
    solution = integrate(problem, found)
    if solution.evidence.error < MOST_ERROR:
        return solution
    if method == "auto":
        solution = simulate(problem, found, options.settings, rng)
    if solution.draws is not None and solution.draws.converged:
        return solution
    if space.improper and not found.has_neck:
        raise ImproperPosterior(
            "The posterior's integral does not settle, and the prior is improper, so the posterior "
            "probably is too. Give every parameter a proper prior."
        )
    if method == "quadrature":
        warnings.warn(
            f"The quadrature stopped at a relative error of {solution.evidence.error:.2g}. The "
            'density is too rough or too thin for it; use method="mcmc".',
            ConvergenceWarning,
            stacklevel=4,
        )
    return solution


class NumericalPosterior(Posterior):
    """Everything but the modes and the density is worked out at once."""

    def __init__(self, problem: Problem, data: Fingerprint | None, options: Options) -> None:
        solution = solve(problem, options)
        error = solution.evidence.error + sum(block.error for block in problem.space.blocks)
        evidence = replace(
            solution.evidence, error=error, improper=problem.space.improper, data=data
        )
        super().__init__(solution.method, problem.space.shapes, solution.belief, evidence)
        self._problem, self._solution, self._options = problem, solution, options
        self.draws = solution.draws
        self._witness = problem(solution.starts[:1])

    def update(self, data: Any, **per_row: Any) -> Posterior:
        likelihood = self._unchanged().likelihood
        if per_row or not likelihood.batches[0]:
            raise ValueError(
                "update(data) needs a likelihood of the form f(theta, data), given its first data "
                "in fb.posterior, and takes nothing else."
            )
        before, more = self._evidence.data, fingerprint_of_arguments(data)
        pooled = (
            before + more if before and more and len(before.columns) == len(more.columns) else None
        )
        return NumericalPosterior(
            Problem(self._problem.space, likelihood.extended(data)), pooled, self._options
        )

    @property
    def predictive(self) -> Any:
        raise AttributeError(
            "A predictive distribution needs a family as the likelihood. With a function, "
            "simulate data from the rows of sample(n)."
        )

    @cached_property
    def _map(self) -> Floats:
        return self._highest(self._problem.space.log_prior)

    @cached_property
    def _mle(self) -> Floats:
        log_prior = self._problem.space.log_prior
        return self._highest(lambda theta: np.where(log_prior(theta) == -np.inf, -np.inf, 0.0))

    def _highest(self, log_prior: Any) -> Floats:
        problem = self._unchanged()
        return highest_point(
            lambda theta: problem.plus_likelihood(log_prior(theta), theta, strict=False),
            problem.space,
            self._solution.starts,
            self._solution.frame,
        )

    def _log_density(self, theta: Floats) -> Floats:
        problem = self._unchanged()
        logs = problem.plus_likelihood(problem.space.log_prior(theta), theta, strict=False)
        # On a bound, inf - inf and 0 log 0 stand for limits; the values just inside give those.
        edge = ~np.isfinite(logs) & (problem.space.log_prior(theta) > -np.inf)
        if edge.any() and problem.space.size == problem.n_dims:
            axes = problem.space.axes
            inside = np.clip(theta[edge], axes["least"], axes["most"])
            limits = problem.plus_likelihood(problem.space.log_prior(inside), inside, strict=False)
            logs[edge] = np.where(logs[edge] == np.inf, np.inf, limits)
        return logs - self._evidence.value

    def _prior_density(self, entry: int, values: Floats) -> Floats | None:
        block, place, _ = self._problem.space.locate(entry)
        return None if block.improper and len(block.axes) == 1 else block.marginal(place, values)

    def _unchanged(self) -> Problem:
        """A closure made in a loop, or data changed in place, would answer for another model."""
        if not np.allclose(self._problem(self._solution.starts[:1]), self._witness, 1e-9, 1e-6):
            raise RuntimeError(
                "The likelihood no longer gives the values that this posterior was computed from. "
                "Its data, or a variable that it refers to, has changed since; or it is random."
            )
        return self._problem
