"""Tables for every family, and the real ones with categories, counts and holes."""

import numpy as np
from scipy import sparse

import fastbayes as fb

from ..measure import shared_file
from .mixtures import labelled, mix

FAMILIES = (
    *("diag", "spherical", "tied", "student_t", "holes", "bernoulli", "binomial", "categorical"),
    *("multinomial", "poisson", "exponential", "mixed"),
)


def with_holes(X, share=0.2, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def family_table(name, n, d=16, K=8, seed=0):
    """Return a family, rows from K of its components, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(K, size=n)
    levels = rng.uniform(0.05, 0.95, (K, d))[labels]
    points = rng.normal(0, 3, (K, d))[labels] + rng.normal(size=(n, d))
    match name:
        case "diag" | "spherical" | "tied":
            return fb.families.Gaussian(name), points, labels
        case "student_t":
            return name, points + rng.standard_t(4, (n, d)), labels
        case "holes":
            return "gaussian", with_holes(points), labels
        case "bernoulli":
            return name, rng.binomial(1, 0.03 + 0.94 * (levels > 0.5)), labels
        case "binomial":
            return fb.families.Binomial(10), rng.binomial(10, levels), labels
        case "categorical":
            usual = rng.random((n, d)) < 0.7
            return name, np.where(usual, 5 * levels, 5 * rng.random((n, d))).astype(int), labels
        case "multinomial":
            return name, sparse.csr_array(rng.poisson(12 * levels**4)), labels
        case "poisson":
            return name, rng.poisson(20 * levels), labels
        case "exponential":
            return name, rng.exponential(1000.0**levels), labels
    codes = rng.binomial(3, levels[:, d // 2 :])
    family = {tuple(range(d // 2, d)): "categorical"}
    return family, np.hstack([points[:, : d // 2], codes]), labels


def categorical_frame(name, seed=0):
    """housevotes or mushroom, shuffled, and its classes."""
    import pandas as pd

    frame = pd.read_csv(shared_file(f"{name}.csv")).sample(frac=1, random_state=seed)
    return frame.iloc[:, 1:], frame.iloc[:, 0].to_numpy()


def word_counts():
    X, y = labelled("sms_spam", most_rows=None)
    return sparse.csr_array(X), y


def gappy_mix(n, d, K):
    """The rows, and a copy with a fifth of the cells removed."""
    X = mix(n, d, K).X
    return X, with_holes(X)


def noisy_curve(n, seed=0):
    """x, y, and the curve without its noise, whose spread grows tenfold."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 8, n)
    curve = np.sin(x) + 0.3 * x
    return x[:, None], curve + rng.normal(size=n) * (0.05 + 0.06 * x), curve
