import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import fastbayes as fb
from fastbayes.families import _records
from fastbayes.inference.families import columns
from fastbayes.inference.fingerprint import fingerprint
from fastbayes.priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from fastbayes.rows.cells import table_of_cells

F = fb.families
rng = np.random.default_rng(0)
X, BARS, PAIRS = rng.normal(3, 2, 12), rng.uniform(0.5, 2, 12), rng.normal(3, 2, (12, 2))
COUNTS, TRIALS = rng.poisson(3, 12), rng.integers(9, 20, 12)
NIG, NIW = NormalInverseGamma(1, 0.5, 3, 4), NormalInverseWishart([1, 0], 0.5, 6, [[3, 1], [1, 2]])
CORRELATED = stats.multivariate_normal([0, 1], [[2, 1], [1, 3]])

CASES = {
    "bernoulli": (F.Bernoulli(), COUNTS > 2, stats.beta(2, 3)),
    "bernoulli, Jeffreys": ("bernoulli", np.zeros(12, int), Jeffreys()),
    "binomial": (F.Binomial(20), COUNTS, {"p": Flat()}),
    "binomial, per row": (F.Binomial(TRIALS), COUNTS, stats.uniform()),
    "poisson": (F.Poisson(), COUNTS, stats.gamma(2, scale=3)),
    "poisson, columns": ("poisson", np.column_stack([COUNTS, TRIALS]), stats.expon(0, 5)),
    "poisson, Jeffreys": ("poisson", COUNTS, Jeffreys()),
    "exponential": (F.Exponential(), BARS, stats.gamma(2, scale=3)),
    "exponential, Jeffreys": ("exponential", BARS, Jeffreys()),
    "exponential, flat": ("exponential", BARS, Flat()),
    "categorical": (F.Categorical(), COUNTS % 3, stats.dirichlet([1, 2, 3])),
    "multinomial": (F.Multinomial(), rng.multinomial(5, [0.2, 0.3, 0.5], 12), Jeffreys()),
    "known sd": (F.Gaussian(sd=2), X, stats.norm(1, 3)),
    "known sd, per row": (F.Gaussian(sd=BARS), X, {"mean": stats.norm(1, 3)}),
    "known sd, flat": (F.Gaussian(sd=BARS), X, Jeffreys()),
    "known sd, correlated": (F.Gaussian(sd=2), PAIRS, CORRELATED),
    "gaussian": (F.Gaussian(), X, NIG),
    "gaussian, Jeffreys": ("gaussian", X, Jeffreys()),
    "gaussian, reference": ("gaussian", X, {"mean": Flat(), "variance": Jeffreys()}),
    "gaussian, flat": ("gaussian", X, Flat()),
    "spherical": (F.Gaussian("spherical"), PAIRS, NIG),
    "spherical, Jeffreys": (F.Gaussian("spherical"), PAIRS, Jeffreys()),
}
WIDE = {
    "diagonal": (F.Gaussian("diag"), PAIRS, NIG),
    "full": (F.Gaussian(), PAIRS, NIW),
    "full, Jeffreys": (F.Gaussian(), PAIRS, Jeffreys()),
}
ALL = CASES | WIDE


def flat(estimate):
    return np.concatenate(
        list(estimate.values()) if isinstance(estimate, dict) else [estimate], None
    )


def fitted(name, rows=slice(None), **keywords):
    family, data, prior = ALL[name]
    for key in ("sd", "trials"):
        if np.ndim(values := getattr(family, key, None)):
            family = type(family)(**{key: values[rows]})
    return fb.posterior(family, data[rows], prior=prior, **keywords)


def later_values(name, rows):
    values = {key: getattr(ALL[name][0], key, None) for key in ("sd", "trials")}
    return {key: value[rows] for key, value in values.items() if np.ndim(value)}


