import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from fastbayes.inference.row_mixtures import RowMixtures


@given(st.integers(0, 1000), st.sampled_from([0.01, 0.5, 0.95, 0.9999]), st.floats(0, 4))
def test_interval_ends_have_the_stated_tails(seed, level, log_range):
    rng = np.random.default_rng(seed)
    weights, dof = rng.dirichlet(np.ones(6)), rng.choice([1, 4, 30, np.inf], 6)
    location, scale = rng.normal(size=(50, 6)), np.exp(log_range * rng.normal(size=(50, 6)))
    low, high = RowMixtures(weights, dof, location, scale).interval(level)[:, :, None]
    assert_allclose(stats.t.cdf(low, dof, location, scale) @ weights, (1 - level) / 2, rtol=2e-4)
    assert_allclose(stats.t.sf(high, dof, location, scale) @ weights, (1 - level) / 2, rtol=2e-4)
