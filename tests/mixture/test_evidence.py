import pickle
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

import fastbayes as fb
from fastbayes.chains.settings import RunSettings
from fastbayes.core.seeding import stream_keys
from fastbayes.families import Gaussian, StudentT
from fastbayes.inference.fingerprint import fingerprint
from fastbayes.mixture import evidence, ladder, walks
from fastbayes.mixture._truncated import TruncatedSticks
from fastbayes.mixture._weights import FiniteWeights, WeightPrior
from fastbayes.mixture.base import Mixture
from fastbayes.mixture.plan import Plan
from tests.families import oracle
from tests.mixture import enumeration as exact

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastbayes.ConvergenceWarning", "ignore:The last of the", "error::RuntimeWarning"
)

log_evidence = Mixture.log_evidence

QUICK = {"n_chains": 2, "n_warmup": 20, "n_draws": 40, "n_jobs": 1, "random_state": 0}
DP = partial(fb.DirichletProcessMixture, **QUICK)
Finite = partial(fb.FiniteMixture, **QUICK)
NINE = np.array([[-1.48, -1.40, -1.16, -1.08, -1.02, 0.14, 0.51, 0.53, 0.78]]).T

WEIGHT_PRIORS = {
    "dp": (partial(WeightPrior, 0.7), exact.pitman_yor(0.7)),
    "pitman-yor": (partial(WeightPrior, 0.5, 0.6), exact.pitman_yor(0.5, 0.6)),
    "learned": (WeightPrior, exact.with_learned_alpha(exact.pitman_yor)),
    "finite": (partial(FiniteWeights, 3, 0.6), exact.dirichlet(3, 0.6)),
    "unknown": (partial(FiniteWeights, None, 1.0), exact.mixture_of_finite_mixtures(1.0)),
    "truncated": (partial(TruncatedSticks, 4, 1.5, 0.2), exact.truncated(4, 1.5, 0.2)),
    "learned-truncated": (
        partial(TruncatedSticks, 3),
        exact.with_learned_alpha(partial(exact.truncated, 3)),
    ),
}


def agrees(estimate, truth, most_error, truth_error=0.0):
    error = np.hypot(estimate.error, truth_error)
    return abs(estimate.value - truth) < 3.5 * error and error < most_error


def travel_in_blocks(family, weights):
    """Steps of up to three rows, so that rows join components founded in their own block."""
    make, weight_prior = partial(oracle.CASES[family], 6, 2, 1), WEIGHT_PRIORS[weights][0]
    case, model = make(), SimpleNamespace(kernel=lambda rows: make().kernel)
    collapsed = case.kernel.collapsible and "truncated" not in weights
    plan = Plan(model, case.rows, weight_prior, collapsed, False, None)
    course = walks.Course(plan, np.zeros(6, np.int32), np.array([0, 2, 3, 6]), np.full(4, 400))
    passage = walks.travel(course, RunSettings(n_jobs=1), stream_keys(0, 12))
    return passage, case


@pytest.mark.parametrize("weights", WEIGHT_PRIORS)
@pytest.mark.parametrize("family", ["wishart", "independent"])
def test_every_weight_prior_matches_enumeration(family, weights):
    passage, case = travel_in_blocks(family, weights)
    truth = exact.posterior(6, case.log_marginal, WEIGHT_PRIORS[weights][1])[1]
    assert agrees(passage, truth, 0.04)


@pytest.mark.parametrize("family", [name for name in oracle.COLLAPSIBLE if "tied" not in name])
def test_every_collapsible_family_matches_enumeration(family):
    passage, case = travel_in_blocks(family, "dp")
    assert agrees(passage, exact.posterior(6, case.log_marginal, exact.pitman_yor(0.7))[1], 0.04)


def test_a_chain_with_the_wrong_posterior_fails(monkeypatch):
    monkeypatch.setattr(walks.Walk, "_settle", lambda walk, _: stay(walk.sweeper))

    def stay(sweeper):
        sweeper.moves_labels = False

    passage, case = travel_in_blocks("known_sd", "dp")
    assert not agrees(
        passage, exact.posterior(6, case.log_marginal, exact.pitman_yor(0.7))[1], 0.04
    )


