"""Hidden Markov models by enumeration of their paths."""

from itertools import product

import numpy as np
from scipy.special import gammaln

from fastbayes.chains.diagnostics import mcse_mean
from fastbayes.rows.table import Table
from fastbayes.sequences._markov import Sequences


def prepared(X, family, prior, lengths):
    table = Table.from_columns(tuple(X.T))
    model = family.prepare(table, prior)[0]
    return model, Sequences(model.rows(table), np.cumsum([0, *lengths]))


def all_paths(n_states, n_steps):
    return np.array(list(product(range(n_states), repeat=n_steps)))


def origins(paths, n_states, lengths):
    """The line of the table of transitions from which each step is drawn."""
    before = np.roll(paths, 1, axis=-1)
    before[..., np.cumsum([0, *lengths[:-1]])] = n_states
    return before


def transition_counts(path, n_states, lengths):
    counts = np.zeros((n_states + 1, n_states))
    np.add.at(counts, (origins(path, n_states, lengths), path), 1)
    return counts


def log_path_prior(counts, shapes):
    """With each line of transitions integrated over its Dirichlet prior."""
    totals = shapes.sum(axis=-1)
    cells = np.sum(gammaln(shapes + counts) - gammaln(shapes), axis=(-1, -2))
    return cells - np.sum(gammaln(totals + counts.sum(axis=-1)) - gammaln(totals), axis=-1)


def worst_z(draws, expected):
    """The largest error of the columns' means, in Monte Carlo standard errors."""
    draws = np.asarray(draws, float)
    return np.max(np.abs(draws.mean(axis=0) - expected) / (mcse_mean(draws[None]) + 1e-12))
