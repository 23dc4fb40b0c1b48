"""Linear data with correlated columns, of which a quarter matter."""

import numpy as np


def linear(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))
    coefficients = rng.normal(size=d) * (np.arange(d) < min(max(1, d // 4), 10))
    return X, X @ coefficients + rng.normal(size=n)
