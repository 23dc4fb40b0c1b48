"""Marginal likelihoods in plain NumPy and SciPy, and the cases that every family test runs on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, special, stats

import fastbayes as fb
from fastbayes.families._inverse_gamma import DiagonalKernel, SphericalKernel
from fastbayes.families._tied import TiedKernel
from fastbayes.families._wishart import WishartKernel
from fastbayes.families.lookup import resolve_family
from fastbayes.rows._source import Rows
from fastbayes.rows.table import Table


def wishart_marginal(x, mean, kappa, dof, scale, resolution=0.0):
    n, d = x.shape
    centred, gap = x - x.mean(axis=0), x.mean(axis=0) - mean
    scale_n = scale + centred.T @ centred + kappa * n / (kappa + n) * np.outer(gap, gap)
    scale_n = scale_n + n * np.eye(d) * resolution**2 / 12
    return (
        special.multigammaln((dof + n) / 2, d)
        - special.multigammaln(dof / 2, d)
        + dof / 2 * np.linalg.slogdet(scale)[1]
        - (dof + n) / 2 * np.linalg.slogdet(scale_n)[1]
        + d / 2 * np.log(kappa / (kappa + n))
        - n * d / 2 * np.log(np.pi)
    )


def known_sd_marginal(x, sd, mean, variance):
    covariance, total = np.diag(np.broadcast_to(sd, len(x)) ** 2) + variance, 0.0
    for column in x.T - mean:
        seen = ~np.isnan(column)
        block, cells = covariance[np.ix_(seen, seen)], column[seen]
        total += np.linalg.slogdet(2 * np.pi * block)[1] + cells @ np.linalg.solve(block, cells)
    return -total / 2


def spherical_marginal(x, mean, kappa, shape, scale, resolution=0.0):
    """Given the one variance, a column's seen cells are normal with covariance I + 1 / kappa."""
    seen, z = ~np.isnan(x), np.nan_to_num(x - mean)
    counts, half = seen.sum(axis=0), seen.sum() / 2
    squares = (z**2).sum(axis=0) - z.sum(axis=0) ** 2 / (kappa + counts)
    after = scale + (squares + counts * resolution**2 / 12).sum() / 2
    log_dets = np.log1p(counts / kappa).sum()
    return (
        gamma_marginal(half, after - scale, shape, scale) - half * np.log(2 * np.pi) - log_dets / 2
    )


def diagonal_marginal(x, mean, kappa, shape, scale, resolution=0.0):
    steps = np.broadcast_to(resolution, x.shape[1])
    return sum(
        spherical_marginal(x[:, [j]], mean, kappa, shape, scale, step)
        for j, step in enumerate(steps)
    )


def tied_marginal(x, mean, covariance, mean_covariance):
    """Given the covariance. The rows' mean is independent of their scatter."""
    n, d = x.shape
    density = stats.multivariate_normal(cov=covariance)
    scatter = np.sum(density.logpdf(x - x.mean(axis=0))) - density.logpdf(np.zeros(d))
    centre = stats.multivariate_normal(cov=mean_covariance + covariance / n)
    return scatter - d / 2 * np.log(n) + centre.logpdf(x.mean(axis=0) - mean)


def independent_marginal(x, mean, variance, shape, scale):
    log_noise = np.linspace(-9, 9, 241)
    noise, n = np.exp(log_noise), len(x)
    log_terms = (
        stats.invgamma.logpdf(noise, shape, scale=scale)
        + log_noise
        + stats.norm.logpdf(x.mean(), mean, np.sqrt(variance + noise / n))
        - (n - 1) / 2 * np.log(2 * np.pi * noise)
        - np.log(n) / 2
        - n * x.var() / (2 * noise)
    )
    return np.log(integrate.trapezoid(np.exp(log_terms), log_noise))


@dataclass
class Case:
    """A kernel on some rows, with the exact log marginal of any list of them."""

    kernel: Any
    rows: Any
    log_marginal: Any


def _bound(family, prior, x, log_marginal, **per_row):
    """The oracle works in the user's units, and the kernel in the model's."""
    table = Table.from_columns(tuple(x.T), **per_row)
    model, _ = family.prepare(table, prior)
    rows = model.rows(table)
    jacobians = np.broadcast_to(rows.log_jacobians(), len(x))
    return Case(model.kernel(), rows, lambda i: log_marginal(i) - jacobians[i].sum())


