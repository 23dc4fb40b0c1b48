"""Partitions by enumeration, and a test of frequencies against a law."""

from collections import Counter

import numpy as np
from scipy import stats


def partitions(n):
    """Every partition of n items, labelled in order of appearance."""
    found = [()]
    for _ in range(n):
        found = [(*p, k) for p in found for k in range(max(p, default=-1) + 2)]
    return found


def seating_probability(labels, alpha, discount):
    probability = 1.0
    for seated in range(1, len(labels)):
        size = labels[:seated].count(labels[seated])
        weight = size - discount if size else alpha + discount * len(set(labels[:seated]))
        probability *= weight / (alpha + seated)
    return probability


def partition_of(values):
    names = {}
    return tuple(names.setdefault(value, len(names)) for value in values)


def fit_p_value(outcomes, law):
    """The chi-square p-value of outcomes under a dict of probabilities; rare ones are pooled."""
    counts = Counter(outcomes)
    n = counts.total()
    common = [outcome for outcome, p in law.items() if p * n >= 10]
    seen = np.array([counts[outcome] for outcome in common])
    expected = n * np.array([law[outcome] for outcome in common])
    pooled = (expected.sum() - seen.sum()) ** 2 / max(n - expected.sum(), 1.0)
    return stats.chi2.sf(((seen - expected) ** 2 / expected).sum() + pooled, len(common))
