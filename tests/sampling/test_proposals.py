"""The Student-t mixture, the warp, and how both are fitted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from fastbayes.chains._control import Control
from fastbayes.sampling._student import StudentMixture
from fastbayes.sampling.density import as_density
from fastbayes.sampling.fitting import Sample, refit
from fastbayes.sampling.modes import Search
from fastbayes.sampling.warping import fit_warp
from tests.sampling.targets import two_modes


@given(st.integers(1, 19), st.integers(1, 11), st.integers(0, 1000))
def test_mixture_density_matches_scipy(n_dims, n_components, seed):
    rng = np.random.default_rng(seed)
    weights, dofs = rng.dirichlet(np.ones(n_components)), rng.uniform(1, 50, n_components)
    means = rng.normal(size=(n_components, n_dims))
    factors = np.tril(rng.normal(size=(n_components, n_dims, n_dims)), -1) / 3 + np.eye(n_dims)
    points = 3 * rng.normal(size=(5, n_dims))
    terms = np.log(weights)[:, None] + [
        stats.multivariate_t(mean, factor @ factor.T, df=dof).logpdf(points)
        for mean, factor, dof in zip(means, factors, dofs, strict=True)
    ]
    logs, _, shares = StudentMixture(weights, means, factors, dofs).score(points)
    np.testing.assert_allclose(logs, special.logsumexp(terms, axis=0), rtol=1e-9)
    np.testing.assert_allclose(shares, special.softmax(terms, axis=0).T, atol=1e-9)


def test_mixture_draws_follow_their_distribution():
    factor = np.tril(np.ones((9, 9)))
    mixture = StudentMixture([1, 3], [np.zeros(9), np.full(9, 1e4)], [factor, factor], [4, 7])
    points = mixture.sample(8000, key=0)
    far = points[:, 0] > 5e3
    assert stats.binomtest(far.sum(), len(far), 0.75).pvalue > 1e-3
    distances = mixture.score(points[far])[1][:, 1]
    assert stats.kstest(distances / 9, stats.f(9, 7).cdf).pvalue > 1e-3


def test_refitting_finds_two_groups_and_leaves_one_alone():
    rng = np.random.default_rng(0)
    start = StudentMixture([1], [[0, 0]], [3 * np.eye(2)], 10)
    for gap, n_components in (0, 1), (8, 2):
        points = rng.normal(size=(3000, 2)) + gap * (rng.random((3000, 1)) < 0.3) * [1, 0]
        assert refit(start, Sample(points[:2000], 1.0), points[2000:]).n_components == n_components


@pytest.fixture
def twisted():
    """A funnel and a banana on one driver, which is not the first coordinate."""
    white = np.random.default_rng(0).normal(size=(4000, 3))
    driver = white[:, 1]
    return np.column_stack([np.exp(driver) * white[:, 0], 5 * driver, driver**2 + white[:, 2] / 9])


def test_a_fitted_warp_undoes_a_funnel_and_a_banana(twisted):
    warp = fit_warp(Sample(twisted, 1.0))
    warped = warp(twisted)[0]
    assert warp.spreads
    assert np.abs(stats.kurtosis(warped)).max() < 0.4
    assert np.abs(np.corrcoef(warped.T**2) - np.eye(3)).max() < 0.08


@pytest.fixture
def turned():
    """A thin banana that follows no axis."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 4))
    points[:, 1] += 10 * points[:, 0] ** 2
    return points @ rng.normal(size=(4, 4))


def test_a_fitted_warp_straightens_a_turned_banana(turned):
    warped = fit_warp(Sample(turned, 1.0))(turned)[0]
    assert np.abs([stats.skew(warped), stats.kurtosis(warped)]).max() < 0.4


def test_a_fitted_warp_straightens_two_turned_bananas():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 5))
    points[:, 2:4] += 10 * points[:, :2] ** 2
    points = points @ rng.normal(size=(5, 5))
    warped = fit_warp(Sample(points, 1.0))(points)[0]
    assert np.abs([stats.skew(warped), stats.kurtosis(warped)]).max() < 0.4


@pytest.mark.parametrize("shape", ["twisted", "turned"])
def test_the_warp_reports_its_jacobian(shape, request):
    points = request.getfixturevalue(shape)
    warp, steps = fit_warp(Sample(points, 1.0)), 1e-6 * np.eye(points.shape[1])
    for point in points[:5]:
        slopes = (warp(point + steps)[0] - warp(point - steps)[0]) / 2e-6
        assert warp(point[None])[1][0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-5)


def test_a_gaussian_gets_no_warp():
    points = np.random.default_rng(0).normal(size=(2000, 6)).cumsum(axis=1)
    assert fit_warp(Sample(points, 1.0)) is None


def modes_of(log_density, starts):
    density = as_density(log_density, starts.shape[1])
    return Search(density, Control()).modes(starts, density(starts), np.random.default_rng(0))


@given(st.lists(st.integers(-8, 8), min_size=3, max_size=3))
def test_the_search_fits_a_gaussian_in_any_units(powers):
    units = 10.0 ** np.array(powers)
    factor = np.linalg.cholesky([[1, 0.999, 0], [0.999, 1, 0.01], [0, 0.01, 1]])
    inverse = np.linalg.inv(factor)
    (mode,) = modes_of(lambda x: -((inverse @ (x / units - 3)) ** 2).sum() / 2, np.ones((1, 3)))
    assert mode.reached
    np.testing.assert_allclose(mode.point / units, 3, atol=0.05)
    np.testing.assert_allclose(mode.factor / units[:, None], factor, atol=1e-3)


def test_a_start_far_out_in_a_basin_finds_its_mode():
    def pair(x):
        return np.logaddexp(-(x @ x) / 2, -((x[0] - 1000) ** 2 + x[1] ** 2) / 2)

    modes = modes_of(pair, np.array([[0.0, 1], [600, 1e4]]))
    assert [round(mode.point[0]) for mode in modes] == [0, 1000]


def test_the_search_weighs_each_mode_once():
    modes = modes_of(two_modes, np.array([[1.0, 0], [19, 19], [-2, 1], [20, 21]]))
    assert special.softmax([mode.log_mass for mode in modes]) == pytest.approx([0.8, 0.2], 0.01)


@pytest.mark.parametrize("image", [[1, -2, 3], [-1, -2, -3], [3, 2, 1]])
def test_the_search_finds_a_symmetric_mode_a_million_deviations_away(image):
    def pair(x):
        return np.logaddexp(*(-((x - at) ** 2).sum() * 5e11 for at in ([1, 2, 3], image)))

    modes = modes_of(pair, np.array([[1.0, 2, 3]]))
    np.testing.assert_allclose([mode.point for mode in modes], [[1, 2, 3], image], atol=1e-6)
