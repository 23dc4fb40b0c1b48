"""The latent feature model. It has no maintained peer, so it stands beside factorisations that are
told the number of patterns."""

import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import NMF, FastICA

import fastbayes as fb

from ..measure import Row, best_time, timed
from ..workloads.latent import four_patterns, noisy_sums, worst_error

PATTERNS = four_patterns()


def ours(X, seed=0):
    return fb.LatentFeatureModel(n_jobs=1, random_state=seed).fit(X).components_


def nmf(X, seed):
    return NMF(4, random_state=seed).fit(X.clip(0)).components_


def ica(X, seed):
    return FastICA(4, random_state=seed).fit(X).mixing_.T


def recovered(components):
    """Whether there are four, each within 15% of a pattern once its length and sign are set."""
    directions = components / np.linalg.norm(components, axis=1, keepdims=True)
    patterns = PATTERNS / np.linalg.norm(PATTERNS, axis=1, keepdims=True)
    return (
        len(components) == 4 and worst_error(np.vstack([directions, -directions]), patterns) < 0.15
    )


def ten_seeds(method):
    images = [noisy_sums(PATTERNS, 1000, seed)[0] for seed in range(10)]
    with warnings.catch_warnings(action="ignore"):
        method(images[0], 0)
        seconds, found = timed(lambda: [method(X, seed) for seed, X in enumerate(images)])
    return seconds / 10, sum(map(recovered, found))


def patterns():
    mine, my_count = ten_seeds(ours)
    for name, method in {"NMF": nmf, "FastICA": ica}.items():
        theirs, count = ten_seeds(method)
        note = f"recovered in {my_count} of 10 seeds against {count}"
        yield Row("4 patterns, 1000 images", name, mine, theirs, note=note)


def scaling():
    """The ratio is against ten times the time of a tenth of the rows."""
    seconds = {}
    for n_rows in 1000, 10_000, 100_000:
        X = noisy_sums(PATTERNS, n_rows)[0]
        seconds[n_rows] = best_time(lambda X=X: ours(X), 3 if n_rows < 100_000 else 1)
        if n_rows // 10 in seconds:
            yield Row(
                f"{n_rows} images", "linear growth", seconds[n_rows], 10 * seconds[n_rows // 10]
            )


def wide():
    """Six signed patterns in 20 columns. The peer is FastICA, told that there are six."""
    patterns = np.random.default_rng(3).normal(size=(6, 20))
    for n_rows, repeats in (100, 9), (10_000, 3), (1_000_000, 1):
        X = noisy_sums(patterns, n_rows, 3, share=0.3)[0]
        models = fb.LatentFeatureModel(random_state=0), FastICA(6, random_state=0)
        for name in "fit", "transform", "inverse_transform":
            times = []
            for model in models:
                given = model.transform(X) if name == "inverse_transform" else X
                with warnings.catch_warnings(action="ignore"):
                    call = partial(getattr(model, name), given)
                    times.append(1e3 * best_time(call, repeats if name == "fit" else 3 * repeats))
            note = f"{models[0].n_components_} components"
            yield Row(f"{name}, {n_rows:,}", "FastICA", *times, "ms", note)


CASES = {"patterns": patterns, "scaling": scaling, "wide": wide}
