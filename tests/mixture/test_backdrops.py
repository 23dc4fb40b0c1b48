"""A wide component behind several clusters is shared out among them; a wide cluster is not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastbayes as fb
from fastbayes.families import Gaussian, StudentT
from fastbayes.families import _records as records
from fastbayes.rows._source import Rows
from fastbayes.rows.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
CENTRES = np.array([[0.0, 0.0], [5.0, 0.0], [2.0, 5.0]])


def peaks_on_a_backdrop(seed):
    """Three tight groups of 300 rows, and 450 rows of one Gaussian behind them."""
    rng = np.random.default_rng(seed)
    peaks = CENTRES.repeat(300, axis=0) + 0.7 * rng.normal(size=(900, 2))
    return np.vstack([peaks, [1.5, 1.2] + 3.5 * rng.normal(size=(450, 2))])


def nearest(X):
    return np.linalg.norm(X[:, None] - CENTRES, axis=2).argmin(axis=1)


@pytest.fixture(scope="module")
def model():
    return fb.DirichletProcessMixture(random_state=0).fit(peaks_on_a_backdrop(0))


@pytest.mark.parametrize(
    "family", [Gaussian(), Gaussian("diag"), Gaussian("spherical"), StudentT()], ids=repr
)
@given(d=st.integers(1, 19), factor=st.floats(0.5, 1), seed=st.integers(0, 1000))
def test_a_piece_is_its_backdrop_moved_and_scaled(family, d, factor, seed):
    rng = np.random.default_rng(seed)
    table = Table.from_columns(tuple(rng.normal(size=(d, 60))))
    bound = family.prepare(table, None)[0]
    kernel, labels = bound.kernel(), np.arange(60) % 2
    terms = records.predictives(kernel, records.statistics(kernel, bound.rows(table), labels, 2))
    piece = records.spread_like(kernel, terms, [0], [1], np.array([factor]))
    means = records.moments(kernel, terms)[0]
    gaps = np.where(rng.random((40, d)) < 0.2, np.nan, rng.normal(size=(40, d)))
    found, expected = (
        records.scores(kernel, Rows(list(points.T)), term, True)
        for points, term in [(means[0] + factor * gaps, piece), (means[1] + gaps, terms[1:])]
    )
    assert_allclose(found, expected - np.isfinite(gaps).sum(axis=1) * np.log(factor), atol=1e-8)


def test_the_backdrops_rows_go_to_the_nearest_peak(model):
    X, names = peaks_on_a_backdrop(1)[900:], model.predict(CENTRES)
    assert model.n_clusters_ == 3
    assert np.mean(model.predict(X) == names[nearest(X)]) > 0.85


def test_the_summaries_follow_the_labels(model):
    X = peaks_on_a_backdrop(0)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.weights_, np.bincount(model.labels_) / len(X), atol=0.03)
    assert_allclose(model.means_[model.predict(CENTRES)], CENTRES, atol=0.1)
    rows, labels = model.sample(5000)
    assert np.mean(labels == model.predict(rows)) > 0.97


def test_the_density_keeps_the_backdrop_whole(model):
    plain = fb.DirichletProcessMixture(clusters="components", random_state=0)
    X = peaks_on_a_backdrop(1)
    expected = plain.fit(peaks_on_a_backdrop(0)).score_samples(X)
    assert np.abs(model.score_samples(X) - expected).mean() < 0.02


def test_it_is_saved(model, tmp_path):
    X = peaks_on_a_backdrop(1)
    fb.save(model, tmp_path / "model.fb")
    assert_array_equal(fb.load(tmp_path / "model.fb").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("tells", [False, True])
def test_a_category_has_its_say(tells):
    """Where a category ties the wide rows to the first peak, they stay with it."""
    X = peaks_on_a_backdrop(0)
    kinds = np.repeat([*"abca"], [300, 300, 300, 450]) if tells else np.resize([*"ab"], len(X))
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(kind=kinds)
    labels = fb.DirichletProcessMixture(random_state=0).fit_predict(frame)
    names = np.array([np.bincount(part).argmax() for part in labels[:900].reshape(3, -1)])
    assert np.mean(labels[900:] == (names[0] if tells else names[nearest(X[900:])])) > 0.85


@pytest.mark.parametrize("dof", [4, 1000])
def test_a_wide_cluster_around_tight_ones_keeps_its_rows(dof):
    rng = np.random.default_rng(0)
    wide = 4 * rng.normal(size=(1500, 2)) / np.sqrt(rng.chisquare(dof, (1500, 1)) / dof)
    tight = np.repeat([[6.0, 0.0], [-4.0, 5.0]], 300, axis=0) + 0.3 * rng.normal(size=(600, 2))
    labels = fb.DirichletProcessMixture(random_state=0).fit_predict(np.vstack([wide, tight]))
    assert np.mean(labels[:1500] == 0) > 0.95
