"""A fresh guess at the features, by independent component analysis.

A chain often finds the right subspace in the wrong basis, with features such as "half of 1 minus
half of 2". No edit of one or two features mends that. The true features are independent and
two-valued, so they are the directions of that subspace that look least Gaussian.
"""

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats

FITTED_ROWS = 2000
MOST_STEPS = 40
SLAB = 200_000  # multiply-adds


def unmixed(
    table: Floats, loadings: Floats, noise_sd: Floats, covariance: Floats, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Return new features, given the present ones' loadings and covariance."""
    variances, axes = np.linalg.eigh(covariance)
    signal = (axes * np.sqrt(variances.clip(0))).T @ (loadings / noise_sd)
    _, strengths, basis = np.linalg.svd(signal, full_matrices=False)
    # Weaker directions are lost in the noise, whose variance is 1.
    scores = _products(table[:, : len(noise_sd)], basis[strengths**2 > 0.5] / noise_sd)
    scores -= scores.mean(axis=0)
    sample = scores[:: max(1, len(scores) // FITTED_ROWS)]
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    sphering = axes / np.sqrt(variances.clip(0.1))
    sources = _products(scores, (sphering @ _rotation(sample @ sphering, rng)).T)
    # A standardised two-valued variable has its midpoint at half its skewness.
    return sources > np.mean(sources * sources * sources, axis=0) / 2


def _products(rows: Floats, lines: Floats) -> Floats:
    """In slabs too small for BLAS to wake its threads, which would spin on the chains' cores."""
    result, step = np.empty((len(rows), len(lines))), max(64, SLAB // max(lines.size, 1))
    for first in range(0, len(rows), step):
        np.matmul(rows[first : first + step], lines.T, out=result[first : first + step])
    return result


def _rotation(sphered: Floats, rng: np.random.Generator) -> Floats:
    """Maximise the sum of skewness^2 + kurtosis^2 / 4 by fixed-point steps."""
    n, rank = sphered.shape
    rotation = np.linalg.qr(rng.normal(size=(rank, rank)))[0]
    for _ in range(MOST_STEPS):
        sources = sphered @ rotation
        squares = sources * sources
        third = sphered.T @ squares / n
        fourth = sphered.T @ (squares * sources) / n - 3 * rotation
        skewness, kurtosis = (np.sum(rotation * moment, axis=0) for moment in (third, fourth))
        left, _, right = np.linalg.svd(3 * skewness * third + kurtosis * fourth)
        before, rotation = rotation, left @ right
        if np.all(np.abs(np.sum(before * rotation, axis=0)) > 0.9999):
            break
    return rotation
