"""From a regression's prior and scatter to its posterior."""

import math
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ..inference.g_prior import inverse_gamma, uniform_share
from ..inference.weights import Floats
from ..priors import NormalInverseGamma
from ..priors.reading import read_distribution
from .conjugate import Design, LinearPosterior, Noise
from .scatter import Scatter, reciprocal_condition

# g / n ~ InvGamma(shape, scale). Zellner and Siow's (1/2, 1/2) is too narrow for a few rows: its
# 95% intervals cover under 90% of pure noise, and over 99% where the signal is strong.
G_SHAPE, G_SCALE = 1 / 8, 1 / 64
KNOWN = Noise(math.inf)
FLAT_INTERCEPT, FLAT_LOG_VARIANCE = "flat(intercept)", "1/variance"


def default_posterior(
    scatter: Scatter,
    fit_intercept: bool,
    noise: Noise,
    fixed_g: float | None = None,
    g_scale: float = G_SCALE,
) -> LinearPosterior:
    """Zellner's g-prior on the directions in which the columns vary.

    It knows nothing of other directions, and cannot tell signal from noise when the columns fit
    any y exactly. There the standardised coefficients are independent instead, and the share of
    variance that they explain is uniform.
    """
    table = scatter.root if fit_intercept else scatter.uncentred()
    n_free, floors = scatter.n_rows - fit_intercept, scatter.rounding()
    lengths = np.linalg.norm(table, axis=0)
    live = lengths > floors
    inverse_lengths = np.divide(1, lengths, out=np.zeros_like(lengths), where=live)[:-1]
    unit, target = table[:, :-1] * inverse_lengths, table[:, -1] * live[-1]
    size, noise_floors = unit.shape[1], floors[:-1] * inverse_lengths
    axes = None
    if fit_intercept and 0 < size < n_free and _clearly_independent(unit[:size], noise_floors):
        root = inverse_lengths[:, None] * solve_triangular(unit[:size], np.eye(size))
        values, projections, residual = np.ones(size), target[:size], target[size:] @ target[size:]
    else:
        values, right, projections, residual = _rotated(unit, target, noise_floors)
        if len(values) >= n_free > 0:
            root, axes = inverse_lengths, right
        else:
            root, values = inverse_lengths[:, None] * right / values, np.ones(len(values))
    residual = max(residual, floors[-1] ** 2 * live[-1])
    design = Design(
        scatter.mean[:-1] * fit_intercept,
        scatter.mean[-1] * fit_intercept,
        fit_intercept / scatter.weight,
        np.zeros(size),
        root,
        axes,
        values,
        projections,
        residual,
    )
    signal = target @ target
    reach = signal if noise == KNOWN else signal / residual * n_free if residual else 1.0
    if fixed_g is not None or not len(values):
        nodes = np.array([fixed_g or float(scatter.n_rows)]), np.zeros(1)
    elif axes is None:
        nodes = inverse_gamma(G_SHAPE, g_scale * scatter.n_rows, len(values), reach)
    else:
        nodes = uniform_share(scatter.n_rows / live[:-1].sum(), len(values), reach)
    return LinearPosterior.of(design, scatter.n_rows, noise, *nodes)


def explicit_posterior(
    scatter: Scatter, fit_intercept: bool, prior: Any, has_error_bars: bool
) -> LinearPosterior:
    """A prior with one entry for each column leaves the intercept flat, unless X has ones."""
    mean, root, noise = _read(prior, has_error_bars)
    size = len(scatter.mean) - 1
    stated = max(len(value) if np.ndim(value) else 0 for value in (mean, root))
    if stated not in (0, size, size + fit_intercept):
        first = f", or {size + 1} with the intercept first" if fit_intercept else ""
        raise ValueError(f"prior is for {stated} coefficients, but X needs {size}{first}.")
    leading_one = fit_intercept and stated != size
    has_ones = ((scatter.mean == 1) & ~scatter.root.any(axis=0))[:-1].any()
    flat = bool(fit_intercept and not leading_one and not has_ones)
    table = scatter.root if flat else scatter.uncentred()
    if leading_one:
        table = np.column_stack([math.sqrt(scatter.weight) * np.eye(len(table), 1), table])
    mean = np.full(size + leading_one, mean)
    root = root if np.ndim(root) == 2 else np.full(len(mean), root)
    columns = table[:, :-1] * root if root.ndim == 1 else table[:, :-1] @ root
    values, axes, projections, residual = _rotated(
        columns, table[:, -1] - table[:, :-1] @ mean, None
    )
    centre, level = (scatter.mean[:-1], scatter.mean[-1]) if flat else (np.zeros(len(mean)), 0.0)
    design = Design(
        centre,
        level,
        flat / scatter.weight,
        mean,
        root,
        axes,
        values,
        projections,
        residual,
        leading_one,
    )
    return LinearPosterior.of(design, scatter.n_rows, noise, np.ones(1), np.zeros(1))


def _read(prior: Any, has_error_bars: bool) -> tuple[Any, Any, Noise]:
    """Return the prior's mean, a square root of its covariance over s2, and the prior of s2."""
    if isinstance(prior, NormalInverseGamma):
        noise = Noise(prior.shape, prior.scale)
        if np.ndim(prior.precision) < 2:
            return prior.mean, prior.precision**-0.5, noise
        upper = np.linalg.cholesky(prior.precision).T
        return prior.mean, solve_triangular(upper, np.eye(len(upper))), noise
    reading = read_distribution(prior)
    if reading is None or reading.name not in ("norm", "multivariate_normal"):
        raise TypeError(
            "prior must be None, an fb.priors.NormalInverseGamma or, with known error bars, a "
            f"SciPy normal distribution; got {reading.name if reading else repr(prior)}."
        )
    if not has_error_bars:
        raise ValueError(
            "A normal prior says nothing of the noise: pass sd to fit, or make prior an "
            "fb.priors.NormalInverseGamma."
        )
    if reading.name == "norm":
        return reading["loc"], reading["scale"], KNOWN
    return reading["mean"], np.linalg.cholesky(reading["cov"]), KNOWN


def _clearly_independent(upper: Floats, noise_floors: Floats) -> bool:
    return reciprocal_condition(upper) > 1e3 * noise_floors.sum()


def _rotated(
    columns: Floats, target: Floats, noise_floors: Floats | None
) -> tuple[Floats, Floats, Floats, float]:
    """Return the singular values above rounding, their right vectors, and y along and off them."""
    left, values, right = np.linalg.svd(columns, full_matrices=False)
    if noise_floors is not None:
        own_floor = np.finfo(float).eps * max(columns.shape) * values.max(initial=0)
        kept = values > np.maximum(np.abs(right) @ noise_floors, own_floor)
        left, values, right = left[:, kept], values[kept], right[kept]
    projections = target @ left
    return values, right.T, projections, float(np.square(target - left @ projections).sum())
