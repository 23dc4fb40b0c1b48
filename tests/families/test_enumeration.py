"""Chains with latents or a shared covariance against the enumerated posterior of five rows.

The families without either are enumerated in tests/mixture/test_moves.py.
"""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats

import fastbayes as fb
from fastbayes.families.lookup import resolve_family
from fastbayes.mixture._sweeper import Sweeper
from fastbayes.mixture._weights import WeightPrior
from fastbayes.rows.table import Table
from tests.families import oracle
from tests.mixture import enumeration as exact
from tests.mixture.test_moves import LENGTHS, LIMIT, configure

ALPHA, KAPPA, DOF, SCALE = 1.3, 0.4, 4.5, np.array([[1.0, 0.6], [0.6, 1.0]])
POINTS = np.array([[-1.0, -0.7], [-0.8, np.nan], [0.3, 0.9], [1.4, np.nan], [2.6, 1.2]])
WISHART = fb.priors.NormalInverseWishart(0.0, KAPPA, DOF, SCALE)


def blocks_posterior(log_marginal):
    return exact.posterior(len(POINTS), log_marginal, exact.pitman_yor(ALPHA))[0]


def gappy_marginal(x):
    """Only the second column has holes, so the likelihood factors."""
    whole, first = x[~np.isnan(x[:, 1])], (0.0, KAPPA, DOF - 1, SCALE[:1, :1])
    total = oracle.wishart_marginal(x[:, :1], *first)
    if len(whole):
        total += oracle.wishart_marginal(whole, 0.0, KAPPA, DOF, SCALE)
        total -= oracle.wishart_marginal(whole[:, :1], *first)
    return total


def holes():
    return (
        fb.families.Gaussian(),
        WISHART,
        POINTS,
        blocks_posterior(lambda i: gappy_marginal(POINTS[i])),
    )


def mixed_with_holes():
    counts = np.array([0.0, 4.0, 1.0, 1.0, 5.0])
    family = resolve_family({0: "poisson", (1, 2): "gaussian"})
    posterior = blocks_posterior(
        lambda i: gappy_marginal(POINTS[i]) + oracle.gamma_marginal(counts[i].sum(), len(i), 2, 1)
    )
    prior = {0: stats.gamma(2), (1, 2): WISHART}
    return family, prior, np.column_stack([counts, POINTS]), posterior


def student(dof=3.0, n_draws=400_000):
    """Each block's marginal is an average over draws from the prior."""
    rng = np.random.default_rng(0)
    shapes = stats.invwishart(DOF, SCALE).rvs(n_draws, rng)
    roots = np.linalg.cholesky(shapes)
    means = (roots @ rng.normal(size=(n_draws, 2, 1)))[..., 0] / np.sqrt(KAPPA)
    terms = []
    for x, y in POINTS:
        z = (x - means[:, 0]) / roots[:, 0, 0]
        if np.isnan(y):
            terms.append(stats.t.logpdf(z, dof) - np.log(roots[:, 0, 0]))
        else:
            q = z**2 + ((y - means[:, 1] - roots[:, 1, 0] * z) / roots[:, 1, 1]) ** 2
            area = 2 * np.pi * roots[:, 0, 0] * roots[:, 1, 1]
            terms.append(-(dof / 2 + 1) * np.log1p(q / dof) - np.log(area))
    terms = np.array(terms)
    posterior = blocks_posterior(
        lambda i: special.logsumexp(terms[i].sum(axis=0)) - np.log(n_draws)
    )
    return fb.families.StudentT(dof), WISHART, POINTS, posterior


def _tied(prior, mean_variance):
    """One column, with the variance integrated out on a grid."""
    x, variances = POINTS[:, 0], np.exp(np.linspace(-6, 6, 200))
    weights, joint = stats.invgamma.pdf(variances, 2.5, scale=0.7) * variances, {}
    for labels in exact.partitions(len(x)):
        same = np.equal.outer(labels, labels)
        v = variances[:, None, None]
        covariances = v * np.eye(len(x)) + mean_variance(v) * same
        twice = np.linalg.slogdet(covariances)[1] + np.linalg.inv(covariances) @ x @ x
        joint[labels] = exact.pitman_yor(ALPHA)(np.bincount(labels)) * weights @ np.exp(-twice / 2)
    posterior = {labels: value / sum(joint.values()) for labels, value in joint.items()}
    return fb.families.Gaussian("tied"), prior, x[:, None], posterior


def tied():
    return _tied(fb.priors.NormalInverseGamma(0, KAPPA, 2.5, 0.7), lambda v: v / KAPPA)


def tied_independent():
    prior = {"mean": stats.norm(0, 1.5), "variance": stats.invgamma(2.5, scale=0.7)}
    return _tied(prior, lambda v: 2.25)


CASES = {f.__name__: cache(f) for f in (holes, mixed_with_holes, student, tied, tied_independent)}


def error(family, prior, x, posterior, move, n_sweeps):
    table = Table.from_columns(tuple(x.T))
    model, _ = family.prepare(table, prior)
    rows = model.rows(table)
    sweeper = Sweeper(model.kernel(rows), rows, WeightPrior(ALPHA), key=7)
    configure(sweeper, move)
    sweeper.run(200)
    sampled = []
    for _ in range(n_sweeps):
        sweeper.run(1)
        sampled.append(exact.canonical(sweeper.data.array))
    return exact.worst_z(sampled, posterior)


@pytest.mark.parametrize("n_sweeps", LENGTHS)
@pytest.mark.parametrize(
    ("name", "move"),
    [
        *((name, move) for name in CASES for move in ("blocked", "sliced+")),
        *(("tied", move) for move in ("collapsed", "screened", "split_merge")),
        ("tied_independent", "split_merge"),
    ],
)
def test_partitions_follow_the_posterior(name, move, n_sweeps):
    assert error(*CASES[name](), move, n_sweeps) < LIMIT


def test_filling_the_holes_once_fails():
    family, prior, x, posterior = CASES["holes"]()
    assert error(family, prior, np.nan_to_num(x), posterior, "blocked", 20_000) > LIMIT


def test_other_tails_fail():
    _, prior, x, posterior = CASES["student"]()
    assert error(fb.families.StudentT(30), prior, x, posterior, "blocked", 20_000) > LIMIT
