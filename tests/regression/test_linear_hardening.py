import numpy as np
import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from scipy import stats

import fastbayes as fb
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt, numbers

pytestmark = pytest.mark.hardening


def mostly(usual, other):
    return st.integers(0, 4).flatmap(lambda n: other if n == 4 else usual)


@st.composite
def linear_models(draw):
    prior = draw(st.sampled_from([None, None, None, stats.norm(0, 3), "conjugate"]))
    if prior == "conjugate":
        values = (draw(mostly(st.floats(0.1, 5), numbers)) for _ in range(4))
        prior = attempt(fb.priors.NormalInverseGamma, *values)
    return fb.BayesianLinearRegression(
        prior, fit_intercept=draw(st.booleans()), absolute_sd=draw(st.booleans())
    )


averaging_models = st.builds(
    fb.ModelAveragingRegressor,
    g=mostly(st.none(), numbers),
    prior_inclusion=mostly(st.sampled_from(["auto", None, 0.2]), numbers),
    method=st.sampled_from(["auto", "gibbs"]),
    n_chains=mostly(st.just(2), st.sampled_from([1, 0, 1.5])),
    n_draws=mostly(st.just(20), st.sampled_from([1, 3, -1])),
    n_warmup=st.sampled_from([0, 5]),
    random_state=st.just(0),
)


def assert_no_nan(*results):
    """A spread is rightly infinite on a few rows."""
    assert not any(result is not REFUSED and np.isnan(result).any() for result in results)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("models", [linear_models(), averaging_models], ids=["linear", "averaging"])
@given(data=st.data())
def test_every_method(models, data):
    model, n, d = map(data.draw, (models, awkward.row_counts, awkward.column_counts))
    X, y, new = map(data.draw, (awkward.tables(n, d), awkward.arrays(n), awkward.tables(3, d)))
    sd = data.draw(mostly(st.none(), numbers | awkward.arrays(n).map(np.abs)))
    if attempt(model.fit, X, y, sd) is REFUSED:
        return event("refused")
    if hasattr(model, "partial_fit") and data.draw(st.booleans()):
        attempt(model.partial_fit, new, data.draw(awkward.arrays(3)), None if sd is None else 1.0)
    assert_finite(model.coef_, model.intercept_, getattr(model, "inclusion_probabilities_", 0))
    assert_no_nan(getattr(model, "coef_std_", 0), getattr(model, "noise_std_", 0))
    level, bar = data.draw(mostly(st.just(0.9), numbers)), data.draw(mostly(st.none(), numbers))
    for rows in (X, new):
        assert_finite(attempt(model.predict, rows))
        assert_no_nan(attempt(model.predict, rows, True, bar))
        assert_no_nan(attempt(model.predict_interval, rows, level, bar))
    assert_finite(attempt(model.log_evidence))
    if n > 1:
        assert_no_nan(attempt(model.score, X, y))
    if (both := attempt(fb.compare, {"a": model, "b": model})) is not REFUSED:
        assert_no_nan(attempt(both.predict, new), attempt(both.predict_interval, new))
    return None
