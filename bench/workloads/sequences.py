"""Simulated hidden Markov sequences."""

import numpy as np


def markov_path(n_steps, n_states, stay, rng):
    """Each step stays with this probability, or else moves to any other state."""
    moves = (rng.random(n_steps) > stay) * rng.integers(1, max(n_states, 2), n_steps)
    return (rng.integers(n_states) + np.cumsum(moves)) % n_states


def gaussian_sequence(n_steps, n_states, d, seed=0, gap=5.0, stay=0.95):
    """Return steps and their states. The closest means are ``gap`` standard deviations apart."""
    rng = np.random.default_rng(seed)
    means = np.arange(n_states, dtype=float)[:, None] if d == 1 else rng.normal(size=(n_states, d))
    distances = np.linalg.norm(means[:, None] - means, axis=2)
    means *= gap / distances[distances > 0].min()
    states = markov_path(n_steps, n_states, stay, rng)
    return means[states] + rng.normal(size=(n_steps, d)), states
