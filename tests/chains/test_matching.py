import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from fastbayes.chains.intervals import equal_tails
from fastbayes.chains.matching import best_pairs


@given(st.integers(0, 5), st.integers(1, 5), st.integers(0, 1000))
def test_pairs_are_the_best_assignment(n_ours, n_theirs, seed):
    likeness = np.random.default_rng(seed).random((20, n_ours, n_theirs))
    for table, partners in zip(likeness, best_pairs(likeness, -1.0), strict=True):
        ours, theirs = linear_sum_assignment(table, maximize=True)
        np.testing.assert_array_equal(np.flatnonzero(partners >= 0), ours)
        np.testing.assert_array_equal(partners[ours], theirs)


def test_weak_pairs_are_dropped():
    likeness = np.array([[[0.9, 0.1], [0.2, 0.1]], [[0.9, 0.1], [0.8, 0.2]]])
    assert best_pairs(likeness, 0.3).tolist() == [[0, -1], [0, -1]]


@given(st.integers(1, 30), st.floats(0.01, 0.99), st.integers(0, 1000))
def test_intervals_leave_out_the_draws_that_lack_a_part(n_draws, level, seed):
    rng = np.random.default_rng(seed)
    draws = rng.normal(size=(n_draws, 3, 2))
    draws[1:][rng.random(draws[1:].shape) < 0.4] = np.nan
    expected = np.nanquantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    np.testing.assert_allclose(equal_tails(draws, level), expected, atol=1e-12)
