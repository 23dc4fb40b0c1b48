from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fastbayes.processes import IndianBuffet
from tests.processes import oracle

PARAMETERS = [(0.8, 1.0, 0.0), (0.5, 3.0, 0.0), (0.7, -0.2, 0.5)]


def law_of_columns(buffet, n, most):
    columns = list(product([False, True], repeat=n))[1:]
    return {
        chosen: np.exp(buffet.log_prob(np.reshape(chosen, (k, n)).T))
        for k in range(most + 1)
        for chosen in combinations_with_replacement(columns, k)
    }


@pytest.mark.parametrize("parameters", PARAMETERS)
def test_samples_follow_log_prob(parameters):
    buffet, rng = IndianBuffet(*parameters), np.random.default_rng(0)
    law = law_of_columns(buffet, 3, 4)
    assert sum(law.values()) == pytest.approx(stats.poisson(buffet.expected_features(3)).cdf(4))
    samples = (buffet.sample(3, random_state=rng).T.tolist() for _ in range(3000))
    found = [tuple(sorted(map(tuple, columns))) for columns in samples]
    assert oracle.fit_p_value(found, law) > 1e-4
    wrong = IndianBuffet(parameters[0], parameters[1] + 2, parameters[2])
    assert oracle.fit_p_value(found, law_of_columns(wrong, 3, 4)) < 1e-4


@given(st.integers(0, 1000), st.sampled_from(PARAMETERS))
def test_log_prob_ignores_order_and_empty_columns(seed, parameters):
    buffet, rng = IndianBuffet(*parameters), np.random.default_rng(seed)
    features = buffet.sample(20, random_state=rng)
    padded = np.column_stack([features, np.zeros(20)])
    shuffled = rng.permutation(rng.permutation(padded, axis=0), axis=1)
    assert buffet.log_prob(shuffled) == pytest.approx(buffet.log_prob(features))


def test_the_last_of_many_rows_has_alpha_features():
    buffet = IndianBuffet(3.0, 2.0, 0.2)
    counts = [buffet.sample(50, random_state=seed)[-1].sum() for seed in range(400)]
    assert abs(np.mean(counts) - 3.0) < 4 * stats.sem(counts)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IndianBuffet(0), "alpha"),
        (lambda: IndianBuffet(1, 0), "concentration"),
        (lambda: IndianBuffet().log_prob([[2]]), "features"),
        (lambda: IndianBuffet(1e6).sample(10**6), "cells"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_log_prob_of_a_tall_matrix_does_not_depend_on_its_layout():
    buffet = IndianBuffet(3.0)
    features = buffet.sample(1003, random_state=0)
    features = np.asfortranarray(np.hstack([features, features[:, :2]]))
    assert buffet.log_prob(np.ascontiguousarray(features)) == buffet.log_prob(features)
