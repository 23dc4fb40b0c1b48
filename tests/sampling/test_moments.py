"""Default runs on targets with known answers."""

import numpy as np
import pytest
from scipy import stats

import fastbayes as fb
from bench.workloads import sampling as workloads
from fastbayes.sampling.adaptive import AdaptiveMetropolis
from tests.sampling.targets import assert_mean, two_modes

pytestmark = pytest.mark.filterwarnings("error::fastbayes.ConvergenceWarning")
METHODS = ["auto", "metropolis", "gibbs", "ensemble", "tempering"]
SLOW_METHODS = ["auto", *(pytest.param(name, marks=pytest.mark.slow) for name in METHODS[1:])]


def run(problem, seed=0, **options):
    density, start, args = problem.log_density, problem.start, problem.args
    return fb.sample(density, start, args=args, random_state=seed, **options)


@pytest.mark.parametrize("method", METHODS)
def test_correlated_gaussian(method):
    problem = workloads.gaussian(3)
    x = run(problem, method=method).array
    assert_mean(x, 0)
    assert_mean(x[..., None] * x[..., None, :], np.linalg.inv(problem.args[0]))


@pytest.mark.parametrize("method", METHODS)
def test_heavy_tails(method):
    x = fb.sample(lambda x: -2 * np.log1p(x @ x / 2), [0, 0], method=method, random_state=0).array
    for tail in 0.5, 0.05:
        assert_mean(np.abs(x) > stats.t(2).isf(tail / 2), tail)


@pytest.mark.parametrize("method", SLOW_METHODS)
def test_banana(method):
    x = run(workloads.banana(0.03), method=method).array
    white = np.stack([x[..., 0] / 10, x[..., 1] + 0.03 * (x[..., 0] ** 2 - 100)], axis=-1)
    assert_mean(x, 0)
    assert_mean(white**2, 1)


