"""The estimators' interface."""

import multiprocessing
import pickle
import signal
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastbayes as fb
from bench.workloads.mixtures import mix
from fastbayes.mixture.chain import MixtureChain
from fastbayes.mixture.clusters import adjusted_rand

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
IRIS = load_iris()


def fit(X, **options):
    return fb.DirichletProcessMixture(**{"random_state": 0, "n_draws": 100} | options).fit(X)


def assert_identical(first, second):
    for name in ("labels_", "map_labels_", "means_", "covariances_"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert_array_equal(first.draws_.array, second.draws_.array)


@parametrize_with_checks(
    [
        fb.DirichletProcessMixture(n_draws=40, n_warmup=20),
        fb.FiniteMixture(3, n_draws=40, n_warmup=20),
    ]
)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def iris():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return fb.DirichletProcessMixture(random_state=0).fit(IRIS.data)


def test_iris(iris):
    assert iris.converged_ and iris.draws_.converged
    assert adjusted_rand_score(IRIS.target, iris.labels_) > 0.85
    assert iris.labels_.dtype == np.int32
    assert (np.diff(np.bincount(iris.labels_)) <= 0).all()
    assert {"n_components", "log_joint", "alpha"} <= set(iris.draws_)
    assert max(iris.n_clusters_posterior_, key=iris.n_clusters_posterior_.get) == 3
    assert "3 clusters in 150 rows" in iris.summary()


def test_predictions_agree_with_each_other(iris):
    probabilities = iris.predict_proba(IRIS.data)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), iris.labels_)
    assert_array_equal(iris.predict(IRIS.data[::-1]), iris.labels_[::-1])
    assert_allclose(iris.density(IRIS.data)[0], np.exp(iris.score_samples(IRIS.data)))
    assert_allclose(probabilities.mean(axis=0), iris.weights_, atol=0.02)
    assert_allclose(iris.predict_proba([[1e70, 0, 0, -1e70]]).sum(), 1)


def test_samples_follow_the_clusters(iris):
    rows, labels = iris.sample(60_000)
    for k in range(3):
        assert_allclose(rows[labels == k].mean(axis=0), iris.means_[k], atol=0.02)
        assert_allclose(np.cov(rows[labels == k].T), iris.covariances_[k], atol=0.02)
        assert_allclose(IRIS.data[iris.labels_ == k].mean(axis=0), iris.means_[k], atol=0.08)
    assert not np.array_equal(iris.sample(3, random_state=1)[0], iris.sample(3)[0])


def test_coclustering(iris):
    together = iris.coclustering()
    assert_array_equal(together, together.T)
    assert together[:50, :50].mean() > 0.97 and together[:50, 50:].max() < 0.05
    assert_array_equal(
        iris.coclustering([3, 70, 140]), together[np.ix_([3, 70, 140], [3, 70, 140])]
    )
    assert np.abs(iris.coclustering(IRIS.data) - together).mean() < 0.02


def test_coclustering_of_a_large_fit():
    data = mix(300_000, 4, 3)
    model = fit(data.X)
    with pytest.raises(ValueError, match="limit is 20,000 rows"):
        model.coclustering()
    same = model.labels_[:50, None] == model.labels_[:50]
    assert np.abs(model.coclustering(range(50)) - same).mean() < 0.02
    saved = pickle.dumps(model)
    assert len(saved) < data.X.nbytes
    assert_array_equal(pickle.loads(saved).coclustering(data.X[:50]), model.coclustering(range(50)))


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": "collapsed"},
        {"screen": False},
        {"screen": True, "n_chains": 1},
        {"truncation": 20, "discount": 0.2},
    ],
    ids=str,
)
def test_threads_never_change_the_result(options):
    X = mix(17_000, 3, 5).X
    first, *others = (fit(X, n_jobs=n_jobs, n_draws=30, **options) for n_jobs in (1, 2, 7))
    for other in others:
        assert_identical(first, other)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "float32": np.float32,
    "integer": np.int16,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[::-1].copy()[::-1, ::2],
    "read-only and unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_input_does_not_matter(form):
    X = np.round(IRIS.data * 10)
    given = FORMS[form](X.copy())
    assert_identical(fit(given), fit(X))
    assert_array_equal(np.asarray(given), X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_memory_map_is_read_in_place(tmp_path, dtype):
    shape = (400_000, 32)
    X = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", dtype, shape)
    data, X = mix(*shape, 3, out=X), np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    model = fit(X, n_draws=8, n_warmup=2)
    assert_array_equal(model.predict(X), model.labels_)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.size
    assert adjusted_rand_score(model.labels_[:5000], data.labels[:5000]) > 0.98


def test_reordered_columns_are_refused_by_name():
    frame = pd.DataFrame(IRIS.data, columns=list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        fit(frame).predict(frame[list("badc")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"discount": 1}, "discount"),
        ({"sampler": "gibbs"}, "sampler"),
        ({"truncation": 0}, "truncation"),
        ({"truncation": 5, "sampler": "collapsed"}, "truncation"),
        ({"clusters": "hills"}, "clusters"),
        ({"screen": "yes"}, "screen"),
        ({"family": "normal"}, "family"),
        ({"n_draws": 2.5}, "n_draws"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "a"}, "random_state"),
        ({"prior": stats.beta(1, 1)}, "beta"),
        ({"prior": fb.priors.NormalInverseWishart([0, 0], 1, 9, 1)}, "2 dimensions"),
    ],
)
def test_bad_arguments_are_named_and_leave_a_fit_whole(iris, options, message):
    model = pickle.loads(pickle.dumps(iris)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(IRIS.data[:, :3])
    assert_array_equal(model.set_params(n_jobs=None).predict(IRIS.data), iris.labels_)


def test_infinity_is_refused_by_column():
    with pytest.raises(ValueError, match="Column 'b'"):
        fit(pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, -np.inf]}))


