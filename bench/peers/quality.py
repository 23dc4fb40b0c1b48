"""Agreement with the labels of real and synthetic data sets, and held-out log density."""

import warnings

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

from ..measure import timed
from ..workloads.mixtures import LABELLED_SETS, labelled
from .mixtures import fit

SEEDS = range(3)


def variational(X, y, seed):
    """The peer is told twice the true number of clusters, and at least 20."""
    model = BayesianGaussianMixture(n_components=max(20, 2 * len(set(y))), random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X)


def agreement():
    yield f"{'adjusted Rand index':<20}{'ours':>7}{'scikit-learn':>14}  clusters (true)  converged"
    scores = []
    for name in LABELLED_SETS:
        runs = []
        for seed in SEEDS:
            X, y = labelled(name, seed)
            model, peer = fit(X, random_state=seed), variational(X, y, seed)
            both = [adjusted_rand_score(y, z) for z in (model.labels_, peer.predict(X))]
            runs.append([*both, model.n_clusters_, model.converged_])
        ours, theirs, count, converged = np.mean(runs, axis=0)
        scores.append((ours, theirs))
        counts = f"{count:.1f} ({len(set(y))})"
        yield f"{name:<20}{ours:>7.3f}{theirs:>14.3f}{counts:>17}{converged:>11.0%}"
    yield "{:<20}{:>7.3f}{:>14.3f}".format("mean", *np.mean(scores, axis=0))


def density():
    yield "log density per held-out row (a quarter): ours less scikit-learn's"
    for name in LABELLED_SETS:
        X, y = labelled(name)
        cut = len(X) * 3 // 4
        models = fit(X[:cut]), variational(X[:cut], y, 0)
        gains = np.subtract(*(model.score_samples(X[cut:]) for model in models))
        yield f"{name:<12}{gains.mean():>+8.3f} ± {gains.std() / np.sqrt(len(gains)):.3f}"


def large():
    for name in ("hipc", "birch1", "fashion_pca32"):
        X, y = labelled(name, most_rows=None)
        seconds, model = timed(lambda: fit(X))  # noqa: B023
        yield (
            f"{name:<14} {seconds:5.1f} s  ARI {adjusted_rand_score(y, model.labels_):.3f}  "
            f"{model.n_clusters_} clusters  {model.converged_=}"
        )


CASES = {case.__name__: case for case in (agreement, density, large)}
