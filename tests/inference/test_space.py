"""Each prior's density in free coordinates, and Jeffreys's prior for a user's model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import fastbayes as fb
from fastbayes.inference.space.parameters import Space
from fastbayes.inference.space.problem import Likelihood, Problem
from fastbayes.priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from tests.inference.models import assert_covers, log_normal

MATRIX = np.array([[2.0, 0.7], [0.7, 1.0]])
UNIVARIATE = [
    stats.norm([1, -1e6], [2, 1e-3]),
    stats.halfnorm(1, 2),
    stats.truncnorm(3, np.inf, 1, 2),
    stats.truncnorm(-np.inf, -1),
    stats.cauchy(1, 2),
    stats.halfcauchy(1, 2),
    stats.t([3, np.inf], 1, 2),
    stats.laplace(1, 2),
    stats.lognorm(0.5, 1, 2),
    stats.beta(0.7, 3, -1, 4),
    stats.uniform(-1, 4),
    stats.expon(1, 2e8),
    stats.gamma(3, 1, 2),
    stats.chi2(3, 1, 2),
    stats.invgamma(3, 0, 2e-8),
    stats.loguniform(1e-3, 1e4),
    stats.weibull_min(2),
    stats.weibull_max(2),
    stats.triang(0.3),
    stats.logistic(1, 2),
]
if hasattr(stats, "make_distribution"):
    UNIVARIATE += [stats.Normal(mu=1, sigma=2), stats.truncate(stats.Normal(), lb=1)]
    UNIVARIATE += [stats.Mixture([stats.Normal(mu=-9), stats.Normal(mu=9)], weights=[0.3, 0.7])]
JOINT = [
    stats.multivariate_normal([1, 2], MATRIX),
    stats.multivariate_t([1, 2], MATRIX, 4),
    stats.dirichlet([2, 0.7, 3]),
    stats.wishart(4, MATRIX),
    stats.invwishart(4, MATRIX),
    NormalInverseGamma([1, 2], MATRIX, 3, 2),
    NormalInverseWishart([1, 2], 0.5, 4, MATRIX),
]


@pytest.mark.parametrize("prior", UNIVARIATE + JOINT + [Flat([0, 1], 3)])
def test_free_density_is_the_prior_times_the_jacobian(prior):
    space = Space(prior)
    points = space.scatter(np.random.default_rng(0).uniform(0.05, 0.95, (4, space.n_dims)))
    for point, value in zip(points, Problem(space, Likelihood())(points), strict=True):
        steps = np.diag(1e-5 * np.ptp(points, axis=0))
        slopes = (space.theta(point + steps) - space.theta(point - steps)) / (2 * steps.sum(1))[
            :, None
        ]
        # A simplex's last entry and a matrix's upper triangle follow from the rest.
        slopes = (
            slopes
            if space.size == space.n_dims
            else np.delete(slopes, -1 if space.size == 3 else -2, 1)
        )
        expected = space.log_prior(space.theta(point))[0] + np.linalg.slogdet(slopes)[1]
        assert value == pytest.approx(expected, abs=1e-2 if np.abs(point).max() > 1e5 else 1e-6)


@pytest.mark.parametrize("prior", JOINT[2:5])
def test_joint_densities_match_scipy(prior):
    draw = prior.rvs(random_state=0).squeeze()
    assert Space(prior).log_prior(draw.reshape(1, -1))[0] == pytest.approx(prior.logpdf(draw))


@pytest.mark.parametrize("prior", UNIVARIATE[1:6] + UNIVARIATE[7:])
def test_a_prior_alone_integrates_to_one(prior):
    post = fb.posterior(lambda t: 0.0, prior=prior)
    assert_covers(post, 0)
    assert prior.cdf(np.array(post.interval(0.8))) == pytest.approx([0.1, 0.9], abs=1e-6)


@pytest.mark.parametrize(
    ("to_p", "bounds"),
    [
        (lambda p: p, (0, 1)),
        (special.expit, None),
        (lambda odds: odds / (1 + odds), (0, None)),
        (lambda angle: np.sin(angle) ** 2, (0, np.pi / 2)),
        (lambda log: float(np.exp(log)), (None, 0)),
    ],
)
def test_jeffreys_is_invariant_under_reparameterisation(to_p, bounds):
    prior = Jeffreys(bounds, model=lambda t: stats.bernoulli(to_p(t[0])))
    post = fb.posterior(lambda t: 3 * np.log(to_p(t[0])) + 7 * np.log1p(-to_p(t[0])), prior=prior)
    assert [to_p(end) for end in post.interval()] == pytest.approx(
        stats.beta(3.5, 7.5).interval(0.95), abs=1e-6
    )
    assert post.log_evidence().improper == ()
    assert_covers(post, special.betaln(3.5, 7.5) - np.log(np.pi))


def test_a_flat_prior_is_not():
    post = fb.posterior(lambda t: 3 * t[0] - 10 * np.logaddexp(0, t[0]), prior=Flat())
    assert special.expit(post.median()) != pytest.approx(stats.beta(4, 8).median(), abs=1e-2)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_information_from_a_model_matches_its_formula(unit):
    x = np.linspace(0, 1, 5)
    design = np.column_stack([x**0, x])

    def logistic(t):
        p = special.expit(design @ t / unit)
        return design.T * (p * (1 - p)) @ design / unit**2

    free, positive = (None, None), (0, None)
    for bounds, model, fisher in [
        ([positive], lambda t: stats.poisson(t[0] / unit * 300), lambda t: 300 / unit / t[0]),
        ([free, positive], lambda t: stats.norm(t[0], t[1]), lambda t: np.diag([1, 2]) / t[1] ** 2),
        ([free, positive], lambda t: stats.cauchy(*t), lambda t: np.eye(2) / 2 / t[1] ** 2),
        ([free, free], lambda t: stats.bernoulli(special.expit(design @ t / unit)), logistic),
    ]:
        theta = np.array([[0.4, 1.3], [2.0, 0.2]])[:, : len(bounds)] * unit
        computed, stated = Space(Jeffreys(bounds, model=model)), Space(Jeffreys(bounds, fisher))
        assert_allclose(computed.log_prior(theta), stated.log_prior(theta), atol=1e-5)


def test_a_models_jeffreys_prior_matches_the_familys():
    x = np.random.default_rng(0).normal(3, 2, 30)
    prior = Jeffreys({"mean": (None, None), "sd": (0, None)}, model=lambda t: stats.norm(*t))
    post = fb.posterior(lambda t: log_normal(x, *t), prior=prior)
    exact = fb.posterior("gaussian", x, prior=Jeffreys())
    assert_allclose(np.square(post.interval()["sd"]), exact.interval()["variance"], rtol=1e-4)
    assert len(post.log_evidence().improper) == 1


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Jeffreys(), "fisher= or model="),
        (Jeffreys([(0, 1)] * 2, fisher=lambda t: 1.0), "2 x 2"),
        (Jeffreys(model=lambda t: t), "SciPy distribution"),
        (Jeffreys((0, None), model=lambda t: stats.uniform(0, t[0])), "support"),
        (stats.vonmises_fisher([0, 1]), "vonmises_fisher"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), "singular"),
    ],
)
def test_unusable_priors_are_named(prior, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Space(prior)
