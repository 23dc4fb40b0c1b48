"""Geweke's joint test: a state and rows drawn from the model keep that law under sweeps.

The prior's tails reach rows that float64 cannot hold, where a chain that alternates sweeps with
fresh rows would stick. So each replicate starts afresh and is compared with itself before its
sweeps, which stays valid when the few with such rows are left out.
"""

import numpy as np
import pytest
from scipy import special, stats

from fastbayes.families._wishart import WishartKernel
from fastbayes.mixture._sweeper import Sweeper
from fastbayes.mixture._truncated import TruncatedSticks
from fastbayes.mixture._weights import FiniteWeights, WeightPrior
from fastbayes.rows._source import Rows
from tests.mixture.test_moves import configure

N_ROWS, N_COLUMNS, N_STICKS, DISCOUNT = 7, 3, 4, 0.3
LIMIT = 4.0


def restaurant(rng, alpha, discount):
    labels = [0]
    for _ in range(N_ROWS - 1):
        sizes = np.bincount(labels)
        odds = np.append(sizes - discount, alpha + len(sizes) * discount).cumsum()
        labels.append(np.searchsorted(odds, rng.random() * odds[-1]))
    return np.array(labels)


def sticks(rng, alpha):
    breaks = np.append(rng.beta(1, alpha, N_STICKS - 1), 1)
    return rng.choice(N_STICKS, N_ROWS, p=breaks * np.append(1, np.cumprod(1 - breaks[:-1])))


PRIORS = {
    "dp": (WeightPrior, lambda rng, alpha: restaurant(rng, alpha, 0.0)),
    "pitman_yor": (
        lambda: WeightPrior(None, DISCOUNT),
        lambda rng, alpha: restaurant(rng, alpha, DISCOUNT),
    ),
    "finite_unknown": (
        lambda: FiniteWeights(None, 1.0),
        lambda rng, _: restaurant(rng, rng.geometric(0.1), -1.0),
    ),
    "truncated": (lambda: TruncatedSticks(N_STICKS), sticks),
}


def draw_rows(rng, labels, kappa, dof, scales):
    """Precisions by Bartlett's factor, as T T' on columns of unit scale."""
    d, count = N_COLUMNS, labels.max() + 1
    factors = np.tril(rng.normal(size=(count, d, d)), -1)
    factors[:, range(d), range(d)] = np.sqrt(rng.chisquare(dof - np.arange(d), (count, d))) + 1e-99
    white = rng.normal(size=(count, d))[labels] / np.sqrt(kappa) + rng.normal(size=(N_ROWS, d))
    return (
        np.sqrt(scales) * np.linalg.solve(factors[labels].swapaxes(1, 2), white[..., None])[..., 0]
    )


def features(sweeper, X):
    kappa, dof, scale = sweeper.kernel.get_prior()
    labels, excess = sweeper.data.array, dof - N_COLUMNS + 1
    alone, spread = labels[0] != labels[1], np.arctan(np.abs(X[0, 0] - X[1, 0]))
    uniforms = np.array(
        [
            special.erf(np.sqrt(kappa / 2)),
            special.ndtr(np.log(excess / N_COLUMNS) / 1.5),
            *np.exp(-np.diag(scale)[::2] / (0.3 * excess)),
            np.exp(-sweeper.prior.alpha),
        ]
    )
    centred = uniforms - 0.5
    return [*centred, *centred**2, *centred * spread, len(set(labels)), alone, alone * spread]


def worst_z(prior, move, n_replicates, kappa_error=1.0):
    rng, (make_prior, draw_labels) = np.random.default_rng(0), PRIORS[prior]
    X, changes = rng.normal(size=(N_ROWS, N_COLUMNS)), []
    sweeper = Sweeper(WishartKernel(np.zeros(N_COLUMNS)), Rows(tuple(X.T)), make_prior(), key=3)
    for _ in range(n_replicates):
        alpha, kappa = rng.exponential(), rng.chisquare(1)
        excess = N_COLUMNS * rng.lognormal(0, 1.5)
        dof, scales = excess + N_COLUMNS - 1, rng.exponential(0.3 * excess, N_COLUMNS)
        labels = draw_labels(rng, alpha)
        X[:] = draw_rows(rng, labels, kappa * kappa_error, dof, scales)
        if np.abs(X).max() > 1e4:
            continue
        sweeper.set_labels(labels)
        sweeper.components.arrays()[3][sweeper.data.array] = labels
        sweeper.kernel.set_prior(kappa, dof, np.diag(scales))
        sweeper.prior.alpha = alpha
        before = features(sweeper, X)
        sweeper.moves_labels, sweeper.attempts = False, 0.0
        sweeper.run(1)  # the parameters and weights of the state that was just set
        configure(sweeper, move)
        sweeper.run(12)
        changes.append(np.subtract(features(sweeper, X), before))
    return np.abs(np.mean(changes, axis=0) / np.maximum(stats.sem(changes), 1e-12)).max()


@pytest.mark.parametrize("n_replicates", [3000, pytest.param(40_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("prior", "move"),
    [
        ("dp", "collapsed+"),
        ("dp", "interleaved+"),
        ("dp", "screened+"),
        ("pitman_yor", "sliced+"),
        ("finite_unknown", "blocked+"),
        ("truncated", "blocked+"),
    ],
)
def test_the_joint_law_is_kept(prior, move, n_replicates):
    assert worst_z(prior, move, n_replicates) < LIMIT


def test_a_sampler_for_another_model_fails():
    assert worst_z("dp", "collapsed+", 3000, kappa_error=2.0) > LIMIT
