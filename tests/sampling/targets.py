"""Densities whose answers are known, and the checks against those answers."""

import numpy as np
from scipy import special, stats

from fastbayes.chains.diagnostics import mcse_mean


def assert_mean(values, truth):
    """Within 4.5 Monte Carlo errors, for values of shape (chain, draw, ...)."""
    scores = (values.mean(axis=(0, 1)) - truth) / mcse_mean(values)
    assert np.abs(scores).max() < 4.5, scores


class Skewed:
    """Three dependent, skewed coordinates that can be drawn exactly, and undone again."""

    mixing = np.array([[1.0, 0.0, 0.0], [0.8, 0.6, 0.0], [-1.0, 2.0, 3.0]])
    unmixing = np.linalg.inv(mixing)
    shape = 2.0

    def log_density(self, points):
        logs = points @ self.unmixing.T
        return (self.shape * logs - np.exp(np.minimum(logs, 700))).sum(axis=-1)

    def draw(self, n_points, rng):
        return np.log(rng.gamma(self.shape, size=(n_points, 3))) @ self.mixing.T

    def least_p_value(self, points):
        """For independent points: of each coordinate, and of their joint spread."""
        uniforms = special.gammainc(self.shape, np.exp(points @ self.unmixing.T))
        radii = stats.chi2.cdf((special.ndtri(uniforms) ** 2).sum(axis=1), 3)
        return min(stats.kstest(column, "uniform").pvalue for column in [*uniforms.T, radii])


def standard_normal(x):
    return -(x @ x) / 2


def two_modes(x, distance=20.0):
    """80% at 0 with sd 1, and 20% at ``distance`` on every axis with sd 0.5."""
    near = np.log(0.8) - x @ x / 2
    far = np.log(0.2) + len(x) * np.log(2) - 2 * (x - distance) @ (x - distance)
    return np.logaddexp(near, far)