@pytest.mark.parametrize("name", CASES)
def test_closed_form_matches_quadrature(name):
    exact, numerical = fitted(name), fitted(name, method="quadrature")
    assert (exact.method, exact.log_evidence().error) == ("conjugate", 0)
    factor = fb.bayes_factor(exact, numerical)
    assert abs(factor.log) < 3 * factor.error + 1e-10
    for method in ("mean", "std", "map", "mle"):
        assert_allclose(
            flat(getattr(numerical, method)()), flat(getattr(exact, method)()), 1e-4, 1e-9
        )
    sampled = name.startswith(("categ", "multi")) or ALL[name][2] in (NIG, CORRELATED)
    for kind in ("equal", "hdi"):
        tolerance = (0.05 if sampled else 1e-3) * flat(exact.std()).max()
        assert_allclose(
            flat(numerical.interval(0.9, kind)), flat(exact.interval(0.9, kind)), 0, tolerance
        )
    draws = exact.sample(5, random_state=0)
    assert_allclose(numerical.logpdf(draws), exact.logpdf(draws), atol=1e-4)


@pytest.mark.parametrize("name", ALL)
def test_an_update_adds_the_predictive_to_the_evidence(name):
    before, after, row = fitted(name, slice(11)), fitted(name), ALL[name][1][11]
    updated = pickle.loads(pickle.dumps(before)).update(row, **later_values(name, slice(11, 12)))
    assert fb.bayes_factor(updated, after).log == pytest.approx(0, abs=1e-9)
    assert_allclose(flat(updated.std()), flat(after.std()))
    per_row = {key: value.item() for key, value in later_values(name, 11).items()}
    predictive = before.predictive_for(**per_row) if per_row else before.predictive
    logs = (predictive.logpmf if hasattr(predictive, "logpmf") else predictive.logpdf)(row * 1)
    assert np.sum(logs) == pytest.approx(after.log_evidence().value - before.log_evidence().value)
    assert before.log_evidence() == fitted(name, slice(11)).log_evidence()


@pytest.mark.parametrize("name", ALL)
def test_draws_follow_the_posterior(name):
    post = fitted(name)
    draws = post.sample(20_000, random_state=0)
    rows = np.column_stack(
        [
            np.reshape(d, (20_000, -1))
            for d in (draws.values() if isinstance(draws, dict) else [draws])
        ]
    )
    assert (
        np.abs(rows.mean(axis=0) - flat(post.mean())) < 4.5 * flat(post.std()) / 20_000**0.5
    ).all()
    assert_allclose(rows.std(axis=0), flat(post.std()), rtol=0.15)
    assert_allclose((rows < flat(post.median())).mean(axis=0), 0.5, atol=0.016)
    assert post.labels[-1] in post.summary()


@pytest.mark.parametrize(
    "name", ["known sd", "known sd, per row", "gaussian", "spherical", "diagonal", "full"]
)
def test_gaussian_evidence_is_that_of_the_mixtures_kernel(name):
    family, data, prior = ALL[name]
    table = table_of_cells(data.reshape(12, -1))
    model = family.prepare(table, prior)[0]
    kernel, rows = model.kernel(), model.rows(table)
    marginal = _records.log_marginals(kernel, _records.statistics(kernel, rows))[0]
    assert fitted(name).log_evidence().value == pytest.approx(marginal + 12 * rows.log_jacobians())


def test_textbook_posteriors():
    coin = fb.posterior("bernoulli", [1] * 7 + [0] * 3, prior=stats.beta(2, 2))
    assert (coin.map(), coin.lms(), coin.mle()) == pytest.approx((8 / 12, 9 / 14, 0.7))
    assert coin.log_evidence().value == pytest.approx(special.betaln(9, 5) - special.betaln(2, 2))
    assert coin.distribution.cdf(0.5) == pytest.approx(stats.beta(9, 5).cdf(0.5))
    none = fitted("bernoulli, Jeffreys")
    assert none.map() == 0
    assert none.interval(0.95, "hdi") == pytest.approx((0, stats.beta(0.5, 12.5).ppf(0.95)))
    classical = stats.t(11, X.mean(), stats.sem(X)).interval(0.95)
    assert fitted("gaussian, reference").interval()["mean"] == pytest.approx(classical)
    assert fitted("gaussian, Jeffreys").distribution["mean"].kwds["df"] == 12
    die = fb.posterior("categorical", ["b", "a", "b", "c"], prior=stats.dirichlet([1, 1, 1]))
    assert list(die.categories) == ["a", "b", "c"]
    assert die.update(["c"]).distribution.entropy() == stats.dirichlet([2, 3, 3]).entropy()


