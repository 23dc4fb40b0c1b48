import pickle

import numpy as np
import pytest

import fastbayes as fb


@pytest.fixture
def variables():
    rng = np.random.default_rng(0)
    return {
        "mu": 1e9 + rng.normal(size=(4, 500)),
        "count": rng.poisson(3, size=(4, 500)),
        "cov": rng.normal(size=(4, 500, 2, 2)),
    }


def test_variables_come_back_as_given_after_pickling(variables):
    draws = pickle.loads(pickle.dumps(fb.Draws.from_dict(variables)))
    assert draws.array.shape == (4, 500, 6)
    for name, values in variables.items():
        assert name in draws
        np.testing.assert_array_equal(draws[name], values, strict=True)
    np.testing.assert_array_equal(draws["cov[1, 0]"], variables["cov"][:, :, 1, 0])
    assert "sigma" not in draws
    with pytest.raises(KeyError, match="sigma"):
        draws["sigma"]


def test_the_standard_rule(variables):
    assert fb.Draws.from_dict(variables).converged
    assert not fb.Draws.from_dict({"mu": variables["mu"][:, :50]}).converged
    assert not fb.Draws.from_dict({"mu": variables["mu"] + np.arange(4)[:, None]}).converged
    assert not fb.Draws.from_dict(variables, converged=False).converged


def test_only_an_integer_may_stand_still(variables):
    still = np.ones((4, 500), int)
    assert fb.Draws.from_dict({**variables, "k": still}).converged
    assert not fb.Draws.from_dict({**variables, "k": 1.0 * still}).converged
    assert not fb.Draws.from_dict({"k": still}).converged


def test_summary_resolves_the_spread_far_from_zero(variables):
    lines = repr(fb.Draws.from_dict(variables).summary()).splitlines()
    assert lines[0].split() == [
        "mean",
        "sd",
        "2.5%",
        "50%",
        "97.5%",
        "mcse",
        "ess_bulk",
        "ess_tail",
        "rhat",
    ]
    assert float(lines[1].split()[1]) == pytest.approx(variables["mu"].mean(), abs=0.01)
    assert lines[-1] == "4 chains of 500 draws: converged"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [np.zeros((1, 1)), np.ones((2, 9)), np.full((2, 9), np.inf)])
def test_summary_of_degenerate_draws(values):
    assert "NOT converged" in fb.Draws.from_dict({"a": values}).summary()


def test_unequal_variables_are_refused_by_name(variables):
    with pytest.raises(ValueError, match="'short'"):
        fb.Draws.from_dict({**variables, "short": np.zeros((4, 10))})


def test_to_arviz(variables):
    pytest.importorskip("arviz")
    draws = fb.Draws.from_dict(variables)
    draws.log_density = variables["mu"] - 1e9
    converted = draws.to_arviz()
    np.testing.assert_array_equal(converted.posterior["cov"], variables["cov"])
    np.testing.assert_array_equal(converted.sample_stats["lp"], draws.log_density)
