import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import fastbayes as fb
from fastbayes.inference.t_test import _log_cdf

FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def test_sleep():
    assert fb.ttest(FIRST, SECOND, paired=True).value == pytest.approx(17.2588803, abs=1e-6)


@pytest.mark.parametrize("scale", [0.2, 1.0])
@pytest.mark.parametrize(
    ("alternative", "limits"), [("two-sided", (-5, 5)), ("less", (-5, 0)), ("greater", (0, 5))]
)
def test_two_samples_match_the_noncentral_t(scale, alternative, limits):
    t = stats.ttest_ind(FIRST, SECOND[:8]).statistic
    marginal = integrate.quad(
        lambda size: (
            stats.nct.pdf(t, 16, size * (80 / 18) ** 0.5) * stats.cauchy.pdf(size, 0, scale)
        ),
        *limits,
    )[0]
    expected = marginal * (10 / np.ptp(limits)) / stats.t.pdf(t, 16)
    result = fb.ttest(FIRST, SECOND[:8], scale=scale, alternative=alternative)
    assert result.value == pytest.approx(expected, rel=1e-6)


@given(st.floats(1e-8, 1e8), st.floats(-1e3, 1e3))
def test_units_do_not_matter(unit, offset):
    moved = fb.ttest(*(unit * (np.array([FIRST, SECOND]) + offset)))
    assert moved.log == pytest.approx(fb.ttest(FIRST, SECOND).log, abs=1e-8)


def test_overwhelming_evidence_has_a_finite_log():
    x = stats.zscore(np.random.default_rng(0).normal(size=10_000), ddof=1) + 10
    result = fb.ttest(x)
    assert result.log == pytest.approx(4999 * np.log1p(1e6 / 9999), rel=1e-3)
    assert result.value == np.inf
    assert -20 < fb.ttest(x, alternative="less").log < -5


def test_far_tail_continues_the_near_one():
    t = -np.linspace(36, 38.5, 200)
    assert np.abs(np.diff(_log_cdf(t, 1e5), 3)).max() < 1e-4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1.0]}, "too few"),
        ({"x": [0.1, 0.1, 0.1]}, "do not vary"),
        ({"x": [1, np.nan, 2]}, "x contains NaN"),
        ({"x": FIRST, "y": ["a", "b"]}, "y must hold numbers"),
        ({"x": FIRST, "y": 3}, "pass x - 3"),
        ({"x": FIRST, "paired": True}, "needs y"),
        ({"x": FIRST, "y": SECOND[1:], "paired": True}, "equal lengths"),
        ({"x": FIRST, "scale": 0}, "scale"),
        ({"x": np.ones((3, 2))}, "shape"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fb.ttest(**arguments)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_units_at_the_ends_of_the_floats(unit):
    x = np.array([1.0, 2.5, 0.3, 4.0])
    assert fb.ttest(x * unit).log == pytest.approx(fb.ttest(x).log)