def _points(n, d, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * 0.7 + rng.integers(2, size=(n, 1)) * 1.5 / np.sqrt(d)


def _scale_matrix(d):
    return 0.8 * np.eye(d) + 0.2


def wishart(n, d, seed):
    x, prior = _points(n, d, seed), (0.3, 0.4, d + 1.5, _scale_matrix(d))
    return _bound(
        fb.families.Gaussian(),
        fb.priors.NormalInverseWishart(*prior),
        x,
        lambda i: wishart_marginal(x[i], *prior),
    )


def rounded_wishart(n, d, seed):
    x, resolution = np.round(_points(n, d, seed)), np.linspace(1.0, 0.5, d)
    prior = (0.4, d + 1.5, 0.5 * _scale_matrix(d))
    return Case(
        WishartKernel(resolution, prior[2], *prior[:2]),
        Rows(tuple(x.T)),
        lambda i: wishart_marginal(x[i], 0.0, *prior, resolution),
    )


def known_sd(n, d, seed):
    x = _with_holes(_points(n, d, seed), seed)
    family, prior = fb.families.Gaussian(sd=0.6), stats.norm(0.3, 1.2)
    return _bound(family, prior, x, lambda i: known_sd_marginal(x[i], 0.6, 0.3, 1.44))


def sd_per_row(n, d, seed):
    x = _with_holes(_points(n, d, seed), seed)
    sd = np.random.default_rng(seed).uniform(0.3, 1.2, n)
    family, prior = fb.families.Gaussian(), stats.norm(0.3, 1.2)
    return _bound(family, prior, x, lambda i: known_sd_marginal(x[i], sd[i], 0.3, 1.44), sd=sd)


def independent(n, d, seed):
    x = _points(n, 1, seed)
    prior = {"mean": stats.norm(0.3, 1.2), "variance": stats.invgamma(2.5, scale=0.7)}
    return _bound(
        fb.families.Gaussian(), prior, x, lambda i: independent_marginal(x[i], 0.3, 1.44, 2.5, 0.7)
    )


def _axes(covariance, marginal, n, d, seed):
    x, prior = _points(n, d, seed), (0.3, 0.4, 2.5, 0.8)
    x = _with_holes(x, seed) if seed % 2 else x
    family, given = fb.families.Gaussian(covariance), fb.priors.NormalInverseGamma(*prior)
    return _bound(family, given, x, lambda i: marginal(x[i], *prior))


def _rounded_axes(kind, marginal, n, d, seed):
    x = np.round(_points(n, d, seed))
    x, resolution = _with_holes(x, seed) if seed % 2 else x, np.linspace(1.0, 0.5, x.shape[1])
    return Case(
        kind(resolution, 1.6, 0.4, 5.0),
        Rows(tuple(x.T)),
        lambda i: marginal(x[i], 0.0, 0.4, 2.5, 0.8, resolution),
    )


def diagonal(n, d, seed):
    return _axes("diag", diagonal_marginal, n, d, seed)


def spherical(n, d, seed):
    return _axes("spherical", spherical_marginal, n, d, seed)


def rounded_diagonal(n, d, seed):
    return _rounded_axes(DiagonalKernel, diagonal_marginal, n, d, seed)


def rounded_spherical(n, d, seed):
    return _rounded_axes(SphericalKernel, spherical_marginal, n, d, seed)


def tied(n, d, seed):
    """Given the covariance at which the kernel starts."""
    x, resolution, dof = _points(n, d, seed), np.linspace(0.5, 0.2, d), d + 1.5
    covariance = _scale_matrix(d)
    rounding = np.diag(np.linalg.inv(covariance)) @ resolution**2 / 24
    return Case(
        TiedKernel(resolution, covariance * dof, 0.4, dof),
        Rows(tuple(x.T)),
        lambda i: tied_marginal(x[i], 0.0, covariance, covariance / 0.4) - len(i) * rounding,
    )


def tied_independent(n, d, seed):
    """Likewise."""
    x, covariance, dof = _points(n, d, seed), _scale_matrix(d), d + 1.5
    return _bound(
        fb.families.Gaussian("tied"),
        {"mean": stats.norm(0.3, 1.2), "covariance": stats.invwishart(dof, covariance * dof)},
        x,
        lambda i: tied_marginal(x[i], 0.3, covariance, 1.44 * np.eye(d)),
    )


def dirichlet_marginal(counts, weights):
    """Of one ordered sequence of outcomes with these counts."""
    rises = special.gammaln(weights + counts) - special.gammaln(weights)
    return rises.sum() - special.gammaln(sum(weights) + sum(counts)) + special.gammaln(sum(weights))


def gamma_marginal(events, exposure, shape, rate):
    after = special.gammaln(shape + events) - (shape + events) * np.log(rate + exposure)
    return (after - special.gammaln(shape) + shape * np.log(rate)).sum()


def _levels(n, d, seed):
    """A generator, and for each cell a number between 0 and 1 that depends on a hidden group."""
    rng = np.random.default_rng(seed)
    return rng, rng.uniform(0.1, 0.9, (2, d))[rng.integers(2, size=n)]


def _with_holes(x, seed):
    return np.where(np.random.default_rng([seed, 1]).random(x.shape) < 0.15, np.nan, x)


COUNTS = []


def count_case(make):
    COUNTS.append(make)
    return make


def _binomial(family, x, counts, **per_row):
    def log_marginal(i):
        pairs = np.nansum([x[i], (counts - x)[i]], axis=1).T
        ways = np.nansum(np.log(special.binom(counts, x))[i])
        return ways + sum(dirichlet_marginal(pair, np.array([0.7, 1.6])) for pair in pairs)

    return _bound(family, stats.beta(0.7, 1.6), x, log_marginal, **per_row)


@count_case
def bernoulli(n, d, seed):
    rng, p = _levels(n, d, seed)
    return _binomial(fb.families.Bernoulli(), _with_holes(rng.binomial(1, p), seed), 1)


@count_case
def binomial(n, d, seed):
    rng, p = _levels(n, d, seed)
    return _binomial(fb.families.Binomial(4), _with_holes(rng.binomial(4, p), seed), 4)


@count_case
def trials_per_row(n, d, seed):
    rng, p = _levels(n, d, seed)
    trials = rng.integers(0, 12, (n, 1))
    x = _with_holes(rng.binomial(trials, 0.3 + p / 3), seed)
    return _binomial(fb.families.Binomial(), x, trials, trials=trials[:, 0])


@count_case
def categorical(n, d, seed):
    rng, p = _levels(n, d, seed)
    names, weights = np.array([7, 10001, 94110]), np.array([0.6, 1.0, 1.7])
    x = _with_holes(names[rng.binomial(2, p)], seed)

    def log_marginal(i):
        counts = (x[i, :, None] == names).sum(axis=0)
        return sum(dirichlet_marginal(column, weights) for column in counts)

    return _bound(fb.families.Categorical(names), stats.dirichlet(weights), x, log_marginal)


@count_case
def multinomial(n, d, seed):
    rng, p = _levels(n, d + 1, seed)
    x, weights = rng.poisson(2 * p).astype(float), np.linspace(0.5, 2, d + 1)
    ways = special.gammaln(x.sum(axis=1) + 1) - special.gammaln(x + 1).sum(axis=1)
    return _bound(
        fb.families.Multinomial(),
        stats.dirichlet(weights),
        x,
        lambda i: ways[i].sum() + dirichlet_marginal(x[i].sum(axis=0), weights),
    )


@count_case
def poisson(n, d, seed):
    rng, p = _levels(n, d, seed)
    x = _with_holes(rng.poisson(6 * p), seed)

    def log_marginal(i):
        base = -np.nansum(special.gammaln(x[i] + 1))
        return base + gamma_marginal(
            np.nansum(x[i], axis=0), np.isfinite(x[i]).sum(axis=0), 2.5, 0.8
        )

    return _bound(fb.families.Poisson(), stats.gamma(2.5, scale=1.25), x, log_marginal)


@count_case
def exponential(n, d, seed):
    rng, p = _levels(n, d, seed)
    x = _with_holes(rng.exponential(p), seed)
    return _bound(
        fb.families.Exponential(),
        stats.gamma(2.5, scale=1.25),
        x,
        lambda i: gamma_marginal(np.isfinite(x[i]).sum(axis=0), np.nansum(x[i], axis=0), 2.5, 0.8),
    )


# A new family adds its case here.
def mixed(n, d, seed):
    """The families' columns are interleaved."""
    rng, p = _levels(n, 2, seed)
    wide, narrow = _points(n, d + 1, seed), _with_holes(_points(n, 2, seed + 1), seed)
    counts, flags = rng.poisson(6 * p[:, :1]), _with_holes(rng.binomial(1, p[:, 1]), seed)
    x = np.column_stack([narrow[:, 0], counts, wide, flags, narrow[:, 1]])
    full, axes = (0.3, 0.4, d + 2.5, _scale_matrix(d + 1)), (0.3, 0.4, 2.5, 0.8)
    choices = {
        (0, d + 4): (fb.families.Gaussian("diag"), fb.priors.NormalInverseGamma(*axes)),
        1: ("poisson", stats.gamma(2.5, scale=1.25)),
        tuple(range(2, d + 3)): ("gaussian", fb.priors.NormalInverseWishart(*full)),
        d + 3: ("categorical", stats.dirichlet([0.6, 1.7])),
    }

    def log_marginal(i):
        return (
            wishart_marginal(wide[i], *full)
            + diagonal_marginal(narrow[i], *axes)
            + gamma_marginal(counts[i].sum(), len(i), 2.5, 0.8)
            - special.gammaln(counts[i] + 1).sum()
            + dirichlet_marginal((flags[i, None] == [0, 1]).sum(axis=0), np.array([0.6, 1.7]))
        )

    family = resolve_family({key: family for key, (family, _) in choices.items()})
    return _bound(family, {key: prior for key, (_, prior) in choices.items()}, x, log_marginal)


# name -> function of (n, d, seed).
GAUSSIANS = (wishart, rounded_wishart, known_sd, sd_per_row)
AXES = (diagonal, spherical, rounded_diagonal, rounded_spherical)
COLLAPSIBLE = {f.__name__: f for f in (*GAUSSIANS, *AXES, *COUNTS, mixed)}
CASES = COLLAPSIBLE | {"independent": independent}
# These marginals are given a shared parameter, which a chain would move.
GIVEN_SHARED = {"tied": tied, "tied_independent": tied_independent}
