import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import event, given
from hypothesis import strategies as st

import fastbayes as fb
from fastbayes.families.lookup import FAMILIES
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt

pytestmark = pytest.mark.hardening

families = st.just("auto") | st.sampled_from(
    [
        *FAMILIES,
        *(fb.families.Gaussian(form) for form in ("diag", "tied", "spherical")),
        fb.families.Gaussian(sd=1.0),
    ]
)
levels = st.just(0.9) | awkward.numbers
STEPS = np.random.default_rng(0).normal(np.repeat([0.0, 5.0, 0.0], 11))


def cut(n_steps, seed):
    """Lengths that add up, with empty sequences among them."""
    edges = np.sort(np.random.default_rng(seed).integers(0, n_steps + 1, seed % 4))
    return np.diff([0, *edges, n_steps])


def check_fitted(model, X, lengths):
    assert_finite(
        model.transmat_, model.startprob_, model.weights_, model.means_, model.covariances_,
        model.parameters_, model.draws_.array, attempt(model.interval, "transmat"),
        attempt(model.sample, 3), vars(attempt(model.forecast, 3)),
    )  # fmt: skip
    np.testing.assert_allclose(model.transmat_.sum(axis=1), 1.0)
    assert "nan" not in attempt(model.summary)
    check_predictions(model, X, lengths)


def check_predictions(model, X, lengths, **options):
    proba = attempt(model.predict_proba, X, lengths, **options)
    assert proba is REFUSED or np.allclose(proba.sum(axis=1), 1.0)
    path = attempt(model.predict, X, lengths)
    assert path is REFUSED or 0 <= path.min() <= path.max() < model.n_states_
    assert_finite(attempt(model.score, X, lengths, **options))


@given(
    awkward.tables() | awkward.arrays(awkward.row_counts), families,
    st.sampled_from([None, None, 1, 2, 5, 9]), st.sampled_from([1, 2, 9]), awkward.seeds,
)  # fmt: skip
def test_any_steps(X, family, n_states, n_draws, seed):
    model = fb.HiddenMarkovModel(n_states, family, n_warmup=8, n_draws=n_draws, random_state=seed)
    lengths = cut(len(X), seed)
    is_fitted = attempt(model.fit, X, lengths) is not REFUSED
    event(f"fitted: {is_fitted}")
    if is_fitted:
        check_fitted(model, X, lengths)


@given(
    st.lists(
        st.tuples(st.sampled_from(["concentration", "stickiness", "max_time"]), awkward.numbers)
        | st.tuples(
            st.sampled_from(["n_states", "max_states", "n_chains", "n_draws", "random_state"]),
            awkward.counts,
        ),
        max_size=3,
    ),
    st.none() | awkward.arrays(st.integers(0, 3)),
)
def test_any_settings(settings, lengths):
    model = fb.HiddenMarkovModel(**{"n_draws": 5, "random_state": 0, **dict(settings)})
    for given_lengths in lengths, None:
        if attempt(model.fit_predict, STEPS, given_lengths) is not REFUSED:
            check_fitted(model, STEPS, None)


@pytest.fixture(scope="module", params=["gaussian", "student_t", "poisson"])
def model(request):
    steps = np.random.default_rng(0).poisson(np.repeat([[2, 9], [12, 1], [2, 9]], 30, axis=0))
    return attempt(fb.HiddenMarkovModel(None, request.param, n_draws=60, random_state=0).fit, steps)


@given(awkward.tables(columns=st.just(2)), st.none() | awkward.counts, levels, awkward.seeds)
def test_any_request(model, X, count, level, seed):
    check_predictions(model, X, cut(len(X), seed), n_draws=count)
    ahead = attempt(model.forecast, count, X, level=level)
    assert_finite(ahead if ahead is REFUSED else vars(ahead))
    assert_finite(attempt(model.sample, count, seed), attempt(model.interval, "startprob", level))
    attempt(model.summary, level)


@given(awkward.tables(columns=st.just(2)), st.sampled_from([0, 1, 2, -1, "a", None]), awkward.seeds)
def test_any_plot(model, X, column, seed):
    figure = plt.Figure()
    ax = attempt(fb.plot.states, model, X, cut(len(X), seed), column=column, ax=figure.gca())
    assert ax is REFUSED or np.isfinite(ax.get_ylim()).all()
