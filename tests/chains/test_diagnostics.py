import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import ndtri

from fastbayes.chains._diagnostics import score_table, sort_with_order
from fastbayes.chains.diagnostics import Trace, ess_bulk, ess_tail, mcse_mean, rhat

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:fastbayes")
STATISTICS = (rhat, ess_bulk, ess_tail, mcse_mean)


def autoregression(phi, shape, seed=0):
    return lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=shape), axis=1)


@pytest.mark.parametrize("shape", [(2, 4), (3, 9), (4, 100), (2, 333), (4, 5000)])
@pytest.mark.parametrize("phi", [-0.8, 0.0, 0.7, 0.999])
@pytest.mark.parametrize("shape_of", [np.asarray, np.round, np.arctan])
def test_agrees_with_arviz(shape, phi, shape_of):
    arviz = pytest.importorskip("arviz")
    x = shape_of(2 * autoregression(phi, shape))
    theirs = arviz.rhat(x), arviz.ess(x), arviz.ess(x, method="tail", prob=(0.05, 0.95))
    ours = [statistic(x) for statistic in STATISTICS]
    np.testing.assert_allclose(ours, [*theirs, np.squeeze(arviz.mcse(x))], rtol=1e-8)


def test_effective_size_of_an_autoregression():
    x = autoregression(0.9, (4, 50_000))
    assert ess_bulk(x) == pytest.approx(x.size * 0.1 / 1.9, rel=0.1)


def test_a_stuck_chain_is_seen_even_at_the_median():
    x = autoregression(0.0, (4, 1000))
    x[0] = np.median(x)
    assert rhat(x) > 1.2


def test_chains_stuck_apart_are_infinitely_far_from_mixed():
    x = np.repeat([[0.1], [0.7], [0.3]], 100, axis=1)
    assert rhat(x) == np.inf
    assert ess_bulk(x) < 10


@pytest.mark.parametrize(
    "x", [np.ones((2, 0)), np.eye(3), np.full((2, 9), np.nan), [[1, 2, 3, np.inf]] * 2]
)
def test_uninformative_draws_give_nan(x):
    assert np.isnan([statistic(x) for statistic in STATISTICS]).all()


def test_equal_draws_pass_no_threshold_and_have_no_error():
    x = np.full((4, 100), 0.1)
    assert np.isnan([rhat(x), ess_bulk(x), ess_tail(x)]).all()
    assert mcse_mean(x) == 0


def test_trailing_axes_are_kept():
    x = autoregression(0.5, (2, 50, 3, 2))
    for statistic in STATISTICS:
        assert statistic(x).shape == (3, 2)
        assert statistic(x)[2, 1] == statistic(x[:, :, 2, 1])


def test_one_axis_is_refused():
    with pytest.raises(ValueError, match="chain, draw"):
        rhat(np.arange(10))


@given(st.integers(0, 1000), st.integers(-900, 900), st.integers(4, 60))
def test_units_do_not_matter(seed, power, n_draws):
    x, scale = autoregression(0.5, (3, n_draws), seed), 2.0**power
    for statistic in (rhat, ess_bulk, ess_tail):
        assert statistic(x * scale) == statistic(x)
    assert mcse_mean(x * scale) / scale == pytest.approx(mcse_mean(x))


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=200))
def test_sorting_any_values(values):
    ordered, order = sort_with_order(np.array(values))
    assert list(ordered) == sorted(values) == [values[place] for place in order]
    assert sorted(order) == list(range(len(values)))


def test_sorting_values_that_differ_only_in_their_last_bits():
    values = np.append(0.0, 1 + 1e-14 * np.random.default_rng(0).normal(size=5000))
    np.testing.assert_array_equal(values[sort_with_order(values)[1]], np.sort(values))


@pytest.mark.parametrize("size", [1, 2, 7, 1000, 300_000])
def test_normal_scores_are_scipys(size):
    expected = ndtri((np.arange(size) / 2 + 5 / 8) / (size + 1 / 4))
    table = score_table(size)
    np.testing.assert_allclose(table[:size], expected, atol=1e-13, rtol=0)
    np.testing.assert_array_equal(table, -table[::-1])


@given(st.integers(1, 3), st.integers(2, 30), st.floats(0, 1))
def test_moments_and_quantiles_are_numpys(n_chains, n_draws, level):
    x = autoregression(0.5, (n_chains, n_draws))
    trace = Trace(x)
    expected = x.mean(), x.std(ddof=1), np.quantile(x, level)
    np.testing.assert_allclose([trace.mean, trace.sd, trace.quantile(level)], expected, atol=1e-12)
