"""Memory, memory maps and Dask."""

import tempfile
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from ..measure import Row, timed
from ..workloads.mixtures import mix
from .mixtures import fit, slope


def _traced_fit(X):
    """Every buffer of the samplers is a NumPy array, so tracemalloc sees it."""
    tracemalloc.start()
    seconds, model = timed(lambda: fit(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return model, f"{seconds:.1f} s, {peak / 1e6:,.0f} MB beyond the input, {model.converged_=}"


def memory():
    fit(mix(100, 8, 2).X)
    yield f"mix(1e6, 8, 20): {_traced_fit(mix(1e6, 8, 20).X)[1]}"


def memory_map():
    """Writes a file of 3.2 GB."""
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "x.npy"), "w+", np.float32, (10**8, 8))
        data = mix(len(X), 8, 20, out=X)
        X.flush()
        model, figures = _traced_fit(X)
        score = adjusted_rand_score(data.labels[: 10**6], model.labels_[: 10**6])
        yield f"1e8 x 8 float32: {figures}, {model.n_clusters_} clusters, ARI {score:.4f}"


@contextmanager
def _client(threads):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": threads}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def latency():
    """There is a part for each thread, and so few rows that computing takes no time."""
    import dask.array as da

    few = da.from_array(mix(4000, 8, 20).X)
    for threads in (1, 16):
        with _client(threads):
            seconds = slope(lambda k: fit(few, n_chains=1, n_warmup=0, n_draws=k), 4, 34)
        yield f"a sweep over {2 * threads} parts: {1000 * seconds:.0f} ms"


def dask():
    import dask.array as da

    X = mix(1e7, 8, 20).X
    local, expected = timed(lambda: fit(X, n_jobs=2))
    with _client(threads=1) as client:

        def on_workers(rows):
            halves = zip(np.array_split(rows, 2), client.nthreads(), strict=True)
            return da.concatenate(
                [
                    da.from_delayed(client.scatter(half, workers=name), half.shape, half.dtype)
                    for half, name in halves
                ]
            )

        fit(on_workers(X[:4000]), n_draws=4)  # the workers import fastbayes
        lazy = on_workers(X)
        remote, model = timed(lambda: fit(lazy))
    score = adjusted_rand_score(expected.labels_[: 10**6], model.labels_[: 10**6])
    note = f"ARI between them {score:.4f}; {model.converged_=}, {model.draws_.n_draws} draws"
    yield Row("two workers, mix(1e7, 8, 20)", "two threads", remote, local, note=note)


CASES = {case.__name__: case for case in (memory, dask, latency, memory_map)}