def test_a_thin_banana_that_follows_no_axis():
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    draws = fb.sample(lambda x: workloads.banana_density(turn @ x, 0.1), [0, 0], random_state=0)
    assert_mean((draws.array @ turn[0]) ** 2, 100)


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_bound(method):
    def density(x):
        return -0.5 * np.log(x[0] * (1 - x[0])) - x[1] + x[2]

    bounds = [(0, 1), (2, None), (None, -1)]
    draws = fb.sample(density, [0.5, 3, -2], bounds=bounds, method=method, random_state=0)
    assert_mean(draws.array, [0.5, 3, -2])
    assert_mean((draws.array - [0.5, 3, -2]) ** 2, [1 / 8, 1, 1])
    np.testing.assert_allclose(draws.log_density, density(draws.array.T).T, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_walls_written_as_minus_infinity(method):
    def density(x):
        return -x[0] if x[0] >= 0 and 0 <= x[1] <= 1 else -np.inf

    assert_mean(fb.sample(density, [0, 0.5], method=method, random_state=0).array, [1, 0.5])


@pytest.mark.parametrize("method", ["auto", "metropolis", "ensemble", "tempering"])
@pytest.mark.parametrize("distance", [20.0, 1e4])
def test_chains_in_two_modes_weigh_them(method, distance):
    starts = np.repeat([[0.0], [distance], [distance], [distance]], 2, axis=1)
    draws = fb.sample(two_modes, starts, args=(distance,), method=method, random_state=0)
    assert_mean(draws.array[..., 0] > distance / 2, 0.2)


def test_slices_admit_that_they_cannot_cross_between_modes():
    with pytest.warns(fb.ConvergenceWarning, match="R-hat"):
        draws = fb.sample(
            two_modes, [[0, 0], [20, 20]], method="gibbs", n_draws=500, random_state=0
        )
    assert not draws.converged


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_a_second_mode_is_found_from_one_start(method):
    draws = fb.sample(two_modes, [8, 8], args=(8.0,), method=method, random_state=0)
    assert_mean(draws.array[..., 0] > 4, 0.2)


def test_a_chain_that_strays_into_an_unknown_mode_makes_it_known(monkeypatch):
    begin = AdaptiveMetropolis.begin

    def begin_then_stray(method, search):
        begin(method, search)
        block = method.team.blocks[0]
        block.points[0], block.log_densities[0] = 1e4, two_modes(np.full(2, 1e4), 1e4)

    monkeypatch.setattr(AdaptiveMetropolis, "begin", begin_then_stray)
    draws = fb.sample(two_modes, [0, 0], args=(1e4,), random_state=0)
    assert draws.info["n_modes"] == 2
    assert_mean(draws.array[..., 0] > 5e3, 0.2)


def test_tempering_crosses_ground_where_the_density_is_zero():
    def islands(x):
        return 0.0 if abs(x[0]) < 1 or 9 < x[0] < 10 else -np.inf

    assert_mean(fb.sample(islands, [0], method="tempering", random_state=0).array > 5, 1 / 3)


@pytest.mark.parametrize("method", SLOW_METHODS)
def test_eight_schools(method):
    x = run(workloads.eight_schools(), method=method).array
    assert_mean(np.stack([x[..., 0], np.exp(x[..., 1])], axis=-1), [4.396821, 3.597706])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_centred_eight_schools(seed):
    pytest.importorskip("numba")
    x = run(workloads.eight_schools(centred=True).compiled(), seed).array
    assert_mean(np.stack([x[..., 0], np.exp(x[..., 1])], axis=-1), [4.396821, 3.597706])


def test_a_funnel_from_a_start_on_its_axis():
    def funnel(x):
        return -(x[0] ** 2) / 18 - 1.5 * x[0] - x[1:] @ x[1:] * np.exp(-x[0]) / 2

    depth = fb.sample(funnel, np.zeros(4), random_state=0).array[..., 0]
    assert_mean(depth, 0)
    assert_mean(depth < -6, stats.norm.cdf(-2))


@pytest.mark.parametrize("method", ["auto", "ensemble", "tempering"])
@pytest.mark.parametrize("start", [[0, 0], [1, 1]])
def test_extreme_scales_and_correlation(method, start):
    def density(x):
        a, b = x[0] / 1e-8 - 3, x[1] / 1e8 - 5
        return -(a * a - 2 * 0.999 * a * b + b * b) / (2 * (1 - 0.999**2))

    x = fb.sample(density, start, method=method, random_state=0).array / [1e-8, 1e8] - [3, 5]
    assert_mean(x, 0)
    assert_mean(x * x[..., :1], [1, 0.999])


def test_a_narrow_posterior_far_from_zero_and_from_the_start():
    draws = fb.sample(lambda x: -(((x[0] - 1e9) / 1e-3) ** 2) / 2, [0], random_state=0)
    assert_mean(((draws.array - 1e9) / 1e-3) ** 2, 1)


def test_fifty_dimensions():
    problem = workloads.gaussian(50)
    assert_mean(run(problem).array ** 2, np.diagonal(np.linalg.inv(problem.args[0])))


def test_an_own_proposal_moves_on_a_bounded_lattice():
    def step(point, rng):
        up = rng.random() < 0.7
        return point + (1 if up else -1), np.log(3 / 7 if up else 7 / 3)

    draws = fb.sample(lambda k: -0.5 * k[0], [2], proposal=step, bounds=(0, 4), random_state=0)
    masses = np.exp(-0.5 * np.arange(5))
    assert_mean(draws.array == np.arange(5), masses / masses.sum())


@pytest.mark.slow
def test_intervals_are_calibrated():
    """The rank of a prior draw among its posterior's draws is uniform."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(200):
        centre, scale = rng.normal(), rng.gamma(3)
        data = centre + scale * rng.standard_cauchy(4)

        def density(x, data=data):
            return (
                -(x[0] ** 2) / 2
                - 2 * np.log(x[1])
                - x[1]
                - np.log1p(((data - x[0]) / x[1]) ** 2).sum()
            )

        draws = fb.sample(density, [0, 1], bounds=[None, (0, None)], random_state=rng)
        ranks.append((draws.flat < [centre, scale]).mean(axis=0))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 1e-3
