import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastbayes as fb
from bench.workloads.latent import four_patterns, noisy_sums, worst_error

PATTERNS = four_patterns()
X, FEATURES = noisy_sums(PATTERNS, 600)


def fit(rows, seed=0, **options):
    found = fb.LatentFeatureModel(random_state=seed, **options).fit(rows)
    assert found.converged_ or "n_draws" in options
    return found


def order_of(components, patterns=PATTERNS):
    return np.linalg.norm(patterns[:, None] - components, axis=2).argmin(axis=1)


@pytest.fixture(scope="module")
def model():
    return fit(X)


def test_summaries_describe_the_data(model):
    order = order_of(model.components_)
    assert max(model.n_components_posterior_, key=model.n_components_posterior_.get) == 4
    assert sum(model.n_components_posterior_.values()) == pytest.approx(1.0)
    np.testing.assert_allclose(model.weights_[order], FEATURES.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(model.noise_variance_, 0.25, atol=0.06)
    assert np.abs(model.offset_).max() < 0.2
    low, high = model.components_interval(0.9)
    assert 0.8 < np.mean((low[order] < PATTERNS) & (high[order] > PATTERNS)) < 0.98


def test_transform_codes_and_denoises_new_rows(model):
    rows, features = noisy_sums(PATTERNS, 500, seed=1)
    codes = model.transform(rows)
    assert np.mean(codes[:, order_of(model.components_)].round() == features) > 0.99
    assert np.std(model.inverse_transform(codes) - features @ PATTERNS) < 0.1
    assert len(model.get_feature_names_out()) == 4


@pytest.mark.parametrize("seed", range(10))
def test_four_overlapping_patterns_are_recovered(seed):
    found = fit(noisy_sums(PATTERNS, 1000, seed)[0], seed)
    assert found.n_components_ == 4
    assert worst_error(found.components_, PATTERNS) < 0.15


@pytest.mark.parametrize(
    ("patterns", "n_rows", "share", "noise"),
    [
        (1.0 * (np.random.default_rng(0).random((8, 40)) < 0.6), 1000, 0.5, 0.5),
        (np.random.default_rng(0).normal(size=(12, 30)), 1000, 0.2, 0.5),
        (-PATTERNS, 5000, 0.8, 0.5),
        (PATTERNS, 300, 0.5, 0.0),
    ],
    ids=["dense", "signed", "common", "noiseless"],
)
def test_other_patterns_are_recovered(patterns, n_rows, share, noise):
    found = fit(noisy_sums(patterns, n_rows, 0, share, noise)[0])
    assert found.n_components_ == len(patterns)
    assert worst_error(found.components_, patterns) < 0.15


def test_a_rare_feature_among_many_rows_is_found():
    rows = noisy_sums(PATTERNS[:2], 30_000)[0]
    rows[:15] += 3 * PATTERNS[2]
    found = fit(rows)
    assert found.weights_[2:] * len(rows) == pytest.approx([15], abs=1)
    # So few rows leave it open whether they also have the common patterns.
    assert np.linalg.lstsq(PATTERNS.T, found.components_[2])[0][2] == pytest.approx(3, abs=0.3)


def test_noise_has_no_components():
    rows = np.random.default_rng(0).normal(size=(300, 20))
    found = fit(rows)
    assert found.components_.shape == (0, 20)
    np.testing.assert_allclose(found.inverse_transform(found.transform(rows))[0], 0, atol=0.25)


def test_units_and_offsets_do_not_matter(model):
    units = 10.0 ** np.resize([-8, 0, 8], 36)
    found = fit((X + 1e9) * units)
    assert found.n_components_ == 4
    assert worst_error(found.components_ / units, model.components_) < 0.03


def test_constant_and_duplicated_columns_are_restored():
    found = fit(np.column_stack([X, np.full(len(X), 7.0), 2 * X[:, 0]]))
    expected = np.column_stack([PATTERNS, np.zeros(4), 2 * PATTERNS[:, 0]])
    assert found.n_components_ == 4
    assert worst_error(found.components_, expected) < 0.15
    assert found.offset_[36] == 7.0


def test_one_wild_row_leaves_the_patterns_alone():
    found = fit(np.vstack([X, np.full(36, 1e6)]))
    assert found.n_components_ == 4
    assert worst_error(found.components_, PATTERNS) < 0.15


@pytest.mark.parametrize("n_rows", [600, pytest.param(4500, marks=pytest.mark.slow)])
def test_missing_cells_are_integrated_out(n_rows):
    rows, features = noisy_sums(PATTERNS, n_rows)
    holes = np.random.default_rng(1).random(rows.shape) < 0.2
    rows[holes] = np.nan
    found = fit(rows)
    filled = found.inverse_transform(found.transform(rows))
    assert found.n_components_ == 4
    assert np.std((filled - features @ PATTERNS)[holes]) < 0.15
    np.testing.assert_array_equal(np.isnan(rows), holes)


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
@pytest.mark.parametrize("rows", [X[:1], X[:2], np.ones((20, 3)), X[:30, :1]])
def test_degenerate_data_gives_a_valid_fit(rows):
    found = fit(rows, n_draws=50)
    assert np.isfinite(found.inverse_transform(found.transform(rows))).all()


def test_threads_layouts_and_pickling_change_nothing(model):
    other = pickle.loads(pickle.dumps(fit(pd.DataFrame(np.asfortranarray(X)), n_jobs=1)))
    np.testing.assert_array_equal(other.transform(X), model.transform(X))


def test_data_with_many_codes_is_reported():
    with pytest.warns(fb.ConvergenceWarning, match="several decompositions"):
        assert not fit(load_wine().data, n_draws=200).converged_


@pytest.mark.slow
def test_chains_with_different_codes_stop_early():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 4)) @ rng.normal(size=(4, 20)) + rng.normal(0, 0.4, (1500, 20))
    with pytest.warns(fb.ConvergenceWarning, match="several decompositions"):
        assert fb.LatentFeatureModel(random_state=0).fit(rows).draws_.n_draws <= 800


def test_reaching_the_limit_warns():
    with pytest.warns(fb.ConvergenceWarning) as caught:
        found = fit(X, max_components=2, n_draws=50)
    assert "max_components=2" in str(caught[0].message)
    assert found.n_components_ == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: fit(X, alpha=0), "alpha"),
        (lambda model: fit(X, max_components=10**6), "max_components"),
        (lambda model: fit(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})), "'b'"),
        (lambda model: fit(np.vstack([X, np.full(36, 1e38)])), "Column 0 .* its spread"),
        (lambda model: fit([[1.0, np.nan], [2.0, np.nan]]), "Column 1 holds only missing"),
        (lambda model: model.inverse_transform(np.ones((2, 3))), "4 components"),
        (lambda model: model.components_interval(90), "level"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
@parametrize_with_checks([fb.LatentFeatureModel(n_draws=20, n_chains=1)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)
