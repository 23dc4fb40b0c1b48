"""Over a thousand small fits, failed ones included, leave no memory, thread or descriptor behind.

They run in a process of their own, in which malloc serves Python's objects too and holds nothing
back, so that its count is exact. A cache fills once, but a leak grows in every batch of runs.
"""

import ctypes
import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fastbayes as fb
from fastbayes.dropin import emcee
from tests.storage.models import answers, fitted, rows
from tests.storage.test_models import CASES, ESTIMATORS, X

LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
N_BATCHES, BATCH = 4, 8
SHORT = {"n_draws": 20, "n_warmup": 64, "n_chains": 2, "n_jobs": 2, "random_state": 0}


class MallocInfo(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("arena", "a", "b", "c", "mapped", "d", "e", "in_use", "f", "g")
    )


def holdings():
    # A thread that was joined may take a moment more to leave the kernel's list.
    for _ in range(200):
        if len(os.listdir("/proc/self/task")) == threading.active_count():
            break
        time.sleep(0.005)
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    gc.collect()
    LIBC.mallinfo2.restype = MallocInfo
    info = LIBC.mallinfo2()
    return info.in_use + info.mapped, *(len(os.listdir(f"/proc/self/{x}")) for x in ("task", "fd"))


def kept_by(job):
    """The kinds of thing that every batch leaves behind. malloc's least block is 32 bytes."""
    counts = np.zeros((N_BATCHES + 1, 3), np.int64)
    for batch in range(N_BATCHES + 1):
        for _ in range(BATCH):
            job()
        counts[batch] = holdings()
    growth = np.diff(counts, axis=0).min(axis=0) / BATCH
    limits = {"bytes": 24, "threads": 0.5, "descriptors": 0.5}
    return {kind: size for kind, size in zip(limits, growth, strict=True) if size > limits[kind]}


def use(estimator, data=X, **settings):
    """Each run has its own data, so that a reference to it shows as memory."""
    answers(fitted(estimator(**settings), data := data.copy()), data)


def bowl(point):
    return -point @ point


def failing(error):
    """A density that is sound for a while."""
    calls = iter(range(100))

    def log_density(point):
        if next(calls, None) is not None:
            return bowl(point)
        if error is None:
            return np.nan
        raise error

    return log_density


def refused(error, job):
    def run():
        with pytest.raises(error):
            job()

    return run


def through_a_file(n_bytes=None):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.fb")
        fb.save(fitted(fb.FiniteMixture(2, checkpoint=Path(folder, "run")), rows()), path)
        path.write_bytes(path.read_bytes()[:n_bytes])
        fb.load(path).predict(X)


def jobs():
    dirichlet, prior = fb.DirichletProcessMixture, stats.norm(0, 3)
    for estimator in ESTIMATORS:
        yield estimator.__name__, partial(use, estimator)
        yield (
            f"{estimator.__name__} of inf",
            refused(ValueError, partial(use, estimator, X * np.inf)),
        )
    for name, (settings, data) in CASES.items():
        yield name, partial(use, dirichlet, data, **settings)
    for settings in ({"sampler": "blocked"}, {"screen": True}, {"truncation": 5}):
        yield str(settings), partial(use, dirichlet, **settings)
    threaded = SHORT | {"n_chains": 1, "n_warmup": 5, "n_draws": 4}
    yield "threads", lambda: dirichlet(**threaded).fit(rows(20_000)).predict(rows(20_000))
    yield "file", through_a_file
    yield "cut file", refused(ValueError, partial(through_a_file, 5000))
    for method in ("metropolis", "gibbs", "ensemble", "tempering"):
        sample = partial(fb.sample, start=[0.0, 0.0], method=method, **SHORT | {"n_chains": None})
        yield method, lambda sample=sample: sample(lambda x: bowl(x)).summary()
        for error, raised in [(KeyError,) * 2, (KeyboardInterrupt,) * 2, (None, ValueError)]:
            yield f"{method} {error}", refused(raised, lambda s=sample, e=error: s(failing(e)))
    yield "conditionals", lambda: fb.gibbs({"x": lambda _, rng: rng.normal()}, {"x": 0.0}, **SHORT)
    yield "emcee", lambda: emcee.EnsembleSampler(8, 3, bowl).run_mcmc(rows(8), 20)
    yield (
        "failed emcee",
        refused(
            KeyError, lambda: emcee.EnsembleSampler(8, 3, failing(KeyError)).run_mcmc(rows(8), 20)
        ),
    )
    yield "conjugate", lambda: fb.posterior("poisson", [1, 4], prior=stats.gamma(2)).interval()
    yield "quadrature", lambda: fb.posterior(lambda x: bowl(x), prior=prior).interval()
    yield (
        "mcmc",
        lambda: fb.posterior(lambda x: bowl(x), prior=prior, method="mcmc", **SHORT).mean(),
    )
    yield "t test", lambda: fb.ttest(rows()[:, 0])
    # NumPy keeps a few freed buffers of each small size, so results must not vary in size.
    for name in ("ChineseRestaurant", "PolyaUrn", "IndianBuffet"):
        process = getattr(fb.processes, name)
        yield name, lambda process=process: process(2.0).sample(50, random_state=0)


def leaky_jobs():
    hoard = []
    yield "malloc", lambda: LIBC.malloc(1)
    yield "object", lambda: hoard.append(object())
    yield "file", lambda: os.open(os.devnull, os.O_RDONLY)
    yield "thread", lambda: threading.Thread(target=threading.Event().wait, daemon=True).start()


def leaks_of(source):
    if not hasattr(LIBC, "mallinfo2"):
        pytest.skip("needs glibc's count of its memory")
    exact = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_leaks", source.__name__],
        cwd=Path(__file__).parents[1],
        env=os.environ | exact,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
def test_nothing_is_left_behind():
    found = leaks_of(jobs)
    assert len(found) * N_BATCHES * BATCH > 1000
    assert {name: kept for name, kept in found.items() if kept} == {}


@pytest.mark.slow
def test_the_smallest_leak_of_each_kind_is_seen():
    found = leaks_of(leaky_jobs)
    assert "bytes" in found["malloc"] and "bytes" in found["object"]
    assert "descriptors" in found["file"] and "threads" in found["thread"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    gc.freeze()  # spares each collection the imported modules
    kept_by(lambda: None)  # the counting has caches of its own
    print(json.dumps({name: kept_by(job) for name, job in globals()[sys.argv[1]]()}))
