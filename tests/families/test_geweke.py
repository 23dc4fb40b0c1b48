"""Geweke's joint test of each family's learned prior.

Each replicate draws the shared parameters, a partition and rows from the model, and then sweeps.
The law of the whole state must not change. The full Gaussian's is in tests/mixture.
"""

import numpy as np
import pytest
from scipy import special, stats

from fastbayes.families._beta import BinomialKernel
from fastbayes.families._categorical import CategoricalKernel
from fastbayes.families._gamma import ExponentialKernel, PoissonKernel
from fastbayes.families._inverse_gamma import DiagonalKernel, SphericalKernel
from fastbayes.families._product import ProductKernel
from fastbayes.families._tied import TiedKernel
from fastbayes.families.multinomial import MultinomialModel
from fastbayes.mixture._sweeper import Sweeper
from fastbayes.mixture._weights import WeightPrior
from fastbayes.rows._source import Rows
from fastbayes.rows.table import Table
from tests.mixture.test_geweke import N_ROWS, restaurant
from tests.mixture.test_moves import configure

D, LIMIT = 2, 4.2
SHARES, RATES, USUAL = np.array([0.2, 0.3, 0.5]), np.array([0.7, 3.0]), np.full(D, 2.0)

# A simulation returns a kernel, its shared values, the cells, and a function from shared values to
# numbers that are uniform under the prior. `error` shifts the law that it draws from.


def _log_strengths(rng, error, count=D):
    return np.log(2.0) + np.log(error) + 1.5 * rng.normal(size=count)


def _strength_ranks(shared):
    return special.ndtr((shared - np.log(2.0)) / 1.5)


def _holed(rng, x):
    return np.where(rng.random(x.shape) < 0.15, np.nan, x)


def categorical(rng, labels, error):
    logs = _log_strengths(rng, error)
    p = np.stack([rng.dirichlet(np.exp(log) * SHARES, N_ROWS) for log in logs], axis=1)[labels]
    x = (rng.random((N_ROWS, D, 1)) > p.cumsum(axis=2)[..., :-1]).sum(axis=2)
    kernel = CategoricalKernel([3] * D, np.tile(SHARES, D), USUAL, True, [0.1] * D)
    return kernel, logs, _holed(rng, x), _strength_ranks


def binomial(rng, labels, error):
    logs = _log_strengths(rng, error)
    x = rng.binomial(3, rng.beta(0.3 * np.exp(logs), 0.7 * np.exp(logs), (N_ROWS, D))[labels])
    kernel = BinomialKernel([0.3, 0.7] * D, USUAL, True, 3, False)
    return kernel, logs, _holed(rng, x), _strength_ranks


def multinomial(rng, labels, error):
    logs = _log_strengths(rng, error, 1)
    x = rng.multinomial(4, rng.dirichlet(np.exp(logs) * SHARES, N_ROWS)[labels])
    return MULTINOMIAL.kernel(), logs, x.astype(float), _strength_ranks


MULTINOMIAL = MultinomialModel(None, USUAL[:1], True, SHARES, 4)


def _rates(rng, labels, logs):
    return rng.gamma(np.exp(logs), RATES / np.exp(logs), (N_ROWS, D))[labels]


def poisson(rng, labels, error):
    logs = _log_strengths(rng, error)
    x = rng.poisson(_rates(rng, labels, logs))
    return PoissonKernel(RATES, USUAL, True), logs, _holed(rng, x), _strength_ranks


def exponential(rng, labels, error):
    logs = _log_strengths(rng, error)
    x = rng.exponential(size=(N_ROWS, D)) / (_rates(rng, labels, logs) + 1e-99)
    return ExponentialKernel(RATES, USUAL, True, np.zeros(D)), logs, _holed(rng, x), _strength_ranks


def _white(rng, labels, kappa):
    return rng.normal(size=(N_ROWS, D))[labels] / np.sqrt(kappa) + rng.normal(size=(N_ROWS, D))


def _gaussian_ranks(kappa, dof, usual_dof, scales):
    dof_rank = special.ndtr(np.log(dof / usual_dof) / 1.5)
    return np.array([special.erf(np.sqrt(kappa / 2)), dof_rank, *np.exp(-scales / (0.3 * dof))])


def _axes(kind, n_variances, rng, labels, error):
    kappa, dof = error * rng.chisquare(1), 4 * rng.lognormal(0, 1.5)
    scales = rng.exponential(0.3 * dof, n_variances)
    sds = np.sqrt(scales / (rng.chisquare(dof, (N_ROWS, n_variances)) + 1e-99))[labels]
    x, shared = _holed(rng, sds * _white(rng, labels, kappa)), [dof, *[kappa] * D, *scales]
    return kind(np.zeros(D)), shared, x, lambda s: _gaussian_ranks(s[1], s[0], 4, s[1 + D :])