def test_full_covariance_densities_match_scipy():
    post = fitted("full")
    draw = {name: value[0] for name, value in post.sample(1, random_state=0).items()}
    given = stats.multivariate_normal(post.mean()["mean"], draw["covariance"] / 12.5)
    expected = post.distribution["covariance"].logpdf(draw["covariance"]) + given.logpdf(
        draw["mean"]
    )
    assert post.logpdf(draw) == pytest.approx(expected)
    assert_allclose(post.std()["covariance"] ** 2, post.distribution["covariance"].var())


@pytest.mark.parametrize(
    "form",
    [
        columns.Betas(np.array([0.5, 40.0]), np.array([3.0, 1.0])),
        columns.Gammas(np.array([0.5, 40.0]), np.array([3.0, 0.01])),
        columns.InverseGammas(np.array([2.5, 40.0]), np.array([3.0, 1.0])),
        columns.Normals(np.array([0.5, -4.0]), np.array([3.0, 1.0])),
        columns.Students(np.array([2.5, 40.0]), np.array([0.5, -4.0]), np.array([3.0, 1.0])),
    ],
    ids=lambda form: form.name,
)
def test_the_univariate_forms_match_scipy(form):
    theirs, shares = form.distribution, np.array([[0], [1e-6], [0.3], [0.5], [0.99], [1]])
    values = np.array([[-1], [0.01], [0.4], [0.97], [7]])
    assert_allclose(form.quantiles(shares), theirs.ppf(shares))
    assert_allclose(form.moments(), [theirs.mean(), theirs.std()])
    assert_allclose(form.marginal(1).pdf(values[:, 0]), theirs.pdf(values)[:, 1])
    ranks = theirs.cdf(form.sample(4000, np.random.default_rng(0)))
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 0.001


@pytest.mark.parametrize(("n", "correlation"), [(3, 0), (20, 0.5), (500, -0.999)])
def test_a_covariance_has_the_marginal_of_its_draws(n, correlation):
    covariance = [[1, correlation], [correlation, 1]]
    rows = np.random.default_rng(0).multivariate_normal([0, 0], covariance, n)
    post = fb.posterior("gaussian", rows, prior=fb.priors.NormalInverseWishart(0, 1, 2, 1e-3))
    marginal, shares = post.marginal(post.labels[3]), np.array([0.025, 0.3, 0.6, 0.975])
    draws, ends = post.sample(40_000, 0)["covariance"][:, 0, 1], marginal.ppf(shares)
    assert_allclose((draws[:, None] < ends).mean(axis=0), shares, atol=0.01)
    grid = np.linspace(ends[1], ends[2], 200)
    assert np.trapezoid(marginal.pdf(grid), grid) == pytest.approx(0.3, abs=1e-4)


def test_mcmc_agrees_on_a_full_covariance():
    exact, sampled = fitted("full"), fitted("full", method="mcmc", random_state=0)
    factor = fb.bayes_factor(exact, sampled)
    assert abs(factor.log) < 4 * factor.error < 0.1
    assert (np.abs(flat(exact.mean()) - flat(sampled.mean())) < 4 * sampled.draws.mcse()).all()
    assert_allclose(flat(sampled.map()), flat(exact.map()), atol=1e-4)
    assert_allclose(
        sampled.predictive.logpdf(PAIRS[:2]), exact.predictive.logpdf(PAIRS[:2]), atol=0.1
    )


