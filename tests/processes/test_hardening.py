import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fastbayes import processes
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt

pytestmark = pytest.mark.hardening

alphas = st.floats(0.01, 50) | awkward.numbers
discounts = st.sampled_from([0, 0.0, 5e-324, 1e-12, 0.3, 0.9, 1 - 1e-16]) | st.one_of(
    st.floats(0, 0.99), awkward.numbers
)
lengths = st.sampled_from([0, 1, 33, 100]) | awkward.counts
sizes = st.none() | awkward.counts
vectors = awkward.arrays(awkward.row_counts)
bases = st.sampled_from(
    [None, None, stats.poisson(3), stats.expon(), stats.multivariate_normal([0, 0]), "norm"]
)


def is_law(values):
    return values is REFUSED or (np.all(values >= 0) and abs(np.sum(values) - 1) < 1e-6)


@given(alphas, discounts, lengths, sizes, vectors, awkward.seeds)
def test_restaurant(alpha, discount, n, size, labels, seed):
    process = attempt(processes.ChineseRestaurant, alpha, discount)
    if process is REFUSED:
        return
    assert_finite(
        attempt(process.sample, n, size, random_state=seed),
        attempt(process.log_prob, labels),
        attempt(process.expected_tables, n),
    )
    assert is_law(attempt(process.seating_probabilities, labels))
    assert is_law(attempt(process.tables_distribution, n))


@given(alphas, discounts, bases, lengths, sizes, vectors, awkward.numbers, awkward.seeds)
def test_urn(alpha, discount, base, n, size, counts, reinforcement, seed):
    for urn in (
        attempt(processes.PolyaUrn, alpha, base, discount),
        attempt(processes.PolyaUrn.from_counts, counts, reinforcement),
    ):
        if urn is not REFUSED:
            assert_finite(attempt(urn.sample, n, size, random_state=seed))


@given(alphas, discounts, lengths, sizes, awkward.numbers, awkward.seeds)
def test_sticks(alpha, discount, n, size, error, seed):
    process = attempt(processes.StickBreaking, alpha, discount)
    if process is REFUSED:
        return
    drawn = attempt(process.sample, n, size, random_state=seed)
    for weights in drawn, attempt(process.expected_weights, n):
        assert weights is REFUSED or (np.all(weights >= 0) and np.all(weights.sum(-1) < 1 + 1e-9))
    assert_finite(attempt(process.truncation, error, n))


@given(
    alphas, discounts, bases, vectors | awkward.tables(), vectors, awkward.numbers, lengths,
    st.just(0.9) | awkward.numbers, awkward.seeds,
)  # fmt: skip
def test_measures(alpha, discount, base, data, x, tolerance, n, level, seed):
    prior = attempt(processes.DirichletProcess, alpha, base, discount)
    for process in () if prior is REFUSED else (prior, attempt(prior.posterior, data)):
        if process is REFUSED:
            continue
        assert_finite(attempt(process.cdf, x), attempt(process.cdf_interval, x, level))
        drawn = attempt(process.sample, tolerance=tolerance, max_atoms=n, random_state=seed)
        for measure in process.predictive, drawn:
            if measure is not REFUSED:
                assert is_law(np.append(measure.weights, measure.rest))
                assert_finite(attempt(measure.mean), attempt(measure.cdf, x))
                assert_finite(attempt(measure.sample, n, random_state=seed))


@given(alphas, alphas, discounts, lengths, awkward.tables(), awkward.seeds)
def test_buffet(alpha, concentration, discount, n, features, seed):
    process = attempt(processes.IndianBuffet, alpha, concentration, discount)
    if process is REFUSED:
        return
    drawn = attempt(process.sample, n, random_state=seed)
    assert_finite(attempt(process.expected_features, n), attempt(process.log_prob, features))
    if drawn is not REFUSED:
        assert_finite(attempt(process.log_prob, drawn))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: processes.IndianBuffet(1.0, 0.0, 5e-324), "concentration \\+ discount"),
        (lambda: processes.IndianBuffet(1e8), "alpha is limited"),
        (lambda: processes.StickBreaking().sample(0, 2**63), "size"),
        (lambda: processes.DirichletProcess().cdf([np.nan]), "x must hold"),
    ],
)
def test_unusable_requests_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_odd_numeric_types_serve():
    assert processes.ChineseRestaurant(2**63, 0).seating_probabilities([1])[-1] == 1
    for dtype in object, np.longdouble:
        assert processes.DirichletProcess().cdf(np.zeros(1, dtype)) == 0.5
