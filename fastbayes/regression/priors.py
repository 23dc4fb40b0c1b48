"""From a regression's prior and scatter to its posterior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..inference.g_prior import inverse_gamma, uniform_share
from ..inference.scatter import LEAST_GRAM_RCOND, Scatter, reciprocal_condition
from ..inference.weights import Floats
from ..priors import NormalInverseGamma
from ..priors.reading import read_distribution
from .conjugate import Design, LinearPosterior, Noise

# g / n ~ InvGamma(shape, scale). Zellner and Siow's (1/2, 1/2) is too narrow for a few rows: its
# 95% intervals cover under 90% of pure noise, and over 99% where the signal is strong.
G_SHAPE, G_SCALE = 1 / 8, 1 / 64
# Above this many columns to a row, least squares has over 1.25 times the noise's squared error.
CROWDED = 1 / 5
KNOWN = Noise(math.inf)
FLAT_INTERCEPT, FLAT_LOG_VARIANCE = "flat(intercept)", "1/variance"


def default_posterior(scatter: Scatter, fit_intercept: bool, noise: Noise) -> LinearPosterior:
    """Zellner's g-prior where rows are plenty, averaged with independent coefficients where not.

    Zellner's prior shrinks every direction alike, even one in which the columns hardly vary. Its
    error therefore explodes as the columns' rank nears the number of rows. So the other prior's
    probability rises from 0 to 1 as the rank goes from a fifth of the rows to all. Under it the
    standardised coefficients are independent, and the share of variance they explain is uniform.
    """
    n_rows, n_free = scatter.n_rows, scatter.n_distinct - fit_intercept
    design = _standardised(scatter, fit_intercept, len(scatter.mean) - 1 > CROWDED * n_free)
    rank = len(design.projections)
    chance = _chance_of_independence(rank, n_free)
    if chance == 0:
        return _zellner(design, n_rows, noise, None, G_SCALE)
    # Where the columns can fit any y, a row's copy would pass for proof that there is no noise.
    n_counted = scatter.n_distinct if chance == 1 and noise != KNOWN else n_rows
    reach = _reach(design, n_rows, noise) / min(1.0, design.singular_values.min()) ** 2
    nodes = uniform_share(n_rows / np.count_nonzero(design.root), rank, reach)
    independent = LinearPosterior.of(design, n_counted, noise, *nodes)
    if chance < 1:
        return independent.blended(_zellner(design, n_rows, noise, None, G_SCALE), chance)
    return independent if n_counted == n_rows else replace(independent, log_evidence=math.inf)


def subset_posterior(scatter: Scatter, g: float | None, g_scale: float) -> LinearPosterior:
    """Zellner's prior alone, with a fixed g or with g / n ~ InvGamma(1/8, ``g_scale``)."""
    return _zellner(_standardised(scatter, True, False), scatter.n_rows, Noise(), g, g_scale)


def _chance_of_independence(rank: int, n_free: int) -> float:
    """It rises late, since that prior charges little for a column that resembles the others."""
    start = max(2, CROWDED * n_free)
    if rank >= max(n_free, 1):
        return 1.0
    return ((rank - start) / (n_free - start)) ** 4 if rank > start else 0.0


def _standardised(scatter: Scatter, fit_intercept: bool, wants_axes: bool) -> Design:
    """The columns at unit length, along their singular vectors; or whitened, if that will do."""
    table = scatter.root if fit_intercept else scatter.uncentred()
    floors, lengths = scatter.rounding(), np.sqrt(np.vecdot(table.T, table.T))
    live = lengths > floors
    root = np.divide(1, lengths, out=np.zeros(len(lengths)), where=live)[:-1]
    unit, target = table[:, :-1] * root, table[:, -1] * live[-1]
    size, noise_floors = len(root), floors[:-1] * root
    if (
        fit_intercept
        and not wants_axes
        and 0 < size < len(unit)
        and _clearly_independent(unit[:size], noise_floors)
    ):
        root, axes = root[:, None] * lapack.dtrtri(unit[:size])[0], None
        values, projections, residual = np.ones(size), target[:size], target[size:] @ target[size:]
    else:
        values, axes, projections, residual = _rotated(unit, target, noise_floors)
    return Design(
        scatter.mean[:-1] * fit_intercept,
        scatter.mean[-1] * fit_intercept,
        fit_intercept / scatter.weight,
        np.zeros(size),
        root,
        axes,
        values,
        projections,
        max(residual, floors[-1] ** 2 * live[-1]),
    )


def _zellner(
    design: Design, n_rows: int, noise: Noise, fixed_g: float | None, g_scale: float
) -> LinearPosterior:
    rank = len(design.projections)
    if design.axes is not None:
        root = design.directions / design.singular_values
        design = replace(design, root=root, axes=None, singular_values=np.ones(rank))
    if fixed_g is not None or not rank:
        nodes = np.array([fixed_g or float(n_rows)]), np.zeros(1)
    else:
        nodes = inverse_gamma(G_SHAPE, g_scale * n_rows, rank, _reach(design, n_rows, noise))
    return LinearPosterior.of(design, n_rows, noise, *nodes)


def _reach(design: Design, n_rows: int, noise: Noise) -> float:
    """The largest g that the data could favour."""
    total = float(design.projections @ design.projections) + design.residual
    return total if noise == KNOWN else total / design.residual * n_rows if total else 1.0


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
        return prior.mean, lapack.dtrtri(upper)[0], noise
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


def _svd(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """By the rows' Gram matrix, which is several times faster, if they are far from dependent."""
    used = np.flatnonzero(columns.any(axis=1))
    if 32 < len(used) <= columns.shape[1]:
        rows = columns[used]
        squares, vectors = np.linalg.eigh(rows @ rows.T)
        if squares[0] > LEAST_GRAM_RCOND**2 * squares[-1]:
            left, values = np.zeros((len(columns), len(used))), np.sqrt(squares)
            left[used] = vectors
            return left, values, (vectors / values).T @ rows
    return np.linalg.svd(columns, full_matrices=False)


def _rotated(
    columns: Floats, target: Floats, noise_floors: Floats | None
) -> tuple[Floats, Floats, Floats, float]:
    """Return the singular values above rounding, their right vectors, and y along and off them."""
    left, values, right = _svd(columns)
    if noise_floors is not None:
        own_floor = np.finfo(float).eps * max(columns.shape) * values.max(initial=0)
        kept = values > np.maximum(np.abs(right) @ noise_floors, own_floor)
        left, values, right = left[:, kept], values[kept], right[kept]
    projections = target @ left
    return values, right.T, projections, float(np.square(target - left @ projections).sum())
