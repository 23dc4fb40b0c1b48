"""Simulated sums of overlapping patterns."""

import numpy as np


def four_patterns():
    """A frame, a cross, a diagonal band and a block, as overlapping 6 x 6 images."""
    row, column = np.indices((6, 6))
    frame = np.maximum(abs(row - 2), abs(column - 2)) == 2
    cross = (row == 3) | (column == 3)
    band = (column - row >= 0) & (column - row <= 1)
    block = (row >= 3) & (column <= 2)
    return np.array([frame, cross, band, block], float).reshape(4, 36)


def noisy_sums(patterns, n_rows, seed=0, share=0.5, noise=0.5):
    """Return rows, and which patterns each has."""
    rng = np.random.default_rng(seed)
    features = rng.random((n_rows, len(patterns))) < share
    return features @ patterns + rng.normal(0, noise, (n_rows, patterns.shape[1])), features


def worst_error(components, patterns):
    """The largest relative distance from a pattern to its closest component."""
    distances = np.linalg.norm(patterns[:, None] - components, axis=2).min(axis=1, initial=np.inf)
    return np.max(distances / np.linalg.norm(patterns, axis=1))
