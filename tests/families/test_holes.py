"""Missing cells under a full covariance, against SciPy's marginals and conditionals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import fastbayes as fb
from fastbayes.families import _records as records
from fastbayes.rows.table import Table

# The family, and the degrees of freedom of its predictive after n rows and of its parameters.
FAMILIES = {
    "full": (fb.families.Gaussian(), lambda n: n + 4, np.inf),
    "tied": (fb.families.Gaussian("tied"), lambda n: np.inf, np.inf),
    "student": (fb.families.StudentT(5), lambda n: n + 4, 5),
}


def fitted(name, d, count, rng):
    """A model with the statistics of `count` components of 12 rows."""
    x = rng.normal(size=(12 * count, d)) @ rng.normal(size=(d, d)) + rng.normal(size=d)
    table = Table.from_columns(tuple(x.T))
    prior = fb.priors.NormalInverseWishart(0, 0.5, d + 3, 0.8 * np.eye(d) + 0.4)
    model, _ = FAMILIES[name][0].prepare(table, prior)
    labels = np.arange(len(x)) % count
    return model, records.statistics(model.kernel(), model.rows(table), labels, count)


def marginal_log_density(row, mean, covariance, dof):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    shape = covariance[np.ix_(seen, seen)] * (1 - 2 / dof)
    return stats.multivariate_t(mean[seen], shape, dof).logpdf(row[seen])


@pytest.mark.parametrize("predictive", [True, False])
@pytest.mark.parametrize("name", FAMILIES)
@given(d=st.integers(1, 19), count=st.integers(1, 18), seed=st.integers(0, 1000))
def test_scores_are_marginal_densities(name, predictive, d, count, seed):
    rng = np.random.default_rng(seed)
    model, table = fitted(name, d, count, rng)
    kernel = model.kernel()
    if predictive:
        lines, dof = records.predictives(kernel, table), FAMILIES[name][1](12)
    else:
        lines, dof = records.draw_parameters(kernel, table, seed), FAMILIES[name][2]
    x = 2 * rng.normal(size=(37, d))
    x[rng.random(x.shape) < rng.choice([0, 0.3, 0.9], (37, 1))] = np.nan
    scores = records.scores(kernel, model.rows(Table.from_columns(tuple(x.T))), lines, predictive)
    means, covariances = records.moments(kernel, lines)
    for k, row in zip(rng.integers(count, size=8), rng.integers(37, size=8), strict=True):
        expected = marginal_log_density(x[row], means[k], covariances[k], dof)
        assert_allclose(scores[k, row], expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("name", ["full", "tied"])
def test_drawn_cells_have_the_conditional_moments(name):
    model, table = fitted(name, 5, 1, np.random.default_rng(0))
    row, n = np.array([np.nan, 1.0, np.nan, -2.0, np.nan]), 20_000
    rows = model.rows(Table.from_columns(tuple(np.tile(row, (n, 1)).T)))
    kernel = model.kernel(rows)
    assert kernel.has_latents and not kernel.collapsible and not kernel.bounded
    parameters = records.draw_parameters(kernel, table, 1)
    records.draw_latents(kernel, rows, np.zeros(n), parameters, 2)
    each = records.statistics(kernel, rows, np.arange(n), n)
    filled = each[:, 8:13]  # the origin of one row's moments is that row
    (mean,), (covariance,) = records.moments(kernel, parameters)
    seen = ~np.isnan(row)
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    rest = (covariance - slopes @ covariance[seen])[np.ix_(~seen, ~seen)]
    gaps = filled - mean - slopes @ (row - mean)[seen]
    white = np.linalg.solve(np.linalg.cholesky(rest), gaps[:, ~seen].T)
    assert_allclose(gaps[:, seen], 0, atol=1e-12)
    assert_allclose(white.mean(axis=1), 0, atol=4 / np.sqrt(n))
    assert_allclose(np.cov(white), np.eye(3), atol=4 * np.sqrt(2 / n))
