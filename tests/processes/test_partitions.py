import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fastbayes.processes import ChineseRestaurant, DirichletProcess, PolyaUrn, StickBreaking
from tests.processes import oracle

PARAMETERS = [(1.0, 0.0), (3.5, 0.0), (0.7, 0.3), (-0.2, 0.3), (0.0, 0.25)]
ALPHAS = st.floats(-8, 12).map(lambda power: 10.0**power)
DISCOUNTS = st.one_of(st.just(0.0), st.floats(0, 0.99), st.floats(-20, -1).map(lambda p: 10.0**p))


def by_restaurant(alpha, discount, n, rng):
    return ChineseRestaurant(alpha, discount).sample(n, 20_000, random_state=rng).tolist()


def by_urn(alpha, discount, n, rng):
    return PolyaUrn(alpha, discount=discount).sample(n, 20_000, random_state=rng).tolist()


def by_sticks(alpha, discount, n, rng):
    weights = StickBreaking(alpha, discount).sample(100, 5000, random_state=rng)
    picks = (rng.random((len(weights), n, 1)) > weights.cumsum(axis=1)[:, None]).sum(axis=2)
    return np.where(picks == 100, 100 + np.arange(n), picks).tolist()


def by_measure(alpha, discount, n, rng):
    process = DirichletProcess(alpha, discount=discount)
    measures = (process.sample(max_atoms=100, random_state=rng) for _ in range(600))
    return [measure.sample(n, random_state=rng) for measure in measures]


@pytest.mark.parametrize("construction", [by_restaurant, by_urn, by_sticks, by_measure])
@pytest.mark.parametrize(("alpha", "discount"), PARAMETERS)
def test_constructions_share_one_law_of_partitions(construction, alpha, discount):
    rows = construction(alpha, discount, 5, np.random.default_rng(0))
    found = [oracle.partition_of(row) for row in rows]
    right, wrong = (
        {p: oracle.seating_probability(p, alpha, d) for p in oracle.partitions(5)}
        for d in (discount, discount + 0.25)
    )
    assert oracle.fit_p_value(found, right) > 1e-4
    assert oracle.fit_p_value(found, wrong) < 1e-4


@given(ALPHAS, DISCOUNTS)
def test_formulas_match_enumeration(alpha, discount):
    restaurant = ChineseRestaurant(alpha, discount)
    everything = oracle.partitions(5)
    expected = np.array([oracle.seating_probability(p, alpha, discount) for p in everything])
    found = [restaurant.log_prob(p) for p in everything]
    np.testing.assert_allclose(found, np.log(expected), atol=1e-9)
    law = np.bincount([max(p) + 1 for p in everything], expected)
    np.testing.assert_allclose(restaurant.tables_distribution(5), law, rtol=1e-10)
    assert restaurant.expected_tables(5) == pytest.approx(law @ np.arange(6), rel=1e-12)


@given(st.lists(st.sampled_from("abcd"), max_size=12), ALPHAS, DISCOUNTS)
def test_seating_probabilities_are_ratios_of_partition_probabilities(labels, alpha, discount):
    restaurant = ChineseRestaurant(alpha, discount)
    after = [restaurant.log_prob([*labels, table]) for table in [*sorted(set(labels)), "new"]]
    ratios = np.exp(np.array(after) - restaurant.log_prob(labels))
    np.testing.assert_allclose(restaurant.seating_probabilities(labels), ratios, rtol=1e-8)


@pytest.mark.parametrize("n", [100_001, 10**7, 10**15])
@pytest.mark.parametrize(("alpha", "discount"), [(2, 0), (1e12, 0), (-0.4, 0.5), (5, 1e-12)])
def test_expected_tables_of_many_customers(n, alpha, discount):
    with mpmath.workdps(60):
        a, d = mpmath.mpf(alpha), mpmath.mpf(discount) or mpmath.mpf("1e-30")
        exact = float(a / d * (mpmath.rf(a + d, n) / mpmath.rf(a, n) - 1))
    assert ChineseRestaurant(alpha, discount).expected_tables(n) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize(("alpha", "discount"), [(1.0, 0.0), (3000.0, 0.0), (1.0, 0.6)])
def test_long_seatings_follow_the_table_law(alpha, discount):
    restaurant, n = ChineseRestaurant(alpha, discount), 4000
    law = restaurant.tables_distribution(n)
    assert law.sum() == pytest.approx(1.0, abs=1e-10)
    assert law @ np.arange(n + 1) == pytest.approx(restaurant.expected_tables(n), rel=1e-10)
    tables = restaurant.sample(n, 1000, random_state=0).max(axis=1) + 1
    smoothed = law.cumsum()[tables] - law[tables] * np.random.default_rng(0).random(tables.size)
    assert stats.kstest(smoothed, "uniform").pvalue > 1e-4