@pytest.mark.parametrize(
    ("family", "data", "prior", "distribution"),
    [
        ("bernoulli", COUNTS % 2, stats.norm(0.5, 0.4), lambda t: stats.bernoulli(t[0])),
        ("poisson", COUNTS, stats.lognorm(1), lambda t: stats.poisson(t[0])),
        ("exponential", BARS, Flat(0.5, 1), lambda t: stats.expon(0, 1 / t[0])),
        (F.Gaussian(sd=2), X, stats.cauchy(), lambda t: stats.norm(t[0], 2)),
        ("gaussian", X, {"mean": Flat(), "sd": stats.halfnorm(0, 3)}, lambda t: stats.norm(*t)),
        ("student_t", X, NIG, lambda t: stats.t(4, t[0], np.sqrt(t[1]))),
    ],
)
def test_other_priors_match_the_same_model_as_a_function(family, data, prior, distribution):
    def log_likelihood(theta, data):
        rows = distribution(theta.T[:, :, None])
        logs = (rows.logpmf if hasattr(rows.dist, "pmf") else rows.logpdf)(data)
        return np.where(np.isnan(logs), -np.inf, logs).sum(axis=1)

    post = fb.posterior(family, data[:11], prior=prior)
    whole, plain = (
        post.update(data[11:]),
        fb.posterior(log_likelihood, data, prior=prior, vectorize=True),
    )
    assert whole.method == "quadrature"
    assert fb.bayes_factor(whole, plain).log == pytest.approx(0, abs=1e-6)
    gain = whole.log_evidence().value - post.log_evidence().value
    assert post.predictive.logpdf(data[11]) == pytest.approx(gain, abs=1e-5)
    draws = post.predictive.rvs(4000, random_state=0)
    assert abs(draws.mean() - post.predictive.mean()) < 4 * post.predictive.std() / 4000**0.5
    assert (draws <= data[0]).mean() == pytest.approx(post.predictive.cdf(data[0]), abs=0.032)


def test_a_bounded_jeffreys_prior_is_proper():
    post = fb.posterior("exponential", BARS, prior=Jeffreys(bounds=(0.1, 10)))
    same = fb.posterior("exponential", BARS, prior=stats.loguniform(0.1, 10))
    assert fb.bayes_factor(post, same).log == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, case in ALL.items()
        if not any(w in name for w in ("Jeff", "flat", "ref", "row", "col"))
    ],
)
def test_without_data_the_posterior_is_the_prior(name):
    family, data, prior = ALL[name]
    empty = fb.posterior(family, data[:0], prior=prior)
    assert empty.log_evidence().value == pytest.approx(0, abs=1e-12)
    assert fb.bayes_factor(empty.update(data), fitted(name)).log == pytest.approx(0, abs=1e-9)


@given(
    st.sampled_from(["bernoulli", "binomial", "poisson", "exponential", "categorical", "gaussian"]),
    st.sampled_from(["f8", "f4", "i8", "i4", "u1", "u2"]),
    st.sampled_from([0, 3000, np.nan]),
    st.integers(1, 3),
)
def test_long_columns_give_what_short_batches_do(name, dtype, stray, step):
    family, _, prior = ALL[name]
    data = (
        np.random.default_rng(0)
        .integers(0, 2 + (name != "bernoulli"), 5003 * step)
        .astype(dtype)[::step]
    )
    if dtype[0] == "f" and (stray != 3000 or name in ("poisson", "exponential", "gaussian")):
        data[77] = stray
    whole = fb.posterior(family, data, prior=prior)
    parts = fb.posterior(family, data[:2500].tolist(), prior=prior).update(data[2500:].tolist())
    assert fb.bayes_factor(whole, parts).log == pytest.approx(0, abs=1e-8)
    assert whole.log_evidence().data == fingerprint(data)
    assert_allclose(flat(whole.mean()), flat(parts.mean()))


@given(
    st.sampled_from([1e-8, 1, 1e8]), st.sampled_from([0, 1e9]), st.sampled_from(["full", "diag"])
)
def test_units_do_not_matter(unit, offset, covariance):
    plain = fb.posterior(F.Gaussian(covariance), PAIRS, prior=Jeffreys())
    moved = fb.posterior(F.Gaussian(covariance), PAIRS * [unit, 1] + [0, offset], prior=Jeffreys())
    assert_allclose(moved.std()["mean"] / [unit, 1], plain.std()["mean"], rtol=1e-6)


