"""Each move against the enumerated posterior, and all of them in Geweke's joint test."""

from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from fastbayes.chains._control import Control
from fastbayes.latent import _sampler
from fastbayes.latent._membership import memberships
from fastbayes.latent._sampler import EVERYTHING, JUMP_BY_DATA, JUMP_BY_PRIOR, RECODE, ROWS
from fastbayes.latent.prior import FeaturePrior
from fastbayes.processes import IndianBuffet
from fastbayes.rows._source import Rows
from tests.sequences.oracle import worst_z

PRIOR = FeaturePrior(1.2, 4, 3.0, 1.0, 4.0, 6.0, offset_precision=2.0)
X = np.array([[2.0, -1.0], [1.5, 0.8], [-0.3, 1.1]])
RATIO = 2.0


def start(rows, prior, key=0, missing=(), **options):
    table = np.pad(rows, [(0, 0), (0, 8 - rows.shape[1])])
    cells = np.reshape(missing, (-1, 2))
    return _sampler.Sampler(table, np.zeros(rows.shape[1]), cells, prior, key, **options)


def log_likelihood(features, prior):
    covariance = np.eye(len(X)) + RATIO * features @ features.T + 1 / prior.offset_precision
    squares = np.sum(X * np.linalg.solve(covariance, X), axis=0)
    student = (prior.noise_shape + len(X) / 2) * np.log(prior.noise_scale + squares / 2)
    return -np.sum(student + np.linalg.slogdet(covariance)[1] / 2)


def describe(features):
    """How many features have each set of rows, and whether there are 0, 1, ... in all."""
    kinds = np.bincount((features.T @ [1, 2, 4]).astype(int), minlength=8)[1:]
    return np.append(kinds, np.arange(PRIOR.most_features + 1) == features.shape[1])


@cache
def exact(prior):
    columns = list(product([0.0, 1.0], repeat=3))[1:]
    classes = [
        np.reshape(chosen, (k, 3)).T
        for k in range(prior.most_features + 1)
        for chosen in combinations_with_replacement(columns, k)
    ]
    buffet = IndianBuffet(prior.alpha)
    law = softmax([buffet.log_prob(z) + log_likelihood(z, prior) for z in classes])
    return law @ np.array([describe(z) for z in classes])


def sampled(moves, n_draws, prior=PRIOR, **options):
    sampler, control, found = start(X, prior, **options), Control(), []
    sampler.loadings.ratio = RATIO
    for _ in range(n_draws):
        sampler.run(12 if moves == JUMP_BY_DATA else 4, control, moves=moves)
        found.append(describe(sampler.allocation.features()))
    return found


MOVES = [ROWS, JUMP_BY_PRIOR, JUMP_BY_DATA, RECODE | JUMP_BY_PRIOR, EVERYTHING & 15]


@pytest.mark.parametrize("moves", MOVES)
def test_moves_keep_the_enumerated_posterior(moves):
    assert worst_z(sampled(moves, 12_000), exact(PRIOR)) < 4.5


def test_settled_rows_keep_the_enumerated_posterior():
    """The bound on a rare flip is loosened, so that rows of so vague a table count as settled."""
    assert worst_z(sampled(ROWS, 50_000, log_rare=-1.2), exact(PRIOR)) < 4.5


@pytest.mark.slow
@pytest.mark.parametrize("moves", MOVES)
def test_moves_keep_the_enumerated_posterior_at_length(moves):
    assert worst_z(sampled(moves, 80_000), exact(PRIOR)) < 4.5


@pytest.mark.parametrize("moves", [ROWS, JUMP_BY_DATA])
def test_a_sampler_of_another_model_is_caught(moves):
    assert worst_z(sampled(moves, 12_000, replace(PRIOR, alpha=1.6)), exact(PRIOR)) > 6


def geweke_error(n_sweeps, noise_factor=1.0):
    """Alternate the sweep with fresh data; the chain must keep the prior."""
    prior, rng = replace(PRIOR, alpha=None, most_features=40), np.random.default_rng(0)
    n, control, missing = 5, Control(), [(0, 1), (3, 0), (3, 1)]
    rows, features, alpha, ratio, found = np.zeros((n, 2)), np.zeros((n, 0), bool), 1.0, 2.0, []
    for key in range(n_sweeps):
        sampler = start(rows, prior, key, missing)
        sampler.allocation.assign(features)
        sampler.alpha, sampler.loadings.ratio = alpha, ratio
        sampler.run(2, control)
        features, (loadings, sd) = sampler.allocation.features(), sampler.loadings.values()
        alpha, ratio = sampler.alpha, sampler.loadings.ratio
        rows = loadings[0] + features @ loadings[1:] + noise_factor * sd * rng.normal(size=(n, 2))
        counts = features.shape[1], features[0].sum(), features[-1].sum(), features.all(0).sum()
        square = np.sum((loadings[1:] / sd) ** 2) / ratio
        found.append([alpha, 1 / ratio, sd[1] ** -2, *counts, square])
    harmonic = np.sum(1 / np.arange(1, n + 1))
    return worst_z(found[100:], [1, 4 / 6, 3, harmonic, 1, 1, 1 / n, 2 * harmonic])


def test_geweke():
    assert geweke_error(8000) < 4.5


def test_geweke_catches_wrong_noise():
    assert geweke_error(3000, noise_factor=0.8) > 6


@pytest.mark.slow
def test_geweke_at_length():
    assert geweke_error(60_000) < 4.5


@given(st.integers(1, 200), st.integers(0, 1000))
def test_running_statistics_equal_fresh_ones(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 2, (n_rows, 3)) @ rng.normal(size=(3, 7)) + rng.normal(size=(n_rows, 7))
    sampler, fresh = start(rows, FeaturePrior(alpha=3.0), seed), start(rows, FeaturePrior())
    sampler.run(20, Control())
    fresh.allocation.assign(sampler.allocation.features())
    fresh.loadings.ratio = sampler.loadings.ratio
    np.testing.assert_array_equal(sampler.allocation.shared_rows(), fresh.allocation.shared_rows())
    np.testing.assert_allclose(sampler.estimate()[0], fresh.estimate()[0], atol=1e-8)


@pytest.mark.parametrize(("n_features", "tolerance"), [(1, 1e-9), (8, 1e-9), (10, 0.02)])
def test_memberships_match_enumeration(n_features, tolerance):
    rng = np.random.default_rng(0)
    loadings, sd = rng.normal(size=(n_features + 1, 14)), rng.uniform(0.7, 1.5, 14)
    shares = rng.uniform(0.1, 0.6, n_features)
    rows = (rng.random((60, n_features)) < shares) @ loadings[1:] + loadings[0]
    rows += sd * rng.normal(size=rows.shape)
    rows[rng.random(rows.shape) < 0.1] = rows[0] = np.nan
    codes = np.array(list(product([0, 1], repeat=n_features)))
    errors = np.nansum(((rows[:, None] - loadings[0] - codes @ loadings[1:]) / sd) ** 2, axis=2)
    expected = softmax(codes @ np.log(shares / (1 - shares)) - errors / 2, axis=1) @ codes
    found, later = (
        memberships(Rows(tuple(part.T)), loadings, sd, shares, Control())
        for part in (rows, rows[7:])
    )
    assert np.mean(np.abs(found - expected)) < tolerance
    np.testing.assert_array_equal(found[7:], later)
