"""The regressors against BayesianRidge, and against one least-squares fit per subset."""

from functools import partial

import numpy as np

import fastbayes as fb

from ..measure import Row, best_time
from ..workloads.regression import linear


def fit():
    from sklearn.linear_model import BayesianRidge

    for n, d in [(100, 5), (1_000_000, 20), (20_000, 500), (200, 2000)]:
        X, y = linear(n, d)
        models = fb.BayesianLinearRegression(), BayesianRidge()
        repeats = 50 if n == 100 else 2
        fits = (best_time(partial(model.fit, X, y), repeats) for model in models)
        yield Row(f"fit {n} x {d}", "BayesianRidge", *fits)
        calls = (partial(model.predict, X, return_std=True) for model in models)
        yield Row(
            f"predict with sd {n} x {d}", "BayesianRidge", *(best_time(c, repeats) for c in calls)
        )


def subsets():
    X, y = linear(500, 20)
    gram, cross = X.T @ X, X.T @ y
    chosen = np.random.default_rng(0).random((4096, 20)) < 0.5

    def solve_each():
        return [np.linalg.solve(gram[np.ix_(flags, flags)], cross[flags]) for flags in chosen]

    ours, theirs = best_time(lambda: fb.ModelAveragingRegressor().fit(X, y)), best_time(solve_each)
    yield Row(
        "all 2^20 subsets",
        "numpy.linalg.solve",
        ours,
        theirs * 2**20 / 4096,
        note="theirs is scaled from 4,096",
    )


CASES = {"fit": fit, "subsets": subsets}
