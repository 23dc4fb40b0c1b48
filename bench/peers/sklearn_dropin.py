"""One script under both imports of BayesianGaussianMixture."""

import warnings
from functools import partial

from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from fastbayes.dropin.sklearn import BayesianGaussianMixture

from ..measure import Row, timed
from ..workloads.mixtures import labelled, mix


def compare(name, X, truth, **arguments):
    seconds, notes = [], []
    for kind in (BayesianGaussianMixture, mixture.BayesianGaussianMixture):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kind(n_components=2).fit(X[:20])
            model = kind(random_state=0, **arguments)
            spent, labels = timed(partial(model.fit_predict, X))
        seconds.append(spent)
        verdict = "" if model.converged_ else " (not converged)"
        notes.append(f"{adjusted_rand_score(truth, labels):.2f}{verdict}")
    return Row(name, "scikit-learn", *seconds, note="ARI " + " against ".join(notes))


def real():
    for name, limit in {"iris": 10, "wine": 10, "engytime": 10, "s2": 30}.items():
        yield compare(f"{name}, {limit} components", *labelled(name), n_components=limit)


def large(kind):
    data = mix(1e5, 8, 20)
    yield compare(f"1e5 x 8, {kind}", data.X, data.labels, n_components=30, covariance_type=kind)


CASES = {"real": real} | {k: partial(large, k) for k in ("full", "tied", "diag", "spherical")}
