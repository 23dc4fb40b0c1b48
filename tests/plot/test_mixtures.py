import pickle
import subprocess
import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastbayes as fb
from fastbayes.plot import mixtures

plt.switch_backend("agg")

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fit(X, **arguments):
    return fb.DirichletProcessMixture(n_draws=200, n_chains=2, random_state=0, **arguments).fit(X)


@pytest.fixture(scope="module")
def pair():
    """Two groups that touch in "a"; "b" is noise on a huge scale."""
    X = np.random.default_rng(0).normal(size=(600, 3)) * [1, 1e8, 1]
    X[:200, 0] += 4.5
    frame = pd.DataFrame(X, columns=["a", "b", "$c^$"])
    return fit(frame), frame


def test_doubtful_rows_are_ringed_and_ellipses_hold_their_mass(pair):
    model, frame = pair
    ax = plt.subplots()[1]
    assert fb.plot.clusters(model, frame, ["a", 2], ax=ax) is ax
    ax.figure.canvas.draw()
    points, doubtful = frame.values[:, [0, 2]], model.predict_proba(frame).max(axis=1) < 0.9
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), points[doubtful])
    inside = ax.lines[0].get_path().contains_points(points[200:])
    assert inside.mean() == pytest.approx(0.95, abs=0.035)


def test_projection_separates_the_clusters_and_carries_the_ellipses(pair):
    model, frame = pair
    ax = fb.plot.clusters(model)
    sure = model.predict_proba(frame).max(axis=1) >= 0.9
    points = np.asarray(ax.collections[0].get_offsets())
    assert abs(np.corrcoef(points[:, 0], frame["a"][sure])[0, 1]) > 0.99
    for cluster, line in enumerate(ax.lines):
        assert line.get_path().contains_points(points[model.labels_[sure] == cluster]).mean() > 0.9


def test_thinning_keeps_a_rare_cluster():
    labels = np.zeros(1_000_000, np.int32)
    labels[[17, 500_001, 999_999]] = 1
    shown = mixtures._thinned(labels, 5000)
    assert len(shown) <= 5003 and labels[shown].sum() == 3


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
@pytest.mark.parametrize(
    "X, family",
    [
        (np.ones((1, 3)), "gaussian"),
        (np.ones((9, 4)), "gaussian"),
        (np.arange(20.0)[:, None], "gaussian"),
        (np.array([["a", "x", None], ["b", "y", "z"]] * 10), "categorical"),
        (np.array([["a"], ["b"]] * 10), "categorical"),
        (sparse.csr_array(np.tile(9 * np.eye(2, 50), (10, 1))), "multinomial"),
    ],
)
def test_every_row_of_an_awkward_table_is_drawn(X, family):
    model = fit(X, family=family)
    points = np.vstack([part.get_offsets() for part in fb.plot.clusters(model, X).collections])
    assert points.shape == (X.shape[0], 2) and np.isfinite(points).all()
    assert fb.plot.coclustering(model).images[0].get_array().shape == (X.shape[0],) * 2


def test_density_of_one_column_is_the_models():
    model = fit(np.random.default_rng(1).normal(size=(80, 1)))
    ax = fb.plot.density(model, level=0.5)
    grid, curve = ax.lines[0].get_data()
    mean, low, high = model.density(grid, 0.5)
    np.testing.assert_allclose(curve, mean)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*low, *high}


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
def test_density_of_counts_stays_on_the_whole_numbers():
    counts = np.random.default_rng(2).poisson(3, (300, 1))
    grid, curve = fb.plot.density(fit(counts, family="poisson")).lines[0].get_data()
    np.testing.assert_allclose(curve, stats.poisson(3).pmf(grid), atol=0.04)


def test_marginal_density_follows_the_truth(pair):
    grid, curve = fb.plot.density(pair[0], column="a").lines[0].get_data()
    truth = (stats.norm.pdf(grid, 4.5) + 2 * stats.norm.pdf(grid)) / 3
    np.testing.assert_allclose(curve, truth, atol=0.03)


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
@pytest.mark.parametrize("column", ["x", "twice"])
def test_marginal_density_of_a_student_column_in_a_mixed_table(column):
    rng = np.random.default_rng(3)
    x = rng.standard_t(4, 1500)
    frame = pd.DataFrame({"kind": rng.choice(["a", "b"], 1500), "x": x, "twice": 2 * x + 5})
    model = fit(frame, family={"kind": "categorical", ("x", "twice"): "student_t"})
    grid, curve = fb.plot.density(model, column=column).lines[0].get_data()
    truth = stats.t(4, *{"x": (0, 1), "twice": (5, 2)}[column]).pdf(grid)
    np.testing.assert_allclose(curve, truth, atol=0.07 * truth.max())
    assert sum(len(part.get_offsets()) for part in fb.plot.clusters(model).collections) == 1500


def test_bars_are_the_posterior(pair):
    bars = fb.plot.n_clusters(pair[0]).containers[0]
    shown = {round(bar.get_center()[0]): bar.get_height() for bar in bars}
    assert shown == pair[0].n_clusters_posterior_


def test_coclustering_is_sorted_into_blocks(pair):
    model, frame = pair
    for rows in (np.arange(0, 600, 5), frame[::5]):
        image = fb.plot.coclustering(model, rows).images[0].get_array()
        first = (model.labels_[::5] == 0).sum()
        assert image[:first, :first].mean() > 0.85 and image[:first, first:].mean() < 0.1


def test_refusals(pair):
    model, frame = pair
    with pytest.raises(ValueError, match="no column 'z'"):
        fb.plot.clusters(model, frame, ["a", "z"])
    with pytest.raises(ValueError, match="column="):
        fb.plot.density(model)
    with pytest.raises(ValueError, match="level"):
        fb.plot.density(model, column=0, level=95)
    with pytest.raises(TypeError, match="model"):
        fb.plot.n_clusters(frame)
    with pytest.raises(ValueError, match="not fitted"):
        fb.plot.coclustering(fb.FiniteMixture())
    bare = pickle.loads(pickle.dumps(model))
    bare.posterior_ = replace(bare.posterior_, training=None)
    with pytest.raises(ValueError, match="pass X"):
        fb.plot.clusters(bare)


def test_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import fastbayes as fb; fb.plot"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "the plot extra" in done.stderr
