"""Awkward tables, labels and weights at every call of naive Bayes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastbayes as fb
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt
from tests.families.strategies import problems, rarely

pytestmark = [pytest.mark.hardening, pytest.mark.filterwarnings("ignore::UserWarning")]

LABELS = [[0, 1, 2], [5], [-1, 2**62], ["a", "b"], [True, False], [0.0, 1.0], ["a", 1], [None, 1]]


def labels(n):
    chosen = st.sampled_from(LABELS[:6]) | st.sampled_from(LABELS)
    return chosen.map(lambda values: [values[row % len(values)] for row in range(n)])


def check_fitted(model, X, per_row):
    if (chances := attempt(model.predict_proba, X, **per_row)) is not REFUSED:
        assert np.allclose(chances.sum(axis=1), 1)
        assert_finite(attempt(model.predict_log_proba, X, **per_row))
        assert np.isin(model.predict(X, **per_row), model.classes_).all()
    if (evidence := attempt(model.log_evidence)) is not REFUSED:
        assert_finite(evidence.value)
    assert "nan" not in model.summary()


@settings(max_examples=8 * settings().max_examples)
@given(problems(), st.data())
def test_any_table_and_prior(problem, data):
    n, model = np.shape(problem.X)[0], fb.NaiveBayes(problem.family, problem.prior)
    y, weights = data.draw(labels(n)), None
    if data.draw(rarely):
        weights = data.draw(awkward.arrays(n) | awkward.numbers)
    if attempt(model.fit, problem.X, y, weights, **problem.per_row) is not REFUSED:
        for X in (problem.X, problem.new):
            check_fitted(model, X, problem.per_row)
        attempt(model.partial_fit, problem.new, data.draw(labels(n)), **problem.per_row)
        check_fitted(model, problem.X, problem.per_row)


anything = awkward.numbers | awkward.arrays(2) | awkward.arrays(6) | awkward.tables(6)


@settings(max_examples=4 * settings().max_examples)
@given(labels(6) | anything, st.none() | labels(3) | anything, st.none() | anything)
def test_any_labels(y, classes, class_prior):
    X, model = np.arange(6.0)[:, None], fb.NaiveBayes(class_prior=class_prior)
    if attempt(model.partial_fit, X, y, classes) is not REFUSED:
        check_fitted(model, X, {})