def test_no_customers():
    restaurant = ChineseRestaurant(0.0, 0.5)
    assert restaurant.sample(0).shape == PolyaUrn().sample(0).shape == (0,)
    assert restaurant.log_prob([]) == restaurant.expected_tables(0) == 0.0
    assert restaurant.tables_distribution(0).tolist() == [1.0]


def test_classic_urn_is_beta_binomial():
    reds = PolyaUrn.from_counts([2, 3], reinforcement=2).sample(8, 20_000, random_state=0)
    law = dict(enumerate(stats.betabinom(8, 1.5, 1.0).pmf(np.arange(9))))
    assert oracle.fit_p_value(reds.sum(axis=1).tolist(), law) > 1e-4


@pytest.mark.parametrize("n", [1, 6])
def test_urn_with_a_multivariate_base(n):
    urn = PolyaUrn(1e-9, stats.multivariate_normal(np.zeros(3)))
    assert urn.sample(n, random_state=0).shape == (n, 3)
    values = urn.sample(n, 4, random_state=0)
    assert len(np.unique(values.reshape(-1, 3), axis=0)) == 4


@pytest.mark.parametrize(("alpha", "discount"), [*PARAMETERS, (2.0, 1e-13), (300.0, 0.01)])
def test_truncation_is_the_first_that_suffices(alpha, discount):
    sticks = StickBreaking(alpha, discount)
    n_sticks = sticks.truncation(1e-3, n=10)
    rest = 1 - sticks.expected_weights(n_sticks).cumsum()
    assert rest[-1] <= 1e-4 < rest[-2]


@pytest.mark.parametrize(("alpha", "discount"), PARAMETERS)
def test_expected_weights(alpha, discount):
    sticks = StickBreaking(alpha, discount)
    weights = sticks.sample(6, 20_000, random_state=0)
    errors = (weights.mean(axis=0) - sticks.expected_weights(6)) / stats.sem(weights)
    assert np.abs(errors).max() < 4.5


@given(ALPHAS, DISCOUNTS)
def test_weights_stay_valid_at_extreme_parameters(alpha, discount):
    weights = StickBreaking(alpha, discount).sample(50, 5, random_state=0)
    assert weights.min() >= 0
    assert weights.sum(axis=1).max() <= 1 + 1e-12


def test_a_seed_fixes_the_sample():
    urn = PolyaUrn(5.0)
    np.testing.assert_array_equal(urn.sample(50, random_state=1), urn.sample(50, random_state=1))
    assert not np.array_equal(urn.sample(50, random_state=1), urn.sample(50, random_state=2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ChineseRestaurant(0.0), "alpha"),
        (lambda: ChineseRestaurant("1"), "alpha"),
        (lambda: StickBreaking(np.nan), "alpha"),
        (lambda: PolyaUrn(-0.5, discount=0.5), "alpha"),
        (lambda: DirichletProcess(discount=1.0), "discount"),
        (lambda: PolyaUrn(1.0, 0.5), "base"),
        (lambda: PolyaUrn.from_counts([0, 0]), "counts"),
        (lambda: ChineseRestaurant().sample(2.5), "n must"),
        (lambda: ChineseRestaurant().sample(10**6, 10**6), "at most"),
        (lambda: ChineseRestaurant().log_prob([[0, 1]]), "labels"),
        (lambda: ChineseRestaurant().log_prob([0, np.nan]), "labels"),
        (lambda: ChineseRestaurant(1, 0.9).tables_distribution(10**7), "expected_tables"),
        (lambda: StickBreaking().truncation(0.0), "error"),
        (lambda: StickBreaking(1, 0.9).truncation(1e-6), "without truncation"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("alpha", "discount"), [(0.05, 0.0), (3.0, 0.0), (1e15, 0.0), (0.1, 0.4), (5.0, 0.9)]
)
def test_each_break_is_a_beta_share_of_the_rest(alpha, discount):
    weights = StickBreaking(alpha, discount).sample(4, 4000, random_state=0)
    k = 3 if discount > 0.5 else int(discount > 0)
    shares = weights[:, k] / (1 - weights[:, :k].sum(axis=1))
    law = stats.beta(1 - discount, alpha + (k + 1) * discount)
    edges = np.unique([0, *law.ppf([0.1, 0.3, 0.5, 0.7]), 1])
    expected = len(shares) * np.diff(law.cdf(edges))
    assert stats.chisquare(np.histogram(shares, edges)[0], expected).pvalue > 1e-4
