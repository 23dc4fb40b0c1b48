import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastbayes as fb
from fastbayes.priors import NormalInverseGamma
from tests.regression import oracle

Linear = fb.BayesianLinearRegression
both = pytest.mark.parametrize("Model", [Linear, fb.ModelAveragingRegressor])


@parametrize_with_checks([Linear(), fb.ModelAveragingRegressor()])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


def test_radiata_pine(shared_file):
    _, y, *columns = np.loadtxt(shared_file("radiata_pine.csv"), delimiter=",", skiprows=1).T
    prior = NormalInverseGamma([3000, 185], np.diag([0.06, 6]), 3, 180_000)
    first, second = (Linear(prior).fit((c - c.mean())[:, None], y) for c in columns)
    assert first.log_evidence().value == pytest.approx(-310.1282855, abs=1e-6)
    assert second.log_evidence().value == pytest.approx(-301.7046021, abs=1e-6)
    assert fb.bayes_factor(second, first).value == pytest.approx(4553.6455, rel=1e-6)


@pytest.mark.parametrize(("n", "d"), [(40, 3), (4, 7), (60, 40)])
@pytest.mark.parametrize("layout", ["intercept", "ones", "no intercept"])
def test_explicit_prior_matches_the_textbook(n, d, layout):
    X, y = oracle.problem(n + 1, d)
    rng = np.random.default_rng(1)
    design, sd = np.column_stack([np.ones(n + 1), X]), rng.uniform(0.5, 2, n + 1)
    mean, precision = rng.normal(size=d + 1), np.cov(rng.normal(size=(d + 1, 90)))
    rows = X if layout == "intercept" else design
    model = Linear(
        NormalInverseGamma(mean, precision, 3, 2), fit_intercept=layout != "no intercept"
    )
    model.fit(rows[:n], y[:n], sd=sd[:n])
    shape = (np.diag(sd**2) + design @ np.linalg.solve(precision, design.T)) * 2 / 3
    marginal = stats.multivariate_t(design[:n] @ mean, shape[:n, :n], df=6)
    assert model.log_evidence().value == pytest.approx(marginal.logpdf(y[:n]), abs=1e-8)
    assert model.log_evidence().improper == ()
    gap, gain = y[:n] - marginal.loc, np.linalg.solve(shape[:n, :n], shape[n, :n])
    stretch = (6 + gap @ np.linalg.solve(shape[:n, :n], gap)) / (6 + n)
    scale = np.sqrt((shape[n, n] - gain @ shape[n, :n]) * stretch)
    predictive = stats.t(6 + n, design[n] @ mean + gain @ gap, scale)
    assert_allclose(
        np.ravel(model.predict_interval(rows[n:], 0.9, sd[n])), predictive.interval(0.9)
    )
    assert_allclose(model.predict(rows[n:], True, sd[n]), [[predictive.mean()], [predictive.std()]])
    weighted = design[:n] / sd[:n, None]
    variances = np.diag(np.linalg.inv(precision + weighted.T @ weighted)) * model.noise_std_**2
    assert_allclose(model.coef_std_, np.sqrt(variances[-rows.shape[1] :]))


def test_normal_prior_on_the_slopes_with_error_bars():
    X, y = oracle.problem(20, 2)
    sd = np.linspace(0.5, 2, 20)
    evidence = Linear(stats.norm([0, 0], 3)).fit(X, y, sd=sd).log_evidence()
    assert evidence.value == pytest.approx(
        oracle.log_marginal(y, np.diag(sd**2) + 9 * X @ X.T, True)
    )
    assert evidence.improper == ("flat(intercept)",)


@pytest.mark.parametrize("bars", ["none", "absolute", "relative"])
@pytest.mark.parametrize("d", [1, 4, 10])
def test_default_prior_matches_dense_quadrature(bars, d):
    X, y = oracle.problem(9, d)
    sd, known = None if bars == "none" else np.linspace(0.5, 2, 9), bars == "absolute"
    model = Linear(absolute_sd=known).fit(X, y, sd=sd)
    evidence = oracle.default_evidence(X, y, sd, known)
    assert model.log_evidence().value == pytest.approx(evidence, abs=1e-6)
    new = X[:1] + 2
    low, high = np.ravel(model.predict_interval(new, 0.9, sd=1.0))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    values = (low + high + (high - low) * nodes) / 2
    logs = [oracle.default_evidence(X, y, sd, known, (new, value, 1.0)) for value in values]
    assert np.exp(logs - evidence) @ weights * (high - low) / 2 == pytest.approx(0.9, abs=1e-5)


@both
@pytest.mark.parametrize(
    ("n", "d"), [(12, 3), pytest.param(12, 14, marks=pytest.mark.slow), (50_000, 3)]
)
def test_standard_deviation_and_intervals_describe_one_distribution(Model, n, d):
    X, y = oracle.problem(n, d)
    model, new = Model().fit(X, y), X[:2] * 3
    scores = np.arange(0.005, 5.5, 0.01)
    tails = stats.norm.cdf(-scores)
    weights = stats.norm.pdf(scores) * 0.01
    ends = np.array([model.predict_interval(new, 1 - 2 * tail) for tail in tails])
    mean, std = model.predict(new, return_std=True)
    assert_allclose(weights @ ends.sum(axis=1), mean, atol=3e-3 * std.min())
    assert_allclose(np.sqrt(weights @ np.square(ends - mean).sum(axis=1)), std, rtol=3e-3)


