"""The mixtures' evidence against nested sampling, and how often its error covers the truth."""

from functools import partial

import numpy as np
from scipy import special

from ..measure import Row, timed
from ..workloads.mixture_evidence import KNOWN, PROBLEMS, fitted, velocities


def nested():
    """Three components with their own variances. The time includes our fit."""
    import dynesty

    y = velocities()

    def from_cube(u):
        gaps = -np.log(u[6:])
        variances = 20 / special.gammaincinv(3, u[3:6])
        return np.concatenate([20 + 10 * special.ndtri(u[:3]), variances, gaps / gaps.sum()])

    def log_likelihood(theta):
        means, variances, weights = theta.reshape(3, 3)
        terms = np.exp(-0.5 * (y - means) ** 2 / variances)
        return np.log(terms @ (weights / np.sqrt(2 * np.pi * variances)) + 1e-300).sum()

    rng = np.random.default_rng(0)
    sampler = dynesty.NestedSampler(log_likelihood, from_cube, 9, sample="rwalk", rstate=rng)
    theirs, _ = timed(partial(sampler.run_nested, print_progress=False))
    peer = f"{sampler.results.logz[-1]:.2f} +- {sampler.results.logzerr[-1]:.2f}"
    for effort in (1, 0.05):
        ours, estimate = timed(lambda e=effort: fitted("galaxies_three").log_evidence(e))
        note = f"{estimate.value:.3f} +- {estimate.error:.3f} against {peer}"
        yield Row(f"galaxies, effort {effort}", "dynesty", ours, theirs, note=note)


def cost():
    """The peer is the model's own fit."""
    for name in PROBLEMS:
        fitting, model = timed(partial(fitted, name))
        seconds, estimate = timed(model.log_evidence)
        note = f"{estimate.value:.3f} +- {estimate.error:.2g}"
        yield Row(name, "fit", seconds, fitting, note=note)


def coverage():
    """Seeds of 100 in which two errors cover the truth. A low effort is the harder test."""
    for name, truth in KNOWN.items():
        model = fitted(name)
        found = [model.set_params(random_state=seed).log_evidence(0.03) for seed in range(100)]
        misses, errors = np.array([(each.value - truth, each.error) for each in found]).T
        note = f"bias {misses.mean():.3f}, sd {misses.std():.3f}, reported {errors.mean():.3f}"
        yield f"{name:<16} {np.sum(np.abs(misses) < 2 * errors)} of 100; {note}"


CASES = {"nested": nested, "cost": cost, "coverage": coverage}
