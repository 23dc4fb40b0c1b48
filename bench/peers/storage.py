"""Saving and loading against pickle and joblib, neither of which checks or syncs its file."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.linear_model import BayesianRidge
from sklearn.mixture import BayesianGaussianMixture

import fastbayes as fb

from ..measure import Row, best_time
from ..workloads.mixtures import mix


def _pickle(value, path):
    with open(path, "wb") as file:
        pickle.dump(value, file, protocol=5)


def _unpickle(path):
    with open(path, "rb") as file:
        return pickle.load(file)


def _times(dump, load, value):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        saving = best_time(partial(dump, value, path), 7)
        return 1e3 * saving, 1e3 * best_time(partial(load, path), 7), path.stat().st_size


def _rows(case, model, peer=None):
    *ours, size = _times(fb.save, fb.load, model)
    peers = [("pickle", _pickle, _unpickle, model), ("joblib", joblib.dump, joblib.load, model)]
    if peer is not None:
        peers.append(("joblib of scikit-learn's", joblib.dump, joblib.load, peer))
    for name, *how in peers:
        *theirs, their_size = _times(*how)
        for verb, a, b in zip(("save", "load"), ours, theirs, strict=True):
            yield Row(f"{verb} {case}", name, a, b, "ms", f"{size:,} and {their_size:,} bytes")


def files():
    X = mix(1000, 4, 5).X
    lines = [kind().fit(X[:, 1:], X[:, 0]) for kind in (fb.BayesianLinearRegression, BayesianRidge)]
    yield from _rows("a regression", *lines)
    peer = BayesianGaussianMixture(n_components=10, max_iter=500, random_state=0).fit(X)
    yield from _rows("a mixture", fb.DirichletProcessMixture(random_state=0).fit(X), peer)
    yield from _rows("draws", fb.Draws(np.random.default_rng(0).normal(size=(4, 100_000, 32))))


CASES = {"files": files}