@both
@given(st.sampled_from([1e-8, 1, 1e8]), st.sampled_from([0, 1e9]), st.sampled_from([5, 40, 400]))
def test_units_do_not_matter(Model, unit, offset, n):
    X, y = oracle.problem(n, 6)
    moved = X * [unit, 1 / unit, 1, 1, 1, 1] + [0, 0, offset, 0, 0, 0]
    plain, scaled = Model().fit(X, y), Model().fit(moved, y * 1e5)
    assert_allclose(scaled.predict(moved) / 1e5, plain.predict(X), atol=1e-4)
    assert_allclose(
        np.divide(scaled.predict_interval(moved), 1e5), plain.predict_interval(X), atol=1e-3
    )
    shift = scaled.log_evidence().value - plain.log_evidence().value
    assert shift == pytest.approx(-(n - 1) * np.log(1e5), abs=1e-3)


@given(st.lists(st.integers(1, 299), max_size=4, unique=True), st.booleans())
def test_partial_fit_equals_fit(cuts, has_bars):
    X, y = oracle.problem(300, 4)
    sd, model = np.linspace(1, 2, 300), Linear()
    for rows in np.split(np.arange(300), sorted([1, *set(cuts) - {1}])):
        model.partial_fit(X[rows], y[rows], sd=sd[rows] if has_bars else None)
    whole = Linear().fit(X, y, sd=sd if has_bars else None)
    assert_allclose(model.predict_interval(X), whole.predict_interval(X), atol=1e-8)
    assert fb.bayes_factor(model, whole).log == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("n", [20, 5000])
def test_redundant_columns_change_nothing(n):
    X, y = oracle.problem(n, 3 if n < 100 else 40)
    more = np.column_stack([X, X[:, 0], np.full(n, 0.1), 1e9 + 100 - X.sum(axis=1)])
    plain, padded = Linear().fit(X, y), Linear().fit(more, y)
    assert_allclose(padded.predict_interval(more), plain.predict_interval(X), atol=1e-5)
    assert fb.bayes_factor(padded, plain).log == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("n", [12, 13, 15, 20])
def test_no_collapse_as_the_columns_near_the_rows(n):
    X, y = load_diabetes(return_X_y=True)
    errors = [
        np.mean((Linear().fit(X[at : at + n], y[at : at + n]).predict(X[300:]) - y[300:]) ** 2)
        for at in range(0, 280, 20)
    ]
    assert np.median(errors) < y.var()


@both
def test_copied_rows_do_not_pass_for_a_lack_of_noise(Model):
    X, y = oracle.problem(400, 11)
    rows = np.append(np.arange(11), np.arange(5))
    model = Model().fit(X[rows], y[rows])
    low, high = model.predict_interval(X[11:])
    assert np.mean((low < y[11:]) & (y[11:] < high)) > 0.8
    if Model is Linear:
        batches = Linear().fit(X[:11], y[:11]).partial_fit(X[:5], y[:5])
        assert_allclose(batches.predict_interval(X[11:]), (low, high), rtol=1e-6)
        with pytest.raises(ValueError, match="copies"):
            model.log_evidence()


def test_ill_conditioned_powers_match_orthogonal_polynomials():
    rng = np.random.default_rng(0)
    x = rng.uniform(80, 100, 3000)
    y = np.sin(x / 3) + rng.normal(0, 0.01, 3000)
    powers, basis = np.vander(x, 8), np.polynomial.legendre.legvander((x - 90) / 10, 7)
    raw, orthogonal = Linear().fit(powers, y), Linear().fit(basis, y)
    assert_allclose(raw.predict(powers), orthogonal.predict(basis), atol=1e-4)
    assert fb.bayes_factor(raw, orthogonal).log == pytest.approx(0, abs=0.05)


@pytest.mark.slow
@both
@pytest.mark.parametrize("ratio", [0, 1, 10, 100])
@pytest.mark.parametrize(("n", "d"), [(5, 1), (5, 3), (20, 60)])
def test_intervals_cover_on_few_rows(Model, ratio, n, d):
    if d > 25 and Model is not Linear:
        d, n = 10, 8
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        X = rng.normal(size=(n + 20, d))
        y = X.sum(axis=1) * ratio / d**0.5 + rng.normal(size=n + 20)
        low, high = Model().fit(X[:n], y[:n]).predict_interval(X[n:])
        hits.append(np.mean((low < y[n:]) & (y[n:] < high)))
    margin = 2 * stats.sem(hits)
    assert 0.9 - margin < np.mean(hits) < 0.99 + margin


@both
def test_uncertainty_is_least_at_the_centre_of_the_data(Model):
    x = np.linspace(80, 100, 15)[:, None]
    model = Model().fit(x, 2 * x[:, 0] + np.random.default_rng(0).normal(size=15))
    assert model.predict(np.arange(120)[:, None], return_std=True)[1].argmin() == 90