def test_too_many_columns_for_full_covariances():
    with pytest.raises(ValueError, match="limited to 1,000"):
        fit(np.random.default_rng(0).random((3, 100_000)), family=fb.families.Gaussian("full"))


def test_a_truncation_that_binds_warns():
    with pytest.warns(UserWarning, match="last of the 2 sticks"):
        fit(IRIS.data, truncation=2)
    with warnings.catch_warnings(record=True) as caught:
        fit(IRIS.data, truncation=40)
    assert not [each for each in caught if "sticks" in str(each.message)]


def test_chains_that_disagree_are_reported():
    """Two components for the four corners of a square can pair them in several ways."""
    corners = np.array([[0, 0], [0, 9], [9, 0], [9, 9]]).repeat(300, axis=0)
    noise = np.random.default_rng(0).normal(size=(150, 2))
    X = corners + np.tile(np.vstack([noise, noise[:, ::-1]]), (4, 1))
    with pytest.warns(fb.ConvergenceWarning, match="agree only"):
        model = fb.FiniteMixture(2, n_chains=8, n_draws=50, sampler="blocked", random_state=0).fit(
            X
        )
    assert not model.converged_ and "NOT converged" in model.summary()


def test_finite_mixtures():
    data = mix(3000, 6, 4, seed=2)
    assert fb.FiniteMixture(random_state=0).fit(data.X).n_clusters_ == 4
    model = fb.FiniteMixture(3, random_state=0).fit(data.X)
    assert model.n_clusters_posterior_ == model.n_components_posterior_ == {3: 1.0}
    assert "alpha" not in model.draws_


def test_a_heavy_discount_takes_bounded_work():
    data = mix(20_000, 4, 3)
    model = fit(data.X, discount=0.95, n_draws=30)
    assert adjusted_rand_score(model.labels_, data.oracle()) > 0.98


def test_max_time_ends_a_long_run():
    assert 4 <= fit(mix(20_000, 2, 5).X, n_draws=10**9, max_time=0.3).draws_.n_draws < 10**7


def test_progress_is_silent_in_a_pipe(capsys):
    fit(IRIS.data)
    assert capsys.readouterr().err == ""
    fit(IRIS.data, progress=True)
    assert "draws" in capsys.readouterr().err


@pytest.mark.parametrize("sampler", ["collapsed", "blocked"])
def test_ctrl_c_stops_every_thread(monkeypatch, sampler):
    draw, before = MixtureChain.draw, threading.active_count()

    def interrupted(self, *arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        draw(self, *arguments)

    monkeypatch.setattr(MixtureChain, "draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(mix(9000, 2, 3).X, sampler=sampler, n_draws=10**9, n_chains=1, n_jobs=2)
    assert threading.active_count() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_in_threads_and_after_a_fork():
    X = mix(9000, 2, 3).X
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, [X, X])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_identical(first, pool.apply(fit, [X]))
    assert_identical(first, second)


@given(
    X=arrays(
        float,
        st.tuples(st.integers(1, 40), st.integers(1, 5)),
        elements=st.floats(-(2.0**40), 2.0**40, width=32) | st.integers(-2, 2).map(float),
    ),
    sampler=st.sampled_from(["collapsed", "blocked"]),
    discount=st.sampled_from([0, 0.5]),
)
def test_any_small_table_gives_a_valid_fit(X, sampler, discount):
    model = fit(X, sampler=sampler, discount=discount, n_draws=20, n_warmup=20)
    assert_array_equal(np.unique(model.labels_), np.arange(model.n_clusters_))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    for values in (model.score_samples(X), model.means_, model.covariances_, model.draws_.array):
        assert np.isfinite(values).all()


@given(arrays(int, (2, 30), elements=st.integers(0, 3)))
def test_adjusted_rand_matches_scikit_learn(labels):
    assert_allclose(adjusted_rand(*labels, np.ones(30)), adjusted_rand_score(*labels), atol=1e-12)
