"""Mixtures against scikit-learn and bayesm. The time of a sweep is the slope over ``n_draws``."""

import warnings

import numpy as np
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from threadpoolctl import threadpool_limits

import fastbayes as fb

from ..measure import MissingPeer, Row, best_time, run_r, timed
from ..workloads.mixtures import mix

DIMENSIONS = (2, 8, 32)
Mixture = fb.DirichletProcessMixture  # loaded now, so that no time includes an import


def fit(X, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        return Mixture(**{"random_state": 0, "progress": False} | options).fit(X)


def slope(run, few, many, repeats=2):
    """Seconds per step."""
    return (best_time(lambda: run(many), repeats) - best_time(lambda: run(few), repeats)) / (
        many - few
    )


def sweep_ns(X, seconds=0.7, n_jobs=1, **options):
    """Nanoseconds per row and sweep of one chain."""
    n, d = X.shape
    many = 128 + max(32, int(seconds / (1e-9 * n * (20 + d * d / 4))))
    few = 128 if many > 512 else 8
    many -= 128 - few
    return (
        1e9
        / n
        * slope(lambda k: fit(X, n_chains=1, n_draws=k, n_jobs=n_jobs, **options), few, many)
    )


def variational_ns(X, n_components=20):
    def run(n_steps):
        model = BayesianGaussianMixture(
            n_components=n_components, max_iter=n_steps, tol=0, init_params="random_from_data"
        )
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")
            model.set_params(random_state=0).fit(X)

    return 1e9 / len(X) * slope(run, 1, 4, repeats=1)


def bayesm_ns(X, call, few, many):
    script = f"""
        X <- scale(X)
        run <- function(R) system.time(capture.output({call}))[["elapsed"]]
        set.seed(1); a <- run({few}); set.seed(1); b <- run({many})
        cat("\\n", (b - a) / {many - few}, "\\n")
    """
    with threadpool_limits(1):
        return 1e9 / len(X) * run_r(script, ["bayesm"], X=X)[0]


def blocked(dimensions=DIMENSIONS):
    call = "rnmixGibbs(list(y=X), list(ncomp=20), list(R=R, keep=R, nprint=0))"
    for d in dimensions:
        X, case = mix(2e5, d, 20).X, f"dense blocked sweep, d={d}"
        ours = sweep_ns(X, screen=False)
        yield Row(case, "BayesianGaussianMixture", ours, variational_ns(X), "ns/row")
        try:
            yield Row(case, "bayesm rnmixGibbs", ours, bayesm_ns(X, call, 2, 6), "ns/row")
        except MissingPeer as missing:
            yield f"skipped bayesm: {missing}"


def threads():
    for d in DIMENSIONS:
        X = mix(2e5, d, 20).X
        one, two = (sweep_ns(X, n_jobs=n_jobs, screen=False) for n_jobs in (1, 2))
        yield Row(f"two threads, d={d}", "one thread", two, one, "ns/row")


def collapsed():
    call = "rDPGibbs(list(), list(y=X), list(R=R, keep=R, nprint=0))"
    for d in DIMENSIONS:
        X = mix(1e4, d, 20).X
        theirs, ours = bayesm_ns(X, call, 10, 25), sweep_ns(X, sampler="collapsed")
        yield Row(f"collapsed sweep, d={d}", "bayesm rDPGibbs", ours, theirs, "ns/row")


def shapes():
    for d, K in [(1, 20), (3, 20), (5, 20), (13, 20), (50, 20), (100, 20), (8, 2), (8, 200)]:
        X = mix(5e4, d, K).X
        ours, theirs = sweep_ns(X, 0.4, screen=False), variational_ns(X, K)
        yield Row(f"dense sweep, d={d}, K={K}", "BayesianGaussianMixture", ours, theirs, "ns/row")


def screened():
    X = mix(1e6, 8, 20).X
    ours, dense = sweep_ns(X, 10.0), sweep_ns(X, 2.0, screen=False)
    yield Row("screened sweep, mix(1e6, 8, 20)", "screen=False", ours, dense, "ns/row")


def _whole_fit(peer, name):
    data = mix(1e6, 8, 20)
    ours, model = timed(lambda: fit(data.X))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs, labels = timed(lambda: peer.fit_predict(data.X))
    scores = [adjusted_rand_score(data.labels, z) for z in (model.labels_, labels, data.oracle())]
    note = "ARI {:.4f}, peer {:.4f}, oracle {:.4f}; ".format(*scores)
    return Row("fit of mix(1e6, 8, 20)", name, ours, theirs, note=f"{note}{model.converged_=}")


def million():
    yield _whole_fit(GaussianMixture(20, random_state=0), "GaussianMixture(20)")


def million_variational():
    """Takes minutes."""
    peer = BayesianGaussianMixture(n_components=30, random_state=0)
    yield _whole_fit(peer, "BayesianGaussianMixture(30)")


def growth():
    base = None
    for n, K in [(1e6, 20), (1e7, 20), (1e6, 200)]:
        data = mix(n, 8, K)
        seconds, model = timed(lambda: fit(data.X))  # noqa: B023
        base = base or seconds
        head = slice(1_000_000)
        gap = np.subtract(
            *(
                adjusted_rand_score(data.labels[head], z[head])
                for z in (data.oracle(), model.labels_)
            )
        )
        note = f"{model.n_clusters_} clusters, {gap:.4f} under the oracle; {model.converged_=}"
        yield Row(f"fit of mix({n:.0e}, 8, {K})", "the first", seconds, base, note=note)


def iris():
    X = load_iris().data
    peer = BayesianGaussianMixture(n_components=10, random_state=0)
    yield Row(
        "fit of iris",
        "BayesianGaussianMixture(10)",
        best_time(lambda: fit(X)),
        best_time(lambda: peer.fit(X)),
    )


CASES = {
    case.__name__: case
    for case in (
        *(blocked, threads, collapsed, shapes, screened),
        *(iris, million, growth, million_variational),
    )
}
