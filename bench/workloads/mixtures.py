"""The standard mixture workload, and the labelled data sets."""

import csv
from dataclasses import dataclass

import numpy as np

from ..measure import shared_file

LABELLED_SETS = (
    *("iris", "wine", "penguins", "seeds", "thyroid", "banknote", "crabs", "olive", "hepta"),
    *("tetra", "wdbc", "r15", "s1", "s2", "s3", "s4", "engytime", "d31", "unbalance", "dlbcl"),
    *("hipc", "a3"),
)


@dataclass(frozen=True)
class Mix:
    """Gaussians with centres ~ N(0, s^2 I), weights ~ Dirichlet(5), and randomly rotated axes whose
    standard deviations are ~ U(0.5, 1.5). s is 14, 3 and 1.2 at d = 2, 8 and 32, and otherwise
    28 / d below 8 and 8.5 / sqrt(d) above."""

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    centres: np.ndarray
    axes: np.ndarray

    def oracle(self):
        """Each row's likeliest component under the true parameters."""
        best, labels = np.full(len(self.X), -np.inf), np.zeros(len(self.X), np.int32)
        for k, axes in enumerate(self.axes):
            white = (self.X - self.centres[k]) @ np.linalg.inv(axes)
            score = -0.5 * np.einsum("ij,ij->i", white, white)
            score += np.log(self.weights[k]) - np.linalg.slogdet(axes)[1]
            labels[score > best] = k
            np.maximum(best, score, out=best)
        return labels


def mix(n, d, K, seed=0, out=None):
    """``out`` is an array to fill, such as a memory map."""
    n, rng = int(n), np.random.default_rng(seed)
    spread = {2: 14, 8: 3, 32: 1.2}.get(d, 28 / d if d < 8 else 8.5 / np.sqrt(d))
    centres, weights = rng.normal(0, spread, (K, d)), rng.dirichlet(np.full(K, 5.0))
    axes = rng.uniform(0.5, 1.5, (K, d, 1)) * np.linalg.qr(rng.normal(size=(K, d, d)))[0]
    X, labels = np.empty((n, d)) if out is None else out, np.empty(n, np.int16)
    for start in range(0, n, 50_000):
        picks = labels[start : start + 50_000] = rng.choice(K, min(50_000, n - start), p=weights)
        rows = rng.normal(size=(len(picks), d))
        for k in range(K):
            rows[picks == k] = centres[k] + rows[picks == k] @ axes[k]
        X[start : start + len(rows)] = rows
    return Mix(X, labels, weights, centres, axes)


def labelled(name, seed=0, most_rows=4000):
    """A data set's labelled rows, shuffled, and their labels."""
    if name == "penguins":
        with shared_file("penguins.csv").open() as file:
            rows = [row for row in list(csv.reader(file))[1:] if "NA" not in row[2:6]]
        X, y = np.array([row[2:6] for row in rows], float), np.array([row[0] for row in rows])
    else:
        with np.load(shared_file(f"{name}.npz")) as data:
            X, y = data["X"][data["y"] >= 0], data["y"][data["y"] >= 0]
    order = np.random.default_rng(seed).permutation(len(X))[:most_rows]
    return X[order], y[order]
