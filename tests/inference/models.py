"""Small log likelihoods whose integrals are known."""

import math

import numpy as np
from scipy import stats

from fastbayes.priors import Flat


def flat(n_dims):
    return Flat(np.full(n_dims, -np.inf))


def log_normal(x, mean, sd):
    z = np.atleast_1d((x - mean) / sd)
    return -0.5 * (z @ z) - len(z) * np.log(sd * math.sqrt(2 * math.pi))


def correlated(scales, correlation):
    """A normalized Gaussian whose mean is 3 standard deviations from 0."""
    size = len(scales)
    whitener = np.linalg.inv(np.linalg.cholesky(correlation + (1 - correlation) * np.eye(size)))
    constant = np.log(np.diag(whitener) / scales).sum()
    return lambda theta: constant + log_normal(whitener @ (theta / scales - 3), 0, 1)


def two_modes(n_dims, first_sd, second_sd, second=6.0):
    """80% of the mass at -4 in every coordinate, and 20% at `second`."""

    def log_likelihood(theta):
        a = math.log(0.8) + log_normal(theta, -4, first_sd)
        return np.logaddexp(a, math.log(0.2) + log_normal(theta, second, second_sd))

    return log_likelihood, stats.uniform(np.full(n_dims, -20), 40), -n_dims * math.log(40)


def assert_covers(post, truth, rounding=1e-9):
    evidence = post.log_evidence()
    assert abs(evidence.value - truth) <= 3 * evidence.error + rounding
