"""Every call of a mixture and of the scikit-learn drop-in, at three sizes and on real tables.

The peer is scikit-learn's GaussianMixture, told the number of groups. Its variational sibling
is slower to fit, and answers the other calls with the same code.
"""

import tracemalloc
import warnings

from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from fastbayes.dropin.sklearn import BayesianGaussianMixture

from ..measure import Row, best_time, timed
from ..workloads.mixtures import labelled, mix
from .mixtures import fit


def _calls(name, X, y, fit_ours=fit):
    repeats = 5 if len(X) <= 20_000 else 1
    peer = GaussianMixture(len(set(y)), random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds, model = min(
            (timed(lambda: fit_ours(X)) for _ in range(repeats)), key=lambda r: r[0]
        )
        theirs = best_time(lambda: peer.fit(X), repeats)
    scores = [adjusted_rand_score(y, each.predict(X)) for each in (model, peer)]
    note = "ARI {:.2f}, peer {:.2f}; ".format(*scores) + f"{model.converged_=}"
    yield Row(f"{name} fit", "GaussianMixture", seconds, theirs, note=note)
    for call, argument in [("predict", X), ("predict_proba", X), ("score", X), ("sample", len(X))]:
        ours, theirs = (
            best_time(lambda: getattr(each, call)(argument), 2 * repeats)  # noqa: B023
            for each in (model, peer)
        )
        yield Row(f"{name} {call}", "GaussianMixture", ours, theirs)


def wide():
    for n in (100, 10_000, 1_000_000):
        data = mix(n, 6, 5, seed=11)
        yield from _calls(f"{n:,} x 6", data.X, data.labels)


def real():
    for name in ("pendigits", "shuttle", "skin"):
        yield from _calls(name, *labelled(name, most_rows=None))


def dropin():
    def fit_dropin(X):
        return BayesianGaussianMixture(n_components=10, random_state=0).fit(X)

    for n in (100, 10_000, 1_000_000):
        data = mix(n, 6, 5, seed=11)
        yield from _calls(f"{n:,} x 6", data.X, data.labels, fit_dropin)


def growth():
    for n in (10**4, 10**5, 10**6, 10**7):
        X = mix(n, 6, 5, seed=11).X
        seconds, model = timed(lambda: fit(X))  # noqa: B023
        predicting = best_time(lambda: model.predict(X))  # noqa: B023
        tracemalloc.start()
        fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{n:>12,} rows: fit {seconds:.3f} s, {peak / 1e6:.0f} MB; predict {predicting:.4f} s"


CASES = {case.__name__: case for case in (wide, real, dropin, growth)}
