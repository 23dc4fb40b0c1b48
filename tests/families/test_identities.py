"""One suite for every family: the kernel's arithmetic against the oracle's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from fastbayes.families import _records as records
from tests.families import oracle

CASES = oracle.CASES | oracle.GIVEN_SHARED
COLLAPSIBLE = [*oracle.COLLAPSIBLE, "tied"]

problems = given(n=st.integers(2, 70), d=st.integers(1, 21), seed=st.integers(0, 1000))
collapsible = pytest.mark.parametrize("name", COLLAPSIBLE)


def marginal(case, stats):
    return records.log_marginals(case.kernel, stats)[0]


@collapsible
@problems
def test_marginal_matches_the_oracle(name, n, d, seed):
    case = CASES[name](n, d, seed)
    stats = records.statistics(case.kernel, case.rows)
    assert stats[0, 0] == n
    assert_allclose(marginal(case, stats), case.log_marginal(np.arange(n)), rtol=1e-9, atol=1e-9)


@collapsible
@problems
def test_predictives_multiply_to_the_marginal(name, n, d, seed):
    case = CASES[name](n, d, seed)
    stats, total = np.zeros((1, case.kernel.stats_size)), 0.0
    for row in range(n):
        seat = records.seats(case.kernel, stats)
        total += records.scores(case.kernel, case.rows, seat, predictive=True)[0, row]
        stats = records.with_row(case.kernel, stats, case.rows, row, 1)
    assert_allclose(total, case.log_marginal(np.arange(n)), rtol=1e-9, atol=1e-9)


@collapsible
@problems
def test_leaving_a_row_out(name, n, d, seed):
    case = CASES[name](n, d, seed)
    everyone, row = np.arange(n), seed % n
    whole, rest = case.log_marginal(everyone), case.log_marginal(np.delete(everyone, row))
    assert_allclose(records.member_scores(case.kernel, case.rows)[row], whole - rest, atol=1e-7)
    stats = records.statistics(case.kernel, case.rows)
    removed = records.with_row(case.kernel, stats, case.rows, row, -1)
    assert_allclose(marginal(case, removed), rest, rtol=1e-9, atol=1e-9)
    restored = records.with_row(case.kernel, removed, case.rows, row, 1)
    assert_allclose(marginal(case, restored), whole, rtol=1e-9, atol=1e-9)


@collapsible
@problems
def test_merging_equals_pooling(name, n, d, seed):
    case = CASES[name](n, d, seed)
    labels = np.random.default_rng(seed).integers(4, size=n)
    parts = records.statistics(case.kernel, case.rows, labels, 4)
    merged = records.pooled(case.kernel, parts)
    assert_allclose(marginal(case, merged), case.log_marginal(np.arange(n)), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("d", [1, 3, 17])
@pytest.mark.parametrize("name", CASES)
def test_drawn_likelihoods_average_to_the_predictive(name, d):
    case = CASES[name](41, d, 5)
    seen = np.arange(40)
    stats = records.statistics(case.kernel, case.rows.take(seen))
    drawn = records.draw_parameters(case.kernel, stats.repeat(8000, axis=0), key=1, n_steps=5)
    log_values = records.scores(case.kernel, case.rows.take([40]), drawn, predictive=False)[0:, 0]
    ratios = np.exp(log_values - (case.log_marginal(np.arange(41)) - case.log_marginal(seen)))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(len(ratios)) + 1e-9


@pytest.mark.parametrize("name", CASES)
def test_importance_weights_average_to_the_marginal(name):
    case = CASES[name](7, 2, 3)
    stats = records.statistics(case.kernel, case.rows).repeat(4000, axis=0)
    proposed = records.draw_parameters(case.kernel, stats, key=2, n_steps=0)
    log_weights = records.log_marginals(case.kernel, stats, proposed)
    error = np.exp(log_weights - log_weights.mean()).std() / np.sqrt(len(stats))
    estimate = logsumexp(log_weights) - np.log(len(stats))
    assert abs(estimate - case.log_marginal(np.arange(7))) < 4 * error + 1e-8


@pytest.mark.parametrize("name", CASES)
def test_sampled_rows_have_the_described_moments(name):
    case = CASES[name](25, 3, 4)
    predictive = records.predictives(case.kernel, records.statistics(case.kernel, case.rows))
    (mean,), (covariance,) = records.moments(case.kernel, predictive)
    rows = records.sample_rows(case.kernel, predictive, np.zeros(20_000), key=3) - mean
    products = rows[:, :, None] * rows[:, None, :] - covariance
    for values in (rows, products):
        assert (np.abs(values.mean(axis=0)) <= 4.5 * values.std(axis=0) / np.sqrt(len(rows))).all()
