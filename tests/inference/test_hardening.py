import numpy as np
import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from scipy import stats

import fastbayes as fb
from fastbayes import families, priors
from tests import awkward
from tests.awkward import REFUSED, assert_finite, attempt, numbers

pytestmark = pytest.mark.hardening

usual = st.integers(0, 5).flatmap(lambda n: numbers if n == 5 else st.floats(0.1, 5))
real = usual.filter(lambda value: isinstance(value, float))
reference_priors = st.sampled_from([priors.Jeffreys(), priors.Flat(), priors.Flat(0, 1)])


def made(kind, *arguments):
    return st.tuples(*arguments).map(lambda values: attempt(kind, *values))


def counts(high, columns):
    def draw(seed, n, d, dtype, layout):
        values = np.random.default_rng(seed).integers(high + 1, size=(n, d))
        return layout(values.astype(dtype))

    parts = awkward.seeds, awkward.row_counts, columns, st.sampled_from(awkward.DTYPES)
    return st.builds(draw, *parts, awkward.layouts)


few = st.integers(1, 2)
rates = st.builds(lambda a, b: stats.gamma(a, scale=b), real, real) | reference_priors
shares = st.builds(stats.beta, real, real) | reference_priors
simplex = st.just(stats.dirichlet([0.5, 1, 2])) | reference_priors
normals = st.builds(stats.norm, real, real)
joint = [priors.NormalInverseGamma, priors.NormalInverseWishart]
values = awkward.tables(columns=few)
FAMILIES = {
    "bernoulli": (st.just("bernoulli"), counts(1, few), shares),
    "binomial": (made(families.Binomial, awkward.counts), counts(2, few), shares),
    "poisson": (st.just("poisson"), counts(9, few), rates | st.just(stats.lognorm(1))),
    "exponential": (st.just("exponential"), counts(9, few), rates),
    "categorical": (st.just("categorical"), counts(2, st.just(1)), simplex),
    "multinomial": (st.just("multinomial"), counts(5, st.just(3)), simplex),
    "known sd": (
        made(families.Gaussian, st.just("full"), usual),
        values,
        normals | reference_priors,
    ),
    "gaussian": (
        st.builds(families.Gaussian, st.sampled_from(["full", "diag", "spherical"])),
        values,
        st.one_of(*(made(kind, usual, usual, usual, usual) for kind in joint), reference_priors),
    ),
    "student_t": (
        st.just("student_t"),
        awkward.tables(st.integers(0, 7), 1),
        st.just({"mean": stats.cauchy(), "sd": stats.halfcauchy()}),
    ),
}


def assert_no_nan(result):
    """Moments, draws and log densities are rightly infinite at times."""
    if isinstance(result, dict | tuple):
        for part in result.values() if isinstance(result, dict) else result:
            assert_no_nan(part)
    elif result is not REFUSED:
        assert not np.isnan(result).any(), result


def exercise(post, data):
    if post is REFUSED:
        return event("refused")
    level = data.draw(st.just(0.9) | numbers)
    assert_finite(post.log_evidence().value)
    for call, *arguments in [
        (post.map,),
        (post.std,),
        (post.median,),
        (post.interval, level),
        (post.interval, level, "hdi"),
        (post.sample, data.draw(awkward.counts), 0),
    ]:
        assert_no_nan(attempt(call, *arguments))
    for call in (post.mean, post.mle, post.summary, lambda: getattr(post, "predictive", None)):
        attempt(call)  # NaN stands for a mean or an estimate that does not exist
    theta = data.draw(awkward.arrays(2, len(post.labels)))
    attempt(post.pdf, theta)
    marginal = post.marginal(post.labels[-1])
    assert_no_nan(attempt(marginal.ppf, [0, 0.3, 1]))
    attempt(marginal.ppf, level)
    attempt(marginal.pdf, theta)
    attempt(post.prior_pdf, np.ravel(theta))
    return None


@pytest.mark.parametrize("name", FAMILIES)
@given(data=st.data())
def test_a_familys_posterior(name, data):
    family, observed, prior = FAMILIES[name]
    observed = st.one_of(observed, observed, observed, values)
    family, first, prior = map(data.draw, (family, observed, prior))
    post = attempt(fb.posterior, family, first, prior=prior, random_state=0, n_draws=20)
    if post is not REFUSED and data.draw(st.booleans()):
        post = attempt(post.update, data.draw(observed))
    exercise(post, data)


def bell(theta, centre, width):
    with np.errstate(all="ignore"):
        return -np.square((theta - centre) / width).sum()


@given(
    st.lists(
        normals
        | rates
        | shares
        | made(priors.Flat, usual, st.just(9))
        | st.just(stats.randint(0, 4)),
        min_size=1,
        max_size=2,
    ),
    real,
    real,
    st.sampled_from(["auto", "auto", "mcmc"]),
    st.sampled_from([20, 20, 1, 0]),
    st.data(),
)
def test_a_functions_posterior(prior, centre, width, method, n_draws, data):
    keywords = {"method": method, "n_draws": n_draws, "n_warmup": 20, "random_state": 0}
    exercise(attempt(fb.posterior, lambda t: bell(t, centre, width), prior=prior, **keywords), data)


@given(
    st.data(),
    awkward.row_counts,
    st.booleans(),
    usual,
    st.sampled_from(["two-sided", "less", "greater"]),
)
def test_the_t_test(data, n, paired, scale, alternative):
    x, y = data.draw(awkward.arrays(n)), data.draw(st.none() | awkward.arrays(n))
    factor = attempt(fb.ttest, x, y, paired and y is not None, scale, alternative=alternative)
    if factor is not REFUSED:
        assert_finite(factor.log)


@given(
    st.lists(made(fb.Estimate, numbers, usual), min_size=1, max_size=3),
    st.none() | awkward.arrays(st.integers(1, 3)),
)
def test_comparisons(estimates, prior):
    result = attempt(fb.compare, dict(enumerate(estimates)), prior)
    if result is not REFUSED:
        assert_finite(result.probabilities)
        assert_no_nan(result.errors)
        assert attempt(result.summary) is not REFUSED
    factor = attempt(fb.bayes_factor, estimates[0], estimates[-1])
    assert factor is REFUSED or not np.isnan(factor.log)


@given(
    st.sampled_from([*joint, priors.Flat, priors.Jeffreys]),
    st.lists(usual | awkward.arrays(2) | awkward.arrays(2, 2), min_size=4, max_size=4),
)
def test_priors(kind, arguments):
    count = {priors.Flat: 2, priors.Jeffreys: 1}.get(kind, 4)
    prior = attempt(kind, *arguments[:count])
    if prior is not REFUSED and kind in joint:
        assert_finite(attempt(prior.expanded, 2))
