"""Saving and loading against pickle and joblib, neither of which checks or syncs its file."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import fastbayes as fb
from fastbayes.storage.atomic import replacing

from ..measure import Row, best_time
from ..workloads.mixtures import mix


def _pickle(value, path):
    with open(path, "wb") as file:
        pickle.dump(value, file, protocol=5)


def _pickle_safely(value, path):
    with replacing(path) as draft:
        _pickle(value, draft)


def _unpickle(path):
    with open(path, "rb") as file:
        return pickle.load(file)


PEERS = {
    "pickle": (_pickle, _unpickle),
    "pickle, synced and renamed": (_pickle_safely, _unpickle),
    "joblib": (joblib.dump, joblib.load),
}


def _times(dump, load, value):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        saving = best_time(partial(dump, value, path), 7)
        return 1e3 * saving, 1e3 * best_time(partial(load, path), 7), path.stat().st_size


def _rows(case, model):
    *ours, size = _times(fb.save, fb.load, model)
    for name, (dump, load) in PEERS.items():
        *theirs, their_size = _times(dump, load, model)
        for verb, a, b in zip(("save", "load"), ours, theirs, strict=True):
            yield Row(f"{verb} {case}", name, a, b, "ms", f"{size:,} and {their_size:,} bytes")


def wide():
    X = mix(1000, 4, 5).X
    yield from _rows("a regression", fb.BayesianLinearRegression().fit(X[:, 1:], X[:, 0]))
    for n in (100, 10_000, 1_000_000):
        model = fb.DirichletProcessMixture(random_state=0).fit(mix(n, 5, 4).X)
        yield from _rows(f"a mixture of {n:,}", model)
    for n in (100, 10_000, 1_000_000):
        yield from _rows(f"{n:,} draws", fb.Draws(np.random.default_rng(0).random((4, n // 4, 12))))


CASES = {"wide": wide}
