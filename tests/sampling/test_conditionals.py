import numpy as np
import pytest

import fastbayes as fb
from tests.sampling.targets import assert_mean

PAIR = {
    "x": lambda state, rng: rng.normal(0.6 * state["y"], 0.8),
    "y": lambda state, rng: rng.normal(0.6 * state["x"], 0.8),
}
ORIGIN = {"x": 0, "y": 0}


def test_a_sweep_uses_the_latest_values():
    draws = fb.gibbs(PAIR, {"x": 0, "y": 1000}, random_state=0)
    assert draws.converged
    assert_mean(draws["x"] * draws["y"], 0.6)
    assert_mean(draws.array**2, 1)


def joint_draws(log_density):
    """Geweke's test: with the data as one more block, the rate keeps its Gamma(3) prior."""
    conditionals = {
        "count": lambda state, rng: rng.poisson(state["rate"]),
        "rate": fb.Metropolis(log_density, bounds=(0, None)),
    }
    return fb.gibbs(conditionals, {"count": 1, "rate": 1}, n_draws=2000, random_state=0)


def test_a_metropolis_block_keeps_the_joint_distribution():
    draws = joint_draws(lambda rate, state: (2 + state["count"]) * np.log(rate) - 2 * rate)
    assert draws["count"].dtype.kind == "i"
    assert_mean(draws["rate"], 3)
    assert_mean(draws["rate"] * draws["count"], 12)


def test_a_wrong_block_fails_that_test():
    draws = joint_draws(lambda rate, state: (1 + state["count"]) * np.log(rate) - 2 * rate)
    with pytest.raises(AssertionError):
        assert_mean(draws["rate"], 3)


def test_a_vector_block_learns_its_scales_and_correlation():
    def density(state):
        a, b = state["beta"][0] / state["units"]
        return -(a * a - 2 * 0.99 * a * b + b * b) / (2 * (1 - 0.99**2))

    start = {"beta": [[0, 0]], "units": np.array([1e-8, 1e8])}
    draws = fb.gibbs({"beta": fb.Metropolis(density)}, start, random_state=0)
    assert draws.converged and draws.names == ["beta"]
    white = draws["beta"][:, :, 0] / start["units"]
    assert_mean(white * white[..., :1], [1, 0.99])


def test_updates_in_place_touch_neither_the_start_nor_the_record():
    def refill(state, rng):
        state["v"][:] = rng.normal(size=2)
        return state["v"]

    start = {"v": np.zeros(2)}
    assert fb.gibbs({"v": refill}, start, random_state=0).converged
    assert not start["v"].any()


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
def test_counts_and_seeds():
    counting = {"n": lambda state, rng: state["n"] + 1}
    draws = fb.gibbs(counting, [{"n": 0}, {"n": 1000}], n_warmup=700, n_draws=3)
    assert draws["n"].tolist() == [[701, 702, 703], [1701, 1702, 1703]]
    one, two = (fb.gibbs(PAIR, ORIGIN, n_draws=50, n_jobs=n, random_state=1) for n in (1, 2))
    np.testing.assert_array_equal(one.array, two.array)
    assert fb.gibbs(PAIR, ORIGIN, n_warmup=10**8, max_time=0.02).n_draws >= 4


def test_a_stuck_sampler_warns():
    with pytest.warns(fb.ConvergenceWarning, match="at x"):
        fb.gibbs({"x": lambda state, rng: state["x"]}, {"x": 0.5}, n_draws=500)


def test_an_error_names_its_block_and_keeps_the_draws():
    calls = iter(range(3000))
    conditionals = PAIR | {"z": lambda state, rng: 1 / (2999 - next(calls))}
    with pytest.raises(ZeroDivisionError, match="drawing 'z'") as caught:
        fb.gibbs(conditionals, ORIGIN | {"z": 0}, n_warmup=0, random_state=0)
    assert caught.value.draws.n_draws > 500


@pytest.mark.parametrize(
    ("conditionals", "start", "words"),
    [
        ({}, {}, "conditionals"),
        ({"x": 1}, ORIGIN, "'x'"),
        (PAIR, {"x": 0}, "no value for 'y'"),
        (PAIR, [0, 0], "start"),
        (PAIR, {"x": 0, "y": np.nan}, "'y'.*finite"),
        (PAIR, {"x": 0, "y": "a"}, "'y'.*real number"),
        ({"x": lambda state, rng: None}, ORIGIN, "'x'.*return"),
        ({"x": lambda state, rng: np.nan}, ORIGIN, "'x'.*finite"),
        ({"x": lambda state, rng: np.array([0, np.nan])}, ORIGIN, "'x'.*finite"),
        ({"x": lambda state, rng: np.ones(rng.integers(1, 3))}, ORIGIN, "'x'.*shape"),
        ({"x": lambda state, rng: 2.0 * state["x"] + 1}, ORIGIN, "improper"),
        ({"x": fb.Metropolis(lambda x, state: -np.inf)}, ORIGIN, "'x' is -inf"),
        ({"x": fb.Metropolis(lambda x, state: np.nan)}, ORIGIN, "NaN"),
        ({"x": fb.Metropolis(lambda x, state: 0.0, (1, 2))}, ORIGIN, "outside its bounds"),
    ],
)
def test_mistakes_are_named(conditionals, start, words):
    with pytest.raises((ValueError, TypeError), match=words):
        fb.gibbs(conditionals, start, random_state=0)