@both
def test_storage_does_not_matter(Model, tmp_path):
    X, y = oracle.problem(200, 3)
    X = (X * 10).round()
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype("f4"), X.astype(int), X.tolist(), np.asfortranarray(X), pd.DataFrame(X)]
    forms += [np.repeat(X, 2, 1)[:, ::2], np.load(tmp_path / "X.npy", "r"), pl.DataFrame(X)]
    expected = Model().fit(X, y).predict_interval(X)
    for form in forms:
        model = pickle.loads(pickle.dumps(Model().fit(form, y)))
        assert_allclose(model.predict_interval(form), expected, atol=1e-10)


@both
def test_degenerate_targets(Model):
    X, _ = oracle.problem(30, 2)
    exact = Model().fit(X, X @ [1, 2])
    assert_allclose(exact.predict_interval(X), [X @ [1, 2]] * 2, atol=1e-8)
    constant = Model().fit(X, np.full(30, 0.1))
    assert_allclose(constant.predict_interval(X), 0.1)
    with pytest.raises(ValueError, match="y does not vary"):
        constant.log_evidence()
    assert np.isinf(Model().fit(X[:1], [3]).predict_interval(X)).all()
    assert np.isfinite(Model().fit(X[:2], [3, 4]).predict_interval(X)).all()


@both
def test_bad_input_is_named(Model):
    X, y = oracle.problem(100, 2)
    frame = pd.DataFrame(X, columns=["age", "dose"])
    model = Model().fit(frame, y)
    for value, message in [(np.nan, "NaN"), (np.inf, "infinity"), ("high", "numbers")]:
        bad = frame.assign(dose=[*X[1:, 1], value])
        for call in (lambda rows: Model().fit(rows, y), model.predict, model.predict_interval):
            with pytest.raises(ValueError, match=f"'dose'.*{message}"):
                call(bad)
    for call, message in [
        (lambda: model.predict(frame[["dose", "age"]]), "feature names"),
        (lambda: model.predict_interval(frame, 95), "level"),
        (lambda: Model().fit(X, y[1:]), "y has 99"),
        (lambda: Model().fit(X, y * np.nan), "y contains NaN"),
        (lambda: Model().fit(X, y, sd=[1, 2]), "sd"),
        (lambda: Model().fit(X, y, sd=0), "sd"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_unusable_priors_and_batches_are_refused():
    X, y = oracle.problem(10, 2)
    for prior, message in [
        (stats.laplace(), "laplace"),
        (stats.norm(), "pass sd"),
        (NormalInverseGamma(np.zeros(5), 1, 1, 1), "5 coefficients"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            Linear(prior).fit(X, y)
    model = Linear().fit(X, y)
    before = model.log_evidence()
    for batch in [(X, y, 1.0), (X * np.nan, y)]:
        with pytest.raises(ValueError, match=r"every batch|NaN"):
            model.partial_fit(*batch)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :1] * np.nan, y)
    assert model.predict(X).shape == (10,)
    assert model.log_evidence() == before


def test_error_bars_pass_through_cross_validation():
    X, y = oracle.problem(90, 2, noise=0.05)
    sd = np.where(np.arange(90) < 10, 100, 0.05)
    y[:10] += 100
    assert cross_val_score(Linear(), X, y, params={"sd": sd}, cv=3)[1:].min() > 0.9


@both
def test_pipelines_are_compared_and_averaged(Model):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (60, 1))
    y = x[:, 0] ** 2 + rng.normal(0, 0.3, 60)
    models = {k: make_pipeline(PolynomialFeatures(k), Model()).fit(x, y) for k in range(5)}
    result = fb.compare(models)
    assert result.best == 2
    mean = sum(result.probabilities[k] * models[k].predict(x) for k in models)
    assert_allclose(result.predict(x), mean)
    own = np.array([model[-1].predict_interval(model[0].transform(x)) for model in models.values()])
    assert_allclose(fb.compare(models, [0, 0, 0, 1, 0]).predict_interval(x), own[3])
    pooled = result.predict_interval(x)
    assert (own[2:].min(axis=0) <= pooled).all() and (pooled <= own[2:].max(axis=0)).all()
    with pytest.raises(ValueError, match="different data"):
        fb.bayes_factor(models[2], Model().fit(x[1:], y[1:]))


@both
def test_values_at_the_ends_of_the_floats_are_refused(Model):
    X, y = oracle.problem(20, 2)
    for rows, target in [(X * [1, 1e-300], y), (X, y * 1e-300), (X * 1e200, y)]:
        with pytest.raises(ValueError, match="rescale"):
            Model().fit(rows, target)


@both
def test_the_score_is_scikit_learns(Model):
    X, y = oracle.problem(40, 2)
    model = Model().fit(X[:20], y[:20])
    for target, weights in [(y, None), (y, np.arange(40)), (np.ones(40), None)]:
        expected = r2_score(target, model.predict(X), sample_weight=weights)
        assert model.score(X, target, weights) == pytest.approx(expected)
