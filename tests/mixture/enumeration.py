"""Exact posteriors over the partitions of a few rows, and a test of sampled partitions."""

from collections import Counter
from functools import cache
from itertools import permutations

import numpy as np
from scipy import special, stats


def partitions(n):
    """Every labelling in order of first appearance."""
    found = [(0,)]
    for _ in range(n - 1):
        found = [(*labels, k) for labels in found for k in range(max(labels) + 2)]
    return found


def canonical(labels):
    seen = {}
    return tuple(seen.setdefault(label, len(seen)) for label in labels.tolist())


def pitman_yor(alpha, discount=0.0):
    def probability(sizes):
        tables = np.prod([alpha + k * discount for k in range(1, len(sizes))], axis=0)
        seats = np.prod([special.poch(1 - discount, size - 1) for size in sizes])
        return tables * seats / special.poch(alpha + 1, sum(sizes) - 1)

    return probability


def dirichlet(n_components, concentration):
    def probability(sizes):
        seats = np.prod([special.poch(concentration, size) for size in sizes])
        normaliser = special.poch(n_components * concentration, sum(sizes))
        return special.perm(n_components, len(sizes)) * seats / normaliser

    return probability


def mixture_of_finite_mixtures(concentration):
    counts = np.arange(1, 600)
    return lambda sizes: stats.geom.pmf(counts, 0.1) @ dirichlet(counts, concentration)(sizes)


def truncated(n_sticks, alpha, discount=0.0):
    def probability(sizes):
        total = 0.0
        for sticks in permutations(range(n_sticks), len(sizes)):
            counts = np.bincount(sticks, sizes, n_sticks)
            term = 1.0
            for k in range(n_sticks - 1):
                a, b = 1 - discount, alpha + (k + 1) * discount
                term = term * special.beta(a + counts[k], b + counts[k + 1 :].sum())
                term = term / special.beta(a, b)
            total = total + term
        return total

    return probability


def with_learned_alpha(prior_of_alpha):
    nodes, weights = special.roots_laguerre(60)
    return lambda sizes: np.sum(weights * prior_of_alpha(nodes)(sizes))


def posterior(n, log_marginal, prior):
    """Return each partition's probability, and the log evidence."""
    block, prior = cache(lambda rows: log_marginal(np.array(rows))), cache(prior)
    joint = {}
    for labels in partitions(n):
        blocks = [tuple(i for i in range(n) if labels[i] == k) for k in range(max(labels) + 1)]
        sizes = tuple(sorted(map(len, blocks)))
        joint[labels] = prior(sizes) * np.exp(sum(map(block, blocks)))
    evidence = sum(joint.values())
    return {labels: value / evidence for labels, value in joint.items()}, np.log(evidence)


def worst_z(sampled, exact, n_batches=40):
    """The largest error of a partition's frequency, in standard errors from batch means."""
    size = len(sampled) // n_batches
    batches = [Counter(sampled[at * size : (at + 1) * size]) for at in range(n_batches)]
    assert all(exact[labels] > 0 for labels in set(sampled))
    rare = [labels for labels, p in exact.items() if p < 0.004]
    cells = [[labels] for labels, p in exact.items() if p >= 0.004] + [rare]
    cells += [[labels for labels in exact if max(labels) == k] for k in range(len(sampled[0]))]
    worst = 0.0
    for cell in cells:
        p = sum(exact[labels] for labels in cell)
        shares = np.array([sum(batch[labels] for labels in cell) / size for batch in batches])
        error = np.sqrt(max(shares.var(ddof=1), p * (1 - p) / size, 1e-12) / n_batches)
        worst = max(worst, abs(shares.mean() - p) / error)
    return worst