def by_prior_draws(log_densities, probability):
    """Return the log evidence and its error, from log densities by (component, row, draw)."""
    n_rows, total = log_densities.shape[1], 0.0
    for labels in exact.partitions(n_rows):
        joint = np.exp(log_densities[list(labels), range(n_rows)].sum(axis=0))
        total += probability(tuple(np.bincount(labels))) * joint
    return np.log(total.mean()), total.std() / total.mean() / np.sqrt(len(total))


def elliptical_densities(X, means, covariances, dof):
    """Of rows with two columns, of which one may be missing."""
    lines = []
    for row in X:
        seen, gaps = ~np.isnan(row), row - means
        variances = np.diagonal(covariances, 0, -2, -1)[..., seen]
        z, log_det = gaps[..., seen] / np.sqrt(variances), np.log(variances).sum(axis=-1)
        q, d = (z**2).sum(axis=-1), seen.sum()
        if d == 2:
            r = covariances[..., 0, 1] / np.sqrt(variances.prod(axis=-1))
            q, log_det = (q - 2 * r * z.prod(axis=-1)) / (1 - r**2), log_det + np.log1p(-(r**2))
        if dof is None:
            lines.append(-(q + log_det + d * np.log(2 * np.pi)) / 2)
        else:
            constant = np.log(special.poch(dof / 2, d / 2)) - d / 2 * np.log(dof * np.pi)
            lines.append(constant - log_det / 2 - (dof + d) / 2 * np.log1p(q / dof))
    return np.stack(lines, axis=1)


@cache
def wishart_draws():
    rng, shape = np.random.default_rng(0), (4, 150_000)
    covariances = stats.invwishart(5, 2 * np.eye(2)).rvs(shape, rng)
    return covariances, np.linalg.cholesky(covariances), rng.normal(size=(*shape, 2, 1))


