"""Awkward tables and arguments at every call of the mixtures, their plots and the drop-in."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import fastbayes as fb
from fastbayes.dropin.sklearn import BayesianGaussianMixture
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt, counts, numbers

pytestmark = [pytest.mark.hardening, pytest.mark.filterwarnings("ignore:The last of the")]

SHORT = {"n_chains": 2, "n_warmup": 4, "n_draws": 8, "random_state": 0}
X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [8]], 20, axis=0)

SAMPLERS = st.sampled_from(["auto", "collapsed", "blocked"])
SHARED = {
    "sampler": SAMPLERS | st.sampled_from(["gibbs", None]),
    "clusters": st.sampled_from(["auto", "modes", "components", 3]),
    "screen": st.sampled_from(["auto", True, False, 1.5]),
    "n_chains": counts,
    "n_warmup": counts,
    "n_draws": counts,
    "n_jobs": counts,
    "max_time": numbers,
    "random_state": counts,
}
OWN = {
    fb.DirichletProcessMixture: {
        "alpha": numbers,
        "discount": st.floats(0, 1) | numbers,
        "truncation": counts,
    },
    fb.FiniteMixture: {"n_components": counts, "weight_concentration": numbers},
}


def some_of(strategies):
    names = st.lists(st.sampled_from(sorted(strategies)), max_size=3, unique=True)
    return names.flatmap(lambda names: st.fixed_dictionaries({n: strategies[n] for n in names}))


def check_fitted(model, X):
    assert np.array_equal(model.labels_, model.predict(X))
    assert_finite(model.weights_, model.means_, model.covariances_, model.draws_.array)
    assert_finite(model.score_samples(X), model.predict_proba(X), model.coclustering())
    assert_finite(model.sample(5), attempt(model.impute, X), attempt(model.impute, X, 2))
    assert "nan" not in model.summary().split("Clusters:")[0]


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(list(OWN)), SAMPLERS, awkward.tables())
def test_any_table(kind, sampler, X):
    model = attempt(kind(sampler=sampler, **SHORT).fit, X)
    if model is not REFUSED:
        attempt(check_fitted, model, X)


@settings(max_examples=4 * settings().max_examples)
@given(st.sampled_from(list(OWN)), st.data())
def test_any_arguments(kind, data):
    model = attempt(kind(**SHORT | data.draw(some_of(SHARED | OWN[kind]))).fit, X)
    if model is not REFUSED:
        check_fitted(model, X)


@pytest.fixture(scope="module")
def model():
    return attempt(fb.DirichletProcessMixture(**SHORT).fit, X)


@given(awkward.tables(columns=st.sampled_from([2, 2, 2, 1, 3])), numbers | st.floats(0, 1))
def test_any_new_rows(model, rows, level):
    for call in (model.predict_proba, model.score_samples, model.impute, model.coclustering):
        assert_finite(attempt(call, rows))
    assert_finite(attempt(model.density, rows, level))
    assert_finite(attempt(model.predict, rows, sd=level))


@given(counts, counts, awkward.arrays(st.integers(0, 41)) | numbers)
def test_any_counts_and_selections(model, count, seed, selection):
    assert_finite(attempt(model.sample, count, random_state=seed))
    assert_finite(attempt(model.impute, X, count, random_state=seed))
    assert_finite(attempt(model.coclustering, selection))


@settings(max_examples=settings().max_examples // 2)
@given(awkward.tables(), st.none() | counts, numbers | st.floats(0, 1))
def test_any_plot(X, column, level):
    model = attempt(fb.DirichletProcessMixture(**SHORT).fit, X)
    if model is not REFUSED:
        ax = plt.figure().subplots()
        attempt(fb.plot.clusters, model, columns=column, ax=ax)
        attempt(fb.plot.density, model, column=column, level=level, ax=ax)
        assert attempt(fb.plot.n_clusters, model, ax=ax) is ax
        assert attempt(fb.plot.coclustering, model, ax=ax) is ax
        plt.close(ax.figure)


DROPIN = {
    "n_components": counts,
    "covariance_type": st.sampled_from(["full", "tied", "diag", "spherical"]),
    "weight_concentration_prior": numbers,
    "mean_precision_prior": numbers,
    "degrees_of_freedom_prior": numbers,
    "reg_covar": numbers,
    "mean_prior": awkward.arrays(2),
    "covariance_prior": numbers | awkward.arrays(2) | awkward.arrays(2, 2),
}


@given(st.just(X) | awkward.tables(st.integers(1, 9)), some_of(DROPIN))
def test_the_drop_in(X, arguments):
    model = BayesianGaussianMixture(**{"n_components": 2, "random_state": 0} | arguments)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if attempt(model.fit, X) is not REFUSED:
            assert_finite(model.weights_, model.means_, model.covariances_, model.precisions_)
            assert_finite(model.predict_proba(X), model.score_samples(X), model.sample(3))