def diagonal(rng, labels, error):
    return _axes(DiagonalKernel, D, rng, labels, error)


def spherical(rng, labels, error):
    return _axes(SphericalKernel, 1, rng, labels, error)


def tied(rng, labels, error):
    """`shared` is in lines of 8: kappa and dof, the scale, then the covariance's ellipse."""
    kappa, excess = error * rng.chisquare(1), D * rng.lognormal(0, 1.5)
    scales = rng.exponential(0.3 * excess, D)
    whitener = np.tril(rng.normal(size=(D, D)), -1)
    whitener[range(D), range(D)] = np.sqrt(rng.chisquare(excess + np.arange(D))) + 1e-99
    whitener /= np.sqrt(scales)
    lines, log_det = np.zeros((2 * D + 3, 8)), 2 * np.log(np.diag(whitener)).sum()
    lines[0, :2], lines[1 : D + 1, :D] = (kappa, excess + D - 1), np.diag(scales)
    lines[D + 1, :5] = (log_det - D * np.log(2 * np.pi)) / 2, -0.5, 0, log_det, 1
    lines[D + 3 :, :D] = whitener

    def ranks(shared):
        lines = shared.reshape(-1, 8)
        excess, scales = lines[0, 1] - D + 1, np.diag(lines[1 : D + 1])
        precision = special.chdtr(excess, lines[D + 3, 0] ** 2 * scales[0])
        return np.append(_gaussian_ranks(lines[0, 0], excess, D, scales), precision)

    x = np.linalg.solve(whitener, _white(rng, labels, kappa).T).T
    return TiedKernel(np.zeros(D)), lines.ravel(), x, ranks


def mixed(rng, labels, error):
    kernels, shared, cells, ranks = zip(
        *(f(rng, labels, error) for f in (poisson, diagonal)), strict=True
    )
    return (
        ProductKernel(kernels, [D, D]),
        np.concatenate(shared),
        np.hstack(cells),
        lambda s: np.append(ranks[0](s[:D]), ranks[1](s[D:])),
    )


def features(sweeper, x, ranks):
    labels, centred = sweeper.data.array, ranks(sweeper.kernel.shared) - 0.5
    alone, spread = labels[0] != labels[1], np.nan_to_num(np.arctan(np.abs(x[0, 0] - x[1, 0])))
    return [*centred, *centred**2, *centred * spread, len(set(labels)), alone, alone * spread]


def worst_z(simulate, move, n_replicates, error=1.0):
    rng, changes = np.random.default_rng(0), []
    for key in range(n_replicates):
        labels = restaurant(rng, 1.0, 0.0)
        kernel, shared, x, ranks = simulate(rng, labels, error)
        if (np.abs(x) > 1e4).any():
            continue
        columns = tuple(x.T)
        rows = (
            MULTINOMIAL.rows(Table.from_columns(columns))
            if simulate is multinomial
            else Rows(columns)
        )
        sweeper = Sweeper(kernel, rows, WeightPrior(1.0), key)
        sweeper.set_labels(labels)
        kernel.load_shared(shared)
        before = features(sweeper, x, ranks)
        sweeper.moves_labels, sweeper.attempts = False, 0.0
        sweeper.run(1)  # the parameters and weights of the state that was just set
        configure(sweeper, move)
        sweeper.run(10)
        changes.append(np.subtract(features(sweeper, x, ranks), before))
    return np.abs(np.mean(changes, axis=0) / np.maximum(stats.sem(changes), 1e-12)).max()


FAMILIES = [
    categorical,
    binomial,
    multinomial,
    poisson,
    exponential,
    diagonal,
    spherical,
    tied,
    mixed,
]


@pytest.mark.parametrize(
    ("move", "n_replicates"),
    [
        ("blocked+", 1000),
        pytest.param("sliced+", 6000, marks=pytest.mark.slow),
        pytest.param("collapsed+", 6000, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("simulate", FAMILIES)
def test_the_joint_law_is_kept(simulate, move, n_replicates):
    assert worst_z(simulate, move, n_replicates) < LIMIT


@pytest.mark.parametrize("simulate", [categorical, diagonal])
def test_a_sampler_for_another_prior_fails(simulate):
    assert worst_z(simulate, "blocked+", 1000, error=2.0) > LIMIT