def test_storage_and_holes_do_not_matter():
    counts = ALL["multinomial"][1]
    for form in (
        sparse.csr_array(counts),
        pd.DataFrame(counts),
        pl.DataFrame(counts),
        counts.tolist(),
    ):
        post = fb.posterior("multinomial", form, prior=Jeffreys())
        assert fb.bayes_factor(post, fitted("multinomial")).log == pytest.approx(0, abs=1e-9)
    holed = np.append(X, np.nan)
    for form in (
        holed,
        pd.Series(holed),
        pl.Series([*X, None]),
        [*X, None],
        np.ma.masked_invalid(holed),
    ):
        post = fb.posterior("gaussian", form, prior=NIG)
        assert fb.bayes_factor(post, fitted("gaussian")).log == pytest.approx(0, abs=1e-9)
    frame = pd.DataFrame(PAIRS, columns=["a", "b"])
    swapped = fb.posterior("gaussian", frame[:6], prior=NIW).update(frame[6:][["b", "a"]])
    assert fb.bayes_factor(swapped, fitted("full")).log == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("family", "data", "prior", "message"),
    [
        ("gauss", X, NIG, "likelihood must be"),
        (F.Poisson, COUNTS, Jeffreys(), "likelihood must be"),
        ("bernoulli", [0, 2], Jeffreys(), "holds 2"),
        ("poisson", np.append(np.ones(5000), -1), Jeffreys(), "holds -1"),
        ("poisson", np.append(np.ones(5000), 1e-300), Jeffreys(), "fractions"),
        ("exponential", np.append(np.ones(5000), -1), Jeffreys(), "holds -1"),
        ("gaussian", [1, np.inf], NIG, "inf"),
        ("gaussian", ["1", "a"], NIG, "Column 0"),
        ("gaussian", np.ones((2, 2, 2)), NIG, "shape"),
        ("gaussian", [[1, 2], [np.nan, 3]], NIW, "Column 0 has missing"),
        ("gaussian", X, stats.norm(), "both a mean and a variance"),
        ("gaussian", X, {"mu": stats.norm(), "variance": stats.expon()}, "must name"),
        ("poisson", COUNTS, {"p": stats.expon()}, "'rate'"),
        ("poisson", COUNTS, stats.lognorm([1, 2]), "shape"),
        ("categorical", [0, 1], stats.norm(), "dirichlet"),
        (F.Gaussian(sd=BARS), X[:5], Flat(), "sd must be"),
        ("gaussian", [1.0], Jeffreys(), "improper"),
        ("gaussian", [0.1] * 9, Jeffreys(), "improper"),
        ("gaussian", X[:3], Flat(), "improper"),
        ("gaussian", np.column_stack([X, 2 * X]), Jeffreys(), "improper"),
        ("poisson", None, Flat(0), "improper"),
    ],
)
def test_bad_input_is_named(family, data, prior, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fb.posterior(family, data, prior=prior)


def test_bad_requests_are_named():
    for call, message in [
        (
            lambda: fb.posterior("poisson", COUNTS, prior=stats.lognorm(1), method="conjugate"),
            "lognorm",
        ),
        (lambda: fitted("known sd, per row").update(X), "pass sd="),
        (lambda: fitted("poisson").update(COUNTS, sd=1), "no use"),
        (lambda: fitted("categorical").update([7]), "not among"),
        (lambda: fitted("full").update(np.ones((2, 3))), "3 columns"),
        (lambda: fb.bayes_factor(fitted("poisson"), fitted("poisson, Jeffreys")), "improper"),
        (
            lambda: fb.bayes_factor(fitted("poisson"), fitted("poisson", slice(11))),
            "different data",
        ),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_posteriors_leave_scikit_learn_out():
    code = """
import sys, fastbayes as fb
fb.posterior("gaussian", [1, 2, 4], prior=fb.priors.Jeffreys())
fb.posterior(lambda t: -t @ t, prior=[fb.priors.Flat()] * 4, random_state=0)
sys.exit("sklearn" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_prior_that_overflows_is_refused():
    with pytest.raises(ValueError, match="too far apart"):
        fb.posterior(fb.families.Gaussian(sd=1), [0.0], prior=stats.norm(-1e300, 0.1))
