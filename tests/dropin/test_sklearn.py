import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import mixture
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastbayes.dropin.sklearn import BayesianGaussianMixture
from fastbayes.mixture import fitting

KINDS = ("full", "tied", "diag", "spherical")
WEIGHTS = ("dirichlet_process", "dirichlet_distribution")
X, TRUTH = make_blobs([150, 100, 50], centers=[[0, 0], [0, 30], [30, 0]], random_state=0)


def both(rows=X, **arguments):
    classes = (BayesianGaussianMixture, mixture.BayesianGaussianMixture)
    return [each(random_state=0, **arguments).fit(rows) for each in classes]


@parametrize_with_checks([BayesianGaussianMixture()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_signature_is_scikit_learns():
    theirs = inspect.signature(mixture.BayesianGaussianMixture)
    assert inspect.signature(BayesianGaussianMixture) == theirs


@pytest.mark.filterwarnings("error::fastbayes.ConvergenceWarning")
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", KINDS)
def test_attributes_and_methods_have_scikit_learns_shapes(kind, weights):
    ours, theirs = both(
        n_components=6, covariance_type=kind, weight_concentration_prior_type=weights
    )
    for name in {name for name in vars(theirs) if name.endswith("_")} - {
        "lower_bound_",
        "lower_bounds_",
    }:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    assert len(ours.lower_bounds_) == ours.n_iter_ and ours.lower_bounds_[-1] == ours.lower_bound_
    for name in ("predict", "predict_proba", "score_samples", "score"):
        mine, other = (np.asarray(getattr(each, name)(X)) for each in (ours, theirs))
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
    assert adjusted_rand_score(ours.predict(X), TRUTH) > 0.98
    np.testing.assert_allclose(ours.weights_, [1 / 2, 1 / 3, 1 / 6, 0, 0, 0], atol=0.02)
    np.testing.assert_allclose(ours.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(ours.predict_proba(X).argmax(axis=1), ours.predict(X))
    rows, labels = ours.sample(3000)
    assert (ours.predict(rows) == labels).mean() > 0.98
    # scikit-learn's own formulas, on our attributes.
    gaps = mixture.BayesianGaussianMixture.score_samples(ours, X) - ours.score_samples(X)
    assert np.abs(gaps).mean() < 0.1
    root = ours.precisions_cholesky_
    if kind in ("full", "tied"):
        np.testing.assert_allclose(ours.precisions_, np.linalg.inv(ours.covariances_))
        np.testing.assert_allclose(np.triu(root) @ root.mT, ours.precisions_)
    else:
        np.testing.assert_allclose([root**2, 1 / ours.covariances_], [ours.precisions_] * 2)


@pytest.mark.parametrize(
    "kind, scale",
    [
        ("full", [[900.0, 200], [200, 300]]),
        ("tied", [[900.0, 200], [200, 300]]),
        ("diag", [900.0, 300]),
        ("spherical", 600.0),
    ],
)
def test_a_strong_prior_moves_the_answer_as_it_does_in_scikit_learn(kind, scale):
    ours, theirs = both(
        X[TRUTH < 2],
        n_components=2,
        covariance_type=kind,
        mean_prior=[3.0, 14.0],
        mean_precision_prior=4.0,
        degrees_of_freedom_prior=100.0,
        covariance_prior=scale,
    )
    order = np.argsort(-theirs.weights_)
    expected = theirs.covariances_ if kind == "tied" else theirs.covariances_[order]
    np.testing.assert_allclose(ours.means_, theirs.means_[order], atol=0.1)
    np.testing.assert_allclose(ours.covariances_, expected, rtol=0.05, atol=0.05)


@pytest.mark.parametrize("explicit", [{}, {"mean_precision_prior": 0.01}])
@pytest.mark.parametrize("kind", KINDS)
def test_constant_and_repeated_columns_leave_the_precisions_finite(kind, explicit):
    rows = np.column_stack([X, X[:, 0], np.full(len(X), 7.0)])
    model = BayesianGaussianMixture(
        n_components=3, covariance_type=kind, random_state=0, **explicit
    )
    assert adjusted_rand_score(model.fit_predict(rows), TRUTH) > 0.98
    assert np.isfinite(model.precisions_).all() and model.means_[0, 3] == pytest.approx(7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_larger_concentration_occupies_more_components(weights):
    occupied = []
    for concentration in (1e-3, 1e5):
        model = BayesianGaussianMixture(
            n_components=5,
            weight_concentration_prior_type=weights,
            weight_concentration_prior=concentration,
            random_state=0,
        )
        occupied.append(model.fit(X[TRUTH == 2]).mixture_.draws_["n_components"].mean())
    assert occupied[0] < 1.2 and occupied[1] > 4


@settings(max_examples=6)
@given(st.integers(-8, 8))
def test_the_default_answer_follows_the_units(power):
    model = BayesianGaussianMixture(random_state=0).fit(X[TRUTH == 0] * 10.0**power)
    expected = np.cov(X[TRUTH == 0].T)
    np.testing.assert_allclose(model.covariances_[0] / 100.0**power, expected, atol=0.06)


@pytest.mark.parametrize(
    "arguments, rows",
    [
        ({"n_components": 0}, X),
        ({"n_components": 5}, X[:3]),
        ({"covariance_type": "round"}, X),
        ({"init_params": "best"}, X),
        ({"mean_prior": [0.0]}, X),
        ({"degrees_of_freedom_prior": 0.5}, X),
        ({"covariance_prior": [[1, 2], [2, 1]]}, X),
        ({}, X[:1]),
        ({}, X * [1, np.nan]),
    ],
)
def test_errors_are_scikit_learns(arguments, rows):
    with pytest.raises(ValueError) as theirs:
        mixture.BayesianGaussianMixture(**arguments).fit(rows)
    with pytest.raises(theirs.type) as ours:
        BayesianGaussianMixture(**arguments).fit(rows)
    assert str(ours.value)[:20] == str(theirs.value)[:20]


@pytest.mark.slow
def test_disagreement_raises_scikit_learns_warning(monkeypatch):
    monkeypatch.setattr(fitting.Diagnosis, "converged", False)
    with pytest.warns(ConvergenceWarning) as caught:
        assert not BayesianGaussianMixture(n_components=2).fit(X[:10]).converged_
    assert len(caught) == 1


def test_frames_searches_and_pickles():
    frame = pd.DataFrame(X, columns=["a", "b"]).sample(frac=1, random_state=0)
    with pytest.raises(NotFittedError):
        BayesianGaussianMixture().predict(frame)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        grid = {"n_components": [1, 3]}
        best = GridSearchCV(BayesianGaussianMixture(random_state=0), grid, cv=2).fit(frame)
    model = pickle.loads(pickle.dumps(best.best_estimator_))
    assert model.n_components == 3 and model.score(frame) == best.score(frame)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])
