import numpy as np
import pytest
from hypothesis import event, given
from hypothesis import strategies as st

import fastbayes as fb
from bench.workloads.latent import noisy_sums
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt

pytestmark = pytest.mark.hardening

ROWS = noisy_sums(3 * np.eye(3), 40)[0]


def check_fitted(model, X):
    assert_finite(model.components_, model.offset_, model.noise_variance_, model.draws_.array)
    assert_finite(attempt(model.components_interval))
    check_codes(model, X)


def check_codes(model, X):
    codes = attempt(model.transform, X)
    if codes is not REFUSED:
        assert np.all((codes >= 0) & (codes <= 1 + 1e-12))
        assert_finite(model.inverse_transform(codes))


@given(awkward.tables(), st.sampled_from([1, 3, 256]), st.sampled_from([1, 2, 9]), awkward.seeds)
def test_any_table(X, most, n_draws, seed):
    model = fb.LatentFeatureModel(max_components=most, n_draws=n_draws, random_state=seed)
    is_fitted = attempt(model.fit, X) is not REFUSED
    event(f"fitted: {is_fitted}")
    if is_fitted:
        check_fitted(model, X)


@given(
    st.lists(
        st.tuples(st.sampled_from(["alpha", "max_time"]), awkward.numbers)
        | st.tuples(
            st.sampled_from(["max_components", "n_chains", "n_draws", "n_jobs", "random_state"]),
            awkward.counts,
        ),
        max_size=3,
    )
)
def test_any_settings(settings):
    model = fb.LatentFeatureModel(**{"n_draws": 5, "random_state": 0, **dict(settings)})
    if attempt(model.fit, ROWS) is not REFUSED:
        check_fitted(model, ROWS)


@pytest.fixture(scope="module", params=[2, 10], ids=["enumerated", "sampled"])
def model(request):
    patterns = np.random.default_rng(0).normal(size=(request.param, 17))
    model = fb.LatentFeatureModel(n_draws=20, n_chains=1, random_state=0)
    return attempt(model.fit, noisy_sums(patterns, 400, share=0.3, noise=0.3)[0])


@given(st.data(), awkward.tables(columns=st.just(17)), st.just(0.9) | awkward.numbers)
def test_any_request(model, data, X, level):
    check_codes(model, X)
    codes = data.draw(awkward.tables(columns=st.just(model.n_components_)) | awkward.tables())
    assert_finite(attempt(model.inverse_transform, codes))
    assert_finite(attempt(model.components_interval, level))
