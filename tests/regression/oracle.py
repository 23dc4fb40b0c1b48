"""Regression posteriors from n x n covariance matrices, with no shortcuts."""

from itertools import product

import numpy as np
from scipy import special, stats


def problem(n, d, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) @ (np.eye(d) + 0.3 * rng.normal(size=(d, d)) / d**0.5) + 2
    return X, 1 + X @ (rng.normal(size=d) * (np.arange(d) < 3)) + noise * rng.normal(size=n)


def log_marginal(y, covariance, known=False):
    """With a flat intercept, and 1 / s2 for the factor on the covariance unless it is known."""
    precision, dof = np.linalg.inv(covariance), len(y) - 1
    squares = y @ precision @ y - (precision @ y).sum() ** 2 / precision.sum()
    value = -0.5 * (np.linalg.slogdet(covariance)[1] + np.log(precision.sum()))
    if known:
        return value - squares / 2 - dof / 2 * np.log(2 * np.pi)
    return value + special.gammaln(dof / 2) - dof / 2 * np.log(np.pi * squares)


def default_evidence(X, y, sd=None, known=False, new=None):
    """With new = (x, y, sd), it is that of the data and the new point."""
    (n, d), sd = X.shape, np.ones(len(y)) if sd is None else sd
    centre = np.average(X, 0, sd**-2.0)
    gram = (X - centre).T @ ((X - centre) / sd[:, None] ** 2)
    if new is not None:
        X, y, sd = np.vstack([X, new[0]]), np.append(y, new[1]), np.append(sd, new[2])
    g = np.exp(np.arange(-18, 24, 0.25))

    def evidence(prior, of_g):
        signal = (X - centre) @ prior @ (X - centre).T
        logs = [log_marginal(y, np.diag(sd**2) + each * signal, known) for each in g]
        return special.logsumexp(logs + of_g.logpdf(g) + np.log(0.25 * g))

    zellner = evidence(np.linalg.pinv(gram), stats.invgamma(1 / 8, scale=n / 64))
    independent = evidence(np.diag(1 / np.diag(gram)), stats.lomax(1, scale=n / d))
    chance = np.interp(d, [max(2, (n - 1) / 5), n - 1], [0, 1]) ** 4
    return special.logsumexp([zellner, independent], b=[1 - chance, chance])


def all_subsets(X, y, g=None):
    """Every subset's flags, log Bayes factor and posterior mean coefficients."""
    X, y, n = X - X.mean(0), y - y.mean(), len(y)
    flags = np.array(list(product([False, True], repeat=X.shape[1])))
    logs, means = np.zeros(len(flags)), np.zeros(flags.shape)
    for place, subset in list(enumerate(flags))[1:]:
        fit = np.linalg.lstsq(X[:, subset], y)[0]
        left = np.square(y - X[:, subset] @ fit).sum() / (y @ y)
        nodes = np.exp(np.arange(-5, 55, 0.1)) if g is None else np.array([g])
        terms = (n - 1 - subset.sum()) / 2 * np.log1p(nodes) - (n - 1) / 2 * np.log1p(nodes * left)
        if g is None:
            terms += stats.invgamma.logpdf(nodes, 1 / 8, scale=n / 2) + np.log(0.1 * nodes)
        logs[place] = special.logsumexp(terms)
        means[place, subset] = fit * (special.softmax(terms) @ (nodes / (1 + nodes)))
    return flags, logs, means
