"""Awkward tables and targets at every call of the mixture regressor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastbayes as fb
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt
from tests.families.strategies import problems

pytestmark = pytest.mark.hardening

LEVELS = st.sampled_from([0.9, 1e-300, 1 - 1e-16]) | awkward.numbers


@settings(max_examples=4 * settings().max_examples)
@given(problems(), LEVELS, st.data())
def test_any_table_and_target(problem, level, data):
    n = np.shape(problem.X)[0]
    family = problem.family if isinstance(problem.family, dict) else "auto"
    model = fb.MixtureRegressor(family, n_chains=2, n_warmup=4, n_draws=8, random_state=0)
    y = data.draw(awkward.arrays(n) | st.just(np.sqrt(np.arange(n))))
    if attempt(model.fit, problem.X, y) is not REFUSED:
        for X in (problem.X, problem.new):
            assert_finite(attempt(model.predict, X, return_std=True))
            assert_finite(attempt(model.predict_interval, X, level))
