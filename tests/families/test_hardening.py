"""Awkward tables and priors under every family, through the mixtures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fastbayes as fb
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt
from tests.families.strategies import problems

pytestmark = pytest.mark.hardening

SHORT = {"n_chains": 1, "n_warmup": 4, "n_draws": 8, "n_jobs": 1, "random_state": 0}


def assert_complete(cells):
    for copy in cells if isinstance(cells, list) else [] if cells is REFUSED else [cells]:
        for value in np.asarray(copy, dtype=object).ravel():
            assert not pd.isna(value) and (not isinstance(value, float) or np.isfinite(value))


@settings(max_examples=8 * settings().max_examples)
@given(problems(), st.sampled_from(["auto", "blocked"]))
def test_any_table_and_prior(problem, sampler):
    model = fb.DirichletProcessMixture(problem.family, problem.prior, sampler=sampler, **SHORT)
    if attempt(model.fit, problem.X, **problem.per_row) is REFUSED:
        return
    assert_finite(model.weights_, model.means_, model.covariances_, model.draws_.array)
    assert_complete(attempt(model.sample, 5)[0])
    assert attempt(model.predict, problem.X, **problem.per_row) is not REFUSED
    attempt(model.summary)
    for X in (problem.X, problem.new):
        for method in (model.score_samples, model.predict_proba):
            assert_finite(attempt(method, X, **problem.per_row))
        for n_draws in (None, 2):
            assert_complete(attempt(model.impute, X, n_draws, **problem.per_row))


@given(
    st.sampled_from([fb.families.StudentT, fb.families.Binomial, fb.families.Categorical])
    | st.sampled_from([fb.families.Gaussian, lambda sd: fb.families.Gaussian(sd=sd)]),
    awkward.numbers | awkward.arrays(awkward.row_counts) | awkward.tables(),
)
def test_any_settings(kind, setting):
    if (family := attempt(kind, setting)) is not REFUSED:
        X = np.arange(7.0)[:, None] % 2
        if (model := attempt(fb.FiniteMixture(2, family, **SHORT).fit, X)) is not REFUSED:
            assert_finite(model.score_samples(X), model.means_, model.covariances_)


@pytest.mark.parametrize(
    ("family", "prior", "X", "message"),
    [
        ("auto", None, [5.1e-300, 4.9e-300, 5.6e-300, 1e8, 4.5e-300], "times its spread"),
        ("poisson", stats.gamma(1e300), [0, 1], "prior's shape"),
        ("bernoulli", stats.beta(1e-300, 1), [0, 1], "prior's a and b"),
        ("exponential", None, [1e-300, 2e-300], "units"),
        (fb.families.Gaussian(sd=1e-300), None, [0, 1], "sd is typically"),
    ],
)
def test_what_a_double_cannot_hold_is_refused(family, prior, X, message):
    with pytest.raises(ValueError, match=message):
        fb.DirichletProcessMixture(family, prior, **SHORT).fit(np.array(X)[:, None])


@pytest.mark.parametrize(
    ("covariance", "prior"),
    [
        ("full", {"mean": stats.norm(0, 1e3), "variance": stats.invgamma(1e-4, scale=1e-4)}),
        ("diag", fb.priors.NormalInverseGamma(0, 1e-6, 1e-4, 1e-4)),
        ("tied", fb.priors.NormalInverseWishart(1e14, 7, 24, 7)),
    ],
)
def test_vague_and_distant_priors(covariance, prior):
    X = np.random.default_rng(0).normal(size=(16, 17 if covariance == "tied" else 1))
    model = fb.FiniteMixture(3, fb.families.Gaussian(covariance), prior, **SHORT)
    attempt(model.fit, X)
    assert_finite(model.score_samples(X), model.means_, model.covariances_, model.sample(2000))
