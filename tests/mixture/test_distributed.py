"""Dask arrays, on a cluster of two worker processes on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import fastbayes as fb
from bench.workloads.mixtures import mix
from fastbayes.chains.diagnostics import mcse_mean
from fastbayes.mixture import distributed, workers
from tests.mixture.test_posteriors import NINE, NINE_COUNTS

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(distributed, "SAMPLE_ROWS", 5000)


def fit(X, **options):
    return fb.DirichletProcessMixture(**{"random_state": 0, "n_draws": 60} | options).fit(X)


def test_without_a_client():
    with pytest.raises(ValueError, match="Client is running"):
        fit(da.ones((10, 2)))


class LocalParts(distributed.Parts):
    """Two parts in this process, which lose their labels at every third task."""

    def __init__(self, X):
        self.shape, self.n_calls = X.shape, 0
        self.futures = [workers.Part(half) for half in np.array_split(X.compute(), 2)]

    def map(self, task, *each, **common):
        self.n_calls += 1
        if self.n_calls % 3 == 0:
            self.futures[self.n_calls % 2].shards.clear()
        return [task(*items, **common) for items in zip(self.futures, *each, strict=True)]


def test_shards_that_lose_their_labels_keep_the_posterior(monkeypatch):
    monkeypatch.setattr(distributed, "Parts", LocalParts)
    family, prior = fb.families.Gaussian(sd=0.1), stats.norm(0, 1)
    model = fit(da.from_array(NINE), family=family, prior=prior, alpha=1, n_draws=6000, n_chains=1)
    for count in (3, 4, 5, 6):
        hits = model.draws_["n_components"] == count
        assert abs(hits.mean() - NINE_COUNTS[count]) < 4 * mcse_mean(hits)


def assert_same_fit(remote, local):
    assert adjusted_rand_score(remote.labels_, local.labels_) > 0.995
    assert adjusted_rand_score(remote.map_labels_, local.labels_) > 0.98
    errors = np.sqrt(
        np.diagonal(local.covariances_, axis1=1, axis2=2).T / np.bincount(local.labels_)
    )
    assert (np.abs(remote.means_ - local.means_) < 2 * errors.T).all()


def test_the_same_fit_as_on_one_machine(client):
    X = mix(60_000, 6, 5).X
    lazy = da.from_array(X, chunks=(7000, 4))
    remote, local = fit(lazy), fit(X)
    assert_same_fit(remote, local)
    assert_array_equal(remote.predict(lazy).compute(), remote.labels_)
    assert_allclose(remote.predict_proba(lazy).compute(), remote.predict_proba(X))
    assert_allclose(remote.score(lazy), local.score(X), atol=1e-3)


def test_tasks_go_to_their_parts(client):
    """Stealing is off, since Dask would rightly find these tiny parts cheap to move."""

    def where(part, seconds):
        time.sleep(seconds)
        return os.getpid()

    stealing = client.cluster.scheduler.extensions["stealing"]
    client.sync(stealing.stop)
    try:
        parts = distributed.Parts(da.ones((100, 2)))
        with ThreadPoolExecutor(4) as chains:
            places = set(chains.map(lambda _: tuple(parts.map(where, [0.05, 0])), range(16)))
    finally:
        client.sync(stealing.start)
    assert len(places) == 1


def test_what_the_sample_misses(client):
    X = np.random.default_rng(0).normal(size=(200_000, 3))
    X[:, 2] = X[:, 0]
    X[70_000:70_008, 2] += 40
    X[150_000:150_012, 1] += 40
    X[5, 1] = np.nan
    model = fit(da.from_array(X, chunks=(50_000, 3)), n_draws=20)
    assert_array_equal(np.bincount(model.labels_), [199_980, 12, 8])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (da.ones(5), {}, "table of numbers"),
        (da.ones((0, 2)), {}, "needs a row"),
        (da.full((9, 2), np.inf), {}, "Column 0"),
        (da.ones((9, 2)), {"sampler": "collapsed"}, "blocked"),
        (da.ones((9, 2)), {"checkpoint": "run"}, "checkpoint"),
    ],
)
def test_refusals(client, X, options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **options)


def test_a_worker_dies_and_nothing_grows(client, monkeypatch):
    X, exchange, sizes = mix(60_000, 6, 5).X, distributed.RemoteChain._exchange, []
    victim = next(iter(client.run(os.getpid).values()))

    def watched(chain, *arguments):
        if chain.n_exchanges == 30:
            os.kill(victim, signal.SIGKILL)
        elif chain.n_exchanges in (15, 120):
            scheduler = client.cluster.scheduler
            held = scheduler.tasks, scheduler.task_groups, scheduler.task_prefixes
            sizes.append((*map(len, held), sum(map(len, client.has_what().values()))))
        return exchange(chain, *arguments)

    monkeypatch.setattr(distributed.RemoteChain, "_exchange", watched)
    remote = fit(da.from_array(X, chunks=(30_000, 6)), n_chains=1, n_warmup=20, n_draws=110)
    assert victim not in client.run(os.getpid).values()
    assert_same_fit(remote, fit(X))
    assert (np.subtract(sizes[1], sizes[0]) <= 10).all()