@pytest.mark.parametrize("holes", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("family", [Gaussian(), Gaussian("tied"), StudentT(3)], ids=repr)
def test_latents_and_tied_covariances_match_draws_from_the_prior(family, holes):
    X = np.array([[0.2, -0.5], [1.6, 0.9], [-0.4, 0.1], [1.1, 1.9]])
    X[[1, 2], [0, 1]] = np.nan if holes else X[[1, 2], [0, 1]]
    covariances, roots, noise = wishart_draws()
    if getattr(family, "covariance", None) == "tied":
        covariances, roots = covariances[:1], roots[:1]
    means = 0.3 + (roots @ noise)[..., 0] / np.sqrt(0.5)
    densities = elliptical_densities(X, means, covariances, getattr(family, "dof", None))
    truth, error = by_prior_draws(densities, exact.pitman_yor(1.0))
    prior = fb.priors.NormalInverseWishart(0.3, 0.5, 5, 2.0)
    assert agrees(log_evidence(DP(family, prior, alpha=1.0).fit(X)), truth, 0.04, error)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_the_learned_prior_matches_draws_from_it(covariance):
    X = np.array([[1000.0], [1310.0], [2770.0], [2900.0]])
    model = DP(Gaussian(covariance)).fit(X)
    scaling, rng, size = model.posterior_.model.scaling, np.random.default_rng(0), 300_000
    dof = (4 if covariance == "diag" else 1) * np.exp(rng.normal(0, 1.5, size))
    scale, kappa = rng.exponential(0.3 * dof), rng.gamma(0.5, 2, size)
    squares = rng.chisquare(dof, (1 if covariance == "tied" else 4, size))
    sds = np.sqrt(scale / np.maximum(squares, 1e-100))
    means = sds * rng.normal(size=(4, size)) / np.sqrt(kappa)
    z = (X - scaling.centre) / scaling.scale
    densities = stats.norm.logpdf(z, means[:, None], sds[:, None]) - np.log(scaling.scale)
    truth, error = by_prior_draws(densities, exact.with_learned_alpha(exact.pitman_yor))
    estimate = log_evidence(model)
    assert agrees(estimate, truth, 0.05, error) and "centre and scale" in estimate.remark


def test_a_learned_strength_matches_quadrature():
    X = np.array([[0.0], [1.0], [7.0], [9.0], [2.0]])
    model = Finite(2, "poisson").fit(X)
    usual = model.posterior_.model.kernel().shared[0]
    nodes, weights = special.roots_hermitenorm(25)

    def given(shape):
        def marginal(i):
            events = oracle.gamma_marginal(X[i].sum(0), len(i), shape, shape / rate)
            return events - special.gammaln(X[i] + 1).sum()

        return exact.posterior(5, marginal, exact.dirichlet(2, 1.0))[1]

    rate = model.posterior_.model.rates[0]
    logs = [given(np.exp(usual + 1.5 * node)) for node in nodes]
    assert agrees(log_evidence(model), special.logsumexp(logs, b=weights / weights.sum()), 0.04)


def test_one_component_is_exact_on_many_rows():
    X, prior = np.random.default_rng(0).normal(size=(2000, 3)), (0.3, 0.4, 5.0, np.eye(3))
    estimate = log_evidence(Finite(1, prior=fb.priors.NormalInverseWishart(*prior)).fit(X), 0.01)
    assert estimate.value == pytest.approx(oracle.wishart_marginal(X, *prior), abs=1e-6)


def two_means(n_rows):
    """Overlapping groups with a known sd, and their evidence by quadrature over one labelling."""
    rng = np.random.default_rng(0)
    x = rng.normal(np.where(rng.random(n_rows) < 0.35, -1.5, 1.5))
    steps = np.linspace(-6, 6, 25) / np.sqrt(n_rows)
    low, high, shares = -1.5 + 2.5 * steps, 1.5 + 2 * steps, 0.35 + 0.6 * steps
    first, second = (stats.norm.pdf(x, means[:, None]) for means in (low, high))
    logs = np.array([np.log(w * first[:, None] + (1 - w) * second).sum(axis=2) for w in shares])
    logs += stats.norm.logpdf(low[:, None], 0, 3) + stats.norm.logpdf(high, 0, 3)
    truth = special.logsumexp(logs) + np.log(2 * 2.5 * 2 * 0.6 * (steps[1] - steps[0]) ** 3)
    return Finite(2, Gaussian(sd=1.0), stats.norm(0, 3)).fit(x[:, None]), truth


@pytest.mark.slow
def test_both_labellings_count_on_two_thousand_rows():
    model, truth = two_means(2000)
    assert agrees(log_evidence(model, effort=0.2), truth, np.log(2) / 3.5)


def coverage(model, truth, effort):
    estimates = [log_evidence(model.set_params(random_state=seed), effort) for seed in range(100)]
    return np.array([(each.value - truth) / each.error for each in estimates])


def test_the_nine_points():
    model = DP(Gaussian(sd=0.1), stats.norm(0, 1), alpha=1.0).fit(NINE)
    estimate = log_evidence(model)
    assert agrees(estimate, -13.196914, 0.03) and estimate.remark == ""
    assert estimate == log_evidence(model.set_params(n_jobs=2))
    assert estimate == log_evidence(pickle.loads(pickle.dumps(model)))


@pytest.mark.slow
def test_two_errors_cover_the_truth():
    z = coverage(DP(Gaussian(sd=0.1), stats.norm(0, 1), alpha=1.0).fit(NINE), -13.196914, 1.0)
    assert (np.abs(z) < 2).sum() >= 90 and z.std() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("n, covariance, truth", [(2, "tied", -239.764), (3, "full", -226.791)])
def test_the_galaxies(shared_file, n, covariance, truth):
    X = pd.read_csv(shared_file("galaxies.csv"))[["velocity"]] / 1000
    prior = {"mean": stats.norm(20, 10), "variance": stats.invgamma(3, scale=20)}
    assert agrees(log_evidence(Finite(n, Gaussian(covariance), prior).fit(X)), truth, 0.08)


@pytest.mark.slow
def test_units_shift_the_default_evidence_by_their_jacobian():
    X = np.random.default_rng(0).normal(size=(8, 2))
    X[0, 0] = np.nan
    plain, scaled = (log_evidence(DP().fit(cells), 0.1) for cells in (X, X * [1e8, 1e-3] + 1))
    assert agrees(scaled, plain.value - 7 * np.log(1e8) - 8 * np.log(1e-3), 0.3, plain.error)


@pytest.mark.parametrize(
    "X",
    [
        [[1.0, 2.0]],
        np.ones((6, 2)),
        np.append(np.arange(12.0), 1e9)[:, None],
        np.random.default_rng(0).normal(size=(5, 20)),
        pd.DataFrame({"a": list("xxyyz"), "b": [0.1, None, 2.2, 2.5, 7], "c": [1, 0, 1, None, 1]}),
    ],
)
@pytest.mark.parametrize(
    "make", [DP, partial(Finite, 3, Gaussian("tied")), partial(DP, "student_t")]
)
def test_awkward_tables_have_a_finite_evidence(X, make):
    make = DP if isinstance(X, pd.DataFrame) else make
    estimate = log_evidence(make().fit(X), 0.01)
    assert np.isfinite([estimate.value, estimate.error]).all()


def test_the_fingerprint_is_of_the_modelled_cells():
    rng = np.random.default_rng(0)
    X, words = rng.normal(size=(24, 2)), np.array([["a"], ["b"], ["b"]])
    repeated = log_evidence(DP().fit(np.c_[X, X.sum(axis=1)].repeat(2, axis=0)), 0.01)
    assert repeated.data == fingerprint(X)
    assert "24 distinct" in repeated.remark and "dependent" in repeated.remark
    assert log_evidence(DP("categorical").fit(words), 0.01).data == fingerprint(words)
    counts = rng.poisson(1, (6, 5))
    estimate = log_evidence(DP("multinomial").fit(sparse.csr_array(counts)), 0.01)
    assert estimate.data == fingerprint(counts)


def test_a_bayes_factor_between_mixtures():
    fits = {n: Finite(n, Gaussian(sd=0.3), stats.norm(0, 1)).fit(NINE) for n in (1, 2)}
    marginal = partial(oracle.known_sd_marginal, sd=0.3, mean=0.0, variance=1.0)
    two = exact.posterior(9, lambda i: marginal(NINE[i]), exact.dirichlet(2, 1.0))[1]
    factor = fb.bayes_factor(fits[2], fits[1])
    assert factor.log == pytest.approx(two - marginal(NINE), abs=0.06)
    with pytest.raises(ValueError, match="different data"):
        fb.bayes_factor(fits[2], Finite(1).fit(NINE + 1))


def test_refusals(monkeypatch):
    model = Finite(3, Gaussian(sd=0.1)).fit(NINE)
    with pytest.raises(ValueError, match="not fitted"):
        log_evidence(DP())
    for effort in (0, "high", 1e9):
        with pytest.raises(ValueError, match="effort"):
            log_evidence(model, effort)
    with pytest.raises(ValueError, match="10,000 rows"):
        log_evidence(Finite(1).fit(np.arange(10_001.0)[:, None]))
    fitted = log_evidence(model, 0.01).value
    assert log_evidence(model.set_params(n_components=1), 0.01).value == fitted
    monkeypatch.setattr(evidence, "MOST_WORK", 1e3)
    with pytest.raises(ValueError, match="limit on work"):
        log_evidence(model.set_params(n_components=3))


@given(st.integers(1, 300), st.integers(1, 100))
def test_the_ladder_takes_every_row_once(n_rows, n_components):
    rng = np.random.default_rng(n_rows)
    labels = rng.integers(n_components, size=n_rows)
    order, counts = ladder.ladder(rng.normal(size=(n_rows, 3)), labels)
    assert sorted(order) == list(range(n_rows))
    assert (counts[0], counts[-1]) == (0, n_rows) and (np.diff(counts) > 0).all()


def test_a_balanced_order_keeps_every_prefix_near_the_whole():
    scores = np.random.default_rng(0).normal(size=(3000, 4))
    pulls = scores - scores.mean(axis=1, keepdims=True)
    pulls -= pulls.mean(axis=0)
    drifts = [
        np.square(pulls[order].cumsum(axis=0)).mean()
        for order in (ladder.balanced_order(scores, np.zeros(3000, np.int32)), np.arange(3000))
    ]
    assert drifts[0] < drifts[1] / 10
