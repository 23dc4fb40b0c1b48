import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import fastbayes as fb
from fastbayes.inference.fingerprint import fingerprint


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(0.01, 5)), min_size=1, max_size=6))
def test_probabilities_are_a_softmax(pairs):
    values, prior = np.array(pairs).T
    result = fb.compare(dict(enumerate(map(fb.Estimate, values))), prior=dict(enumerate(prior)))
    expected = special.log_softmax(values + np.log(prior))
    assert_allclose(list(result.log_probabilities.values()), expected, atol=1e-9)
    assert_allclose(list(result.probabilities.values()), np.exp(expected), atol=1e-9)


def test_errors_are_carried_through():
    values, errors = np.array([0, -0.5, -2]), np.array([0.03, 0.04, 0])
    result = fb.compare(dict(enumerate(map(fb.Estimate, values, errors))))
    noisy = special.softmax(np.random.default_rng(0).normal(values, errors, (20_000, 3)), axis=1)
    assert_allclose(list(result.errors.values()), noisy.std(axis=0), rtol=0.03)
    assert result.bayes_factor(0, 1).error == pytest.approx(0.05)
    assert result.bayes_factor(1, 0).log == -0.5


def test_only_shared_improper_factors_cancel():
    both = fb.Estimate(-1, improper=("1/variance", "flat(intercept)"))
    assert fb.bayes_factor(both, fb.Estimate(-3, improper=both.improper[::-1])).log == 2
    for other in [(), ("1/variance",)]:
        with pytest.raises(ValueError, match=r"improper.*flat\(intercept\)"):
            fb.bayes_factor(both, fb.Estimate(-3, improper=other))


def test_every_pair_must_share_its_data():
    models = {
        "unknown": fb.Estimate(0),
        "b": fb.Estimate(0, data=fingerprint([1, 2])),
        "c": fb.Estimate(0, data=fingerprint([1, 3])),
    }
    with pytest.raises(ValueError, match="'b' and 'c' were fitted to different data"):
        fb.compare(models)


class Stub:
    def __init__(self, value, prediction, **attributes):
        self.log_evidence = lambda: value
        self.predict = self.predict_proba = self.score_samples = lambda X: np.array(prediction)
        vars(self).update(attributes)


def test_classes_and_densities_are_averaged_and_clusters_are_not():
    def pair(**attributes):
        first, second = Stub(np.log(3), [[0.6, 0.4]], **attributes), Stub(0, [[0, 1]], **attributes)
        return fb.compare({"a": first, "b": second})

    classifiers = pair(classes_=np.array(["no", "yes"]))
    assert_allclose(classifiers.predict_proba(None), [[0.45, 0.55]])
    assert classifiers.predict(None) == ["yes"]
    mixtures = pair(labels_=[0])
    assert np.exp(mixtures.score_samples(None))[0, 0] == pytest.approx(0.75 * np.exp(0.6) + 0.25)
    with pytest.raises(TypeError, match="cluster labels"):
        mixtures.predict(None)


@pytest.mark.parametrize(
    ("models", "prior", "message"),
    [
        ({}, None, "models"),
        ({"a": 3.0}, None, "'a' must have log_evidence"),
        ({"a": fb.Estimate(0)}, {"b": 1}, "prior"),
        ({"a": fb.Estimate(0)}, [-1], "prior"),
        ({"a": fb.Estimate(0)}, [0.5, 0.5], "prior"),
        ({"a": fb.Estimate(-np.inf)}, None, "probability 0"),
    ],
)
def test_bad_input_is_named(models, prior, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fb.compare(models, prior)
