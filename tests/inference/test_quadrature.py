import ctypes
import math
import pickle

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import LowLevelCallable, integrate, special, stats

import fastbayes as fb
from bench.workloads import inference as workloads
from fastbayes.priors import Flat
from tests.inference.models import assert_covers, correlated, flat, log_normal, two_modes

SAMPLE = np.random.default_rng(0).normal(3, 2, 10)
MEAN_AND_SD = {"mu": Flat(), "sigma": Flat(0)}

KNOWN = {
    "narrow": (lambda t: log_normal(t, 31.4, 1e-4), stats.uniform(0, 100), -math.log(100)),
    "narrow, 3-d": (lambda t: log_normal(t, 31.4, 1e-4), Flat([0] * 3, 100), -3 * math.log(100)),
    "far in the prior's tail": (
        lambda t: log_normal(t, 60, 0.01),
        stats.norm(),
        log_normal(60, 0, math.hypot(1, 0.01)),
    ),
    "mass below 1e-308": (
        lambda t: -5 * t[0],
        stats.gamma(0.001, scale=1000),
        0.001 * math.log(0.001 / 5.001),
    ),
    "cliff": (lambda t: -5 * np.log(t[0]) if t[0] > 2 else -np.inf, Flat(0), math.log(1 / 64)),
    "two cliffs": (
        lambda t: -5 * math.log(t[1] - t[0]) if t[0] < 1 and t[1] > 2 else -np.inf,
        flat(2),
        math.log(1 / 12),
    ),
    "kink": (lambda t: -abs(t[0] - 0.3) - abs(t[1] - t[0]), flat(2), math.log(4)),
    "scales": (correlated(np.array([1e-8, 1e8]), 0.999), flat(2), 0),
    "ridge": (correlated(np.array([1e-8, 1e8, 1]), 0.999999), flat(3), 0),
    "funnel": (
        lambda t: log_normal(t[0], 0, 3) + log_normal(t[1], 0, np.exp(t[0] / 2)),
        flat(2),
        0,
    ),
    "two modes": two_modes(1, 1, 0.03),
    "two narrow modes": two_modes(2, 1e-3, 2e-3),
    "two modes, 3-d": two_modes(3, 0.15, 0.5),
    "a hundred modes": (
        lambda t: 9 * math.cos(t[0]),
        Flat(0, 200 * math.pi),
        np.log(special.i0(9)),
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_integrals(name):
    log_likelihood, prior, truth = KNOWN[name]
    post = fb.posterior(log_likelihood, prior=prior)
    assert post.method == "quadrature" and post.log_evidence().error < 1e-4
    assert_covers(post, truth)


@pytest.mark.parametrize("model", [workloads.eggbox(), workloads.shells(2)])
def test_eggbox_and_shells(model):
    assert_covers(fb.posterior(model[0], prior=model[1]), model[2], 5e-7)


def test_eight_schools():
    log_likelihood, prior, truth = workloads.eight_schools("marginal")
    post = fb.posterior(log_likelihood, prior=prior)
    assert_covers(post, truth, 1e-6)
    assert post.mean() == pytest.approx({"mu": 4.396821, "tau": 3.597706}, abs=1e-6)
    assert post.map()["tau"] == 0


def test_turtles(shared_file):
    y, x, _ = np.loadtxt(shared_file("turtles.csv"), delimiter=",", skiprows=1).T
    post = fb.posterior(
        lambda t: special.log_ndtr((2 * y - 1) * (t[0] + t[1] * x)).sum(),
        prior=stats.multivariate_normal([0, 0], 10),
    )
    assert_covers(post, -156.47859, 5e-6)


def test_sleep_from_two_posteriors_that_share_an_improper_factor():
    gain = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    spread = fb.priors.Jeffreys((0, None), fisher=lambda t: t[0] ** -2)
    null = fb.posterior(lambda t, x: log_normal(x, 0, t[0]), gain, prior={"sd": spread})
    prior = {"sd": spread, "size": stats.cauchy(0, 2**-0.5)}
    effect = fb.posterior(lambda t, x: log_normal(x, t[0] * t[1], t[0]), gain, prior=prior)
    assert fb.bayes_factor(effect, null).value == pytest.approx(17.2588803, rel=1e-6)


@given(st.floats(0.05, 30), st.floats(0.05, 30), st.integers(0, 10**6), st.integers(0, 9))
def test_any_beta_posterior(a, b, wins, losses):
    post = fb.posterior(
        lambda t: special.xlogy(wins, t[0]) + special.xlog1py(losses, -t[0]), prior=stats.beta(a, b)
    )
    exact = stats.beta(a + wins, b + losses)
    assert_covers(post, special.betaln(a + wins, b + losses) - special.betaln(a, b), 1e-8)
    assert (post.mean(), post.std()) == pytest.approx((exact.mean(), exact.std()), rel=1e-6)
    assert post.interval(0.9) == pytest.approx(exact.interval(0.9), abs=1e-5 * exact.std())


@pytest.mark.parametrize("side", [0, 1])
def test_a_mode_on_the_boundary(side):
    post = fb.posterior(lambda t: 10 * np.log(abs(1 - side - t[0])), prior=stats.beta(0.5, 0.5))
    exact = stats.beta(0.5 + 10 * side, 10.5 - 10 * side)
    assert post.map() == post.mle() == side
    ends = exact.ppf([0.05 * side, 0.95 + 0.05 * side])
    assert post.interval(0.95, "hdi") == pytest.approx(ends, abs=1e-7)
    points = np.array([-1, 0.2, 0.7, 1 - side, 2])
    assert_allclose(post.pdf(points), exact.pdf(points), atol=1e-12)


def test_the_map_is_that_of_the_stated_parameters():
    post = fb.posterior(lambda t: 3 * np.log(t[0]) - t[0], prior=stats.gamma(2))
    assert (post.map(), post.mle(), post.lms()) == pytest.approx((2, 3, 2.5), abs=1e-6)
    low, high = post.interval(0.9, "hdi")
    assert post.pdf(low) == pytest.approx(post.pdf(high), rel=1e-4)
    assert integrate.quad(post.pdf, low, high)[0] == pytest.approx(0.9)
    edge = fb.posterior(KNOWN["two cliffs"][0], prior=flat(2))
    assert_allclose(edge.map(), [1, 2], atol=1e-6)


def test_a_million_observations():
    x = np.random.default_rng(0).normal(5, 1, 10**6)
    mean, squares = x.mean(), x.var() * len(x)
    post = fb.posterior(
        lambda t: -(squares + len(x) * (t[0] - mean) ** 2) / 2, prior=stats.norm(0, 100)
    )
    exact = fb.posterior(fb.families.Gaussian(sd=1), x, prior=stats.norm(0, 100))
    assert_covers(post, exact.log_evidence().value + len(x) * math.log(2 * math.pi) / 2)
    assert post.interval() == pytest.approx(exact.interval(), abs=1e-8)


def test_marginals_and_draws_in_three_dimensions():
    scales = np.array([1e-8, 1e8, 1])
    post = fb.posterior(correlated(scales, -0.45), prior=flat(3))
    assert_allclose(
        post.interval() / scales, np.outer(stats.norm(3).interval(0.95), [1] * 3), atol=1e-3
    )
    draws = post.sample(20_000, random_state=0) / scales
    assert stats.kstest(draws.sum(axis=1), stats.norm(9, 0.3**0.5).cdf).pvalue > 1e-3
    assert post.pdf(np.zeros((4, 5, 3))).shape == (4, 5)


def test_two_modes_get_their_weights():
    log_likelihood, prior, _ = KNOWN["two narrow modes"]
    post = fb.posterior(log_likelihood, prior=prior)
    assert_allclose(post.mean(), -2, atol=1e-6)
    assert_allclose(post.map(), -4, atol=1e-8)


def test_moments_that_do_not_exist_are_not_numbers():
    def student(dof):
        return fb.posterior(lambda t: -(dof + 1) / 2 * np.log1p(t[0] ** 2 / dof), prior=Flat())

    assert np.isnan(student(1).mean())
    assert student(1).interval() == pytest.approx(stats.cauchy.interval(0.95))
    assert student(2).std() == np.inf
    assert student(2.5).std() == pytest.approx(5**0.5)
    assert fb.posterior(lambda t: 0, prior=stats.pareto(1)).mean() == np.inf


def test_a_neck_without_mass_does_not_draw_the_search_in():
    y = np.array([0.5, -1])
    prior = {"sd": stats.halfnorm(), "effect": flat(2)}

    def log_likelihood(t):
        squares = np.square(t[:, 1:] / t[:, :1]) + np.square(t[:, 1:] - y)
        return -squares.sum(axis=1) / 2 - 2 * np.log(2 * np.pi * t[:, 0])

    post = fb.posterior(log_likelihood, prior=prior, vectorize=True)
    marginal = fb.posterior(lambda t: log_normal(y, 0, np.hypot(1, t[0])), prior=prior["sd"])
    assert_covers(post, marginal.log_evidence().value)


@pytest.mark.parametrize(
    ("log_likelihood", "prior"),
    [
        (lambda t: 0.0, Flat()),
        (lambda t: log_normal(t[0] + t[1], 0, 1), flat(2)),
        (lambda t: -np.logaddexp(0, -t[0]), Flat()),
        (lambda t: -0.5 * np.log1p(t[0] ** 2), Flat()),
        (lambda t: log_normal(1.0, 0, t[0]), Flat(0)),
        (lambda t: -np.log(t[0]), stats.uniform()),
        (lambda t: log_normal(np.ones(5), t[0], t[1]), {"mu": stats.norm(), "sd": stats.expon()}),
        (lambda t: log_normal(t[:4], 0, 1), flat(5)),
        (lambda t: log_normal(t[:3], 0, 1) + log_normal(t[3] + t[4], 1, 1), flat(5)),
        (lambda t: log_normal(t[:3], 0, 1) - np.logaddexp(0, -t[3]), flat(4)),
        pytest.param(lambda t: log_normal(SAMPLE[:2], *t), MEAN_AND_SD, marks=pytest.mark.slow),
    ],
)
def test_an_improper_posterior_is_an_error(log_likelihood, prior):
    with pytest.raises(ValueError, match="improper"):
        fb.posterior(log_likelihood, prior=prior, random_state=0)


def test_a_barely_proper_posterior_is_not():
    post = fb.posterior(lambda t: log_normal(SAMPLE[:3], *t), prior=MEAN_AND_SD)
    exact = stats.t(1, SAMPLE[:3].mean(), SAMPLE[:3].std())
    assert post.interval(0.8)["mu"] == pytest.approx(exact.interval(0.8), rel=1e-3)


def test_failures_matter_only_where_there_is_mass():
    def failing(limit, failure):
        return lambda t: log_normal(t, 0, 1) if t[0] < limit else failure()

    for failure, kind in [(lambda: np.nan, ValueError), (lambda: 1 / 0, ZeroDivisionError)]:
        with pytest.raises(kind) as caught:
            fb.posterior(failing(4, failure), prior=Flat(-50, 50))
        assert caught.value.point[0] >= 4
        assert_covers(fb.posterior(failing(12, failure), prior=Flat(-50, 50)), -math.log(100))


def test_discrete_parameters_are_summed():
    counts = np.array([4, 5, 4, 1, 0, 1, 0])

    def log_likelihood(t):
        return stats.poisson.logpmf(counts, np.where(np.arange(7) < t[0], 4, 1)).sum()

    post = fb.posterior(log_likelihood, prior=stats.randint(0, 8))
    weights = np.exp([log_likelihood([k]) for k in range(8)]) / 8
    assert_covers(post, np.log(weights.sum()))
    assert_allclose(post.pdf(np.arange(8)), weights / weights.sum())
    assert (post.map(), post.median(), post.interval(0.5, "hdi")) == (3, 3, (3, 3))


def normal_rows(theta, x):
    return -np.sum(((x - theta[0]) / theta[1]) ** 2) / 2 - len(x) * np.log(theta[1])


@pytest.mark.parametrize("prior", [stats.geom(0.01), stats.poisson(3), stats.dlaplace(0.1)])
def test_an_endless_discrete_prior_is_summed(prior):
    """The German tank problem, with serial numbers up to 60."""
    post = fb.posterior(lambda t: -4 * math.log(t[0]) if t[0] >= 60 else -math.inf, prior=prior)
    counts = np.arange(60, 20_000)
    weights = prior.pmf(counts) / counts**4.0
    assert post.log_evidence().value == pytest.approx(np.log(weights.sum()), abs=1e-7)
    assert post.mean() == pytest.approx(counts @ weights / weights.sum())


def test_update_pickle_and_summary():
    whole = fb.posterior(normal_rows, SAMPLE, prior=MEAN_AND_SD)
    first = pickle.loads(pickle.dumps(fb.posterior(normal_rows, SAMPLE[:7], prior=MEAN_AND_SD)))
    assert fb.bayes_factor(first.update(SAMPLE[7:]), whole).log == pytest.approx(0, abs=1e-7)
    assert first.mle() == pytest.approx({"mu": SAMPLE[:7].mean(), "sigma": SAMPLE[:7].std()})
    assert whole.pdf({"sigma": 2, "mu": [3, 4]}).tolist() == whole.pdf([[3, 2], [4, 2]]).tolist()
    assert "flat(mu), flat(sigma > 0)" in whole.summary()
    with pytest.raises(ValueError, match="different data"):
        fb.bayes_factor(first, whole)


def test_compiled_likelihoods_give_the_same():
    plain = fb.posterior(normal_rows, SAMPLE, prior=MEAN_AND_SD)
    signature = ctypes.CFUNCTYPE(
        ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p
    )
    low_level = LowLevelCallable(signature(lambda n, t, _: normal_rows(np.array(t[:n]), SAMPLE)))
    for arguments in [(numba.njit(normal_rows), SAMPLE), (low_level,)]:
        post = fb.posterior(*arguments, prior=MEAN_AND_SD)
        assert fb.bayes_factor(post, plain).log == pytest.approx(0, abs=1e-9)


def test_a_closure_that_has_moved_on_is_noticed():
    posts = [fb.posterior(lambda t: log_normal(t, k, 1), prior=Flat()) for k in (1, 2)]  # noqa: B023
    assert [post.mean() for post in posts] == pytest.approx([1, 2])
    with pytest.raises(RuntimeError, match="has changed"):
        posts[0].map()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fb.posterior(lambda t: -(t**2), prior=flat(2)), "sum missing"),
        (lambda: fb.posterior(lambda t: t @ np.ones(3), prior=flat(2)), "mismatch"),
        (lambda: fb.posterior(lambda t: -np.inf, prior=stats.norm()), "likelihood is 0"),
        (lambda: fb.posterior(lambda t: np.nan, prior=stats.norm()), "NaN"),
        (lambda: fb.posterior(sum, prior={"a": 3}), r"prior\['a'\]"),
        (lambda: fb.posterior(sum, prior={}), "prior"),
        (lambda: fb.posterior(sum, prior=flat(1001)), "1 to 1000"),
        (lambda: fb.posterior(sum, prior=flat(4), method="quadrature"), "up to 3"),
        (lambda: fb.posterior(sum, prior=Flat(), method="conjugate"), "needs a family"),
        (lambda: fb.posterior(sum, prior=Flat(), method="grid"), "method"),
        (lambda: fb.posterior(sum, prior=Flat(0, 1)).interval(95), "level"),
        (lambda: fb.posterior(sum, prior=Flat(0, 1)).update([1]), "f\\(theta, data\\)"),
        (lambda: fb.posterior(sum, prior=Flat(0, 1)).predictive, "needs a family"),
        (lambda: fb.posterior(sum, prior=Flat([0, 0], 1)).pdf([1, 2, 3]), "shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        call()
