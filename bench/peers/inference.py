"""Evidence against nested sampling and R, and posteriors against NumPy and SciPy."""

import math
from functools import partial

import numpy as np
from scipy import integrate, optimize, stats

import fastbayes as fb

from ..measure import Row, best_time, run_r, timed
from ..workloads import inference as models

# The same work as ours: 10,000 draws after a warm-up, and a bridge to a fitted normal.
R_PIMA = """
y <- as.vector(y)
log_posterior <- function(beta, data) {
  eta <- X %*% beta
  sum(y * eta - log1p(exp(eta))) + sum(dnorm(beta, 0, 10, log = TRUE))
}
seconds <- system.time({
  draws <- as.matrix(MCMClogit(y ~ X - 1, b0 = 0, B0 = 0.01, burnin = 1000, mcmc = 10000))
  ends <- setNames(rep(Inf, ncol(X)), colnames(draws))
  fit <- bridge_sampler(draws, log_posterior, data = NULL, lb = -ends, ub = ends, silent = TRUE)
})[["elapsed"]]
cat(seconds, format(fit$logml, digits = 12), error_measures(fit)$cv, "\\n")
"""


def _ours(log_likelihood, prior, truth):
    """The median seconds over three seeds, the mean reported error, and a note."""
    fb.posterior(lambda t: -t @ t, prior=stats.norm(np.zeros(4)))  # imports
    runs = [
        timed(lambda seed=seed: fb.posterior(log_likelihood, prior=prior, random_state=seed))
        for seed in range(3)
    ]
    values, errors = np.array([(e.value, e.error) for e in (p.log_evidence() for _, p in runs)]).T
    miss = np.sqrt(np.mean((values - truth) ** 2))
    return np.median([seconds for seconds, _ in runs]), errors.mean(), f"ours is off by {miss:.2g}"


def _against_dynesty(name, model, from_unit_cube):
    import dynesty

    log_likelihood, prior, truth = model
    seconds, error, note = _ours(*model)
    sampler = dynesty.NestedSampler(
        log_likelihood, from_unit_cube, np.size(prior.mean()), rstate=np.random.default_rng(0)
    )
    theirs = timed(lambda: sampler.run_nested(print_progress=False))[0]
    note += f", theirs by {abs(sampler.results.logz[-1] - truth):.2g}"
    yield Row(name, "dynesty", seconds, theirs)
    yield Row(
        f"{name}, reported error", "dynesty", error, sampler.results.logzerr[-1], "nats", note
    )


def pima():
    from scipy.special import ndtri

    yield from _against_dynesty("Pima evidence", models.pima(), lambda u: 10 * ndtri(u))


def pima_in_r():
    model, (X, y) = models.pima(), models.pima_design()
    seconds, error, note = _ours(*model)
    theirs, value, their_error = run_r(R_PIMA, ["MCMCpack", "bridgesampling"], X=X, y=y[:, None])
    peer, note = "MCMClogit + bridgesampling", f"{note}, theirs by {abs(value - model[2]):.2g}"
    yield Row("Pima evidence", peer, seconds, theirs)
    yield Row("Pima evidence, reported error", peer, error, their_error, "nats", note)


def eggbox():
    yield from _against_dynesty("eggbox", models.eggbox(), lambda u: 10 * np.pi * u)


def shells():
    yield from _against_dynesty("10-d shells", models.shells(10), lambda u: 12 * u - 6)


def conjugate():
    for name, (family, data, prior) in models.long_columns(10_000_000).items():
        seconds = best_time(lambda f=family, d=data, p=prior: fb.posterior(f, d, prior=p), 5)
        yield Row(f"1e7 values, {name}", "numpy.sum", seconds, best_time(data.sum, 5))


def _beta(x):
    wins = x.sum()
    return stats.beta(2 + wins, 2 + len(x) - wins)


def _student(x):
    """The mean's marginal under NormalInverseGamma(0, 1, 1, 1)."""
    n, mean = len(x), x.mean()
    scale = 1 + (n * x.var() + n / (n + 1) * mean**2) / 2
    return stats.t(n + 2, n * mean / (n + 1), np.sqrt(scale / (1 + n / 2) / (n + 1)))


def _rows(case, peer, pairs, repeats):
    for name, calls in pairs.items():
        yield Row(f"{case}: {name}", peer, *(best_time(call, repeats) for call in calls))


def _by_hand(n, rng):
    nig = fb.priors.NormalInverseGamma(0, 1, 1, 1)
    for family, x, prior, by_hand in [
        ("bernoulli", rng.integers(0, 2, n), stats.beta(2, 2), _beta),
        (
            "poisson",
            rng.poisson(4, n),
            stats.gamma(2),
            lambda x: stats.gamma(2 + x.sum(), 0, 1 / (1 + n)),
        ),
        ("gaussian", rng.normal(size=n), nig, _student),
    ]:
        post, frozen = fb.posterior(family, x, prior=prior), by_hand(x)
        pairs = {
            "posterior": (partial(fb.posterior, family, x, prior=prior), partial(by_hand, x)),
            "update": (partial(post.update, x), partial(by_hand, x)),
        }
        if n == 100 and family == "poisson":
            pairs |= {
                "mean": (post.mean, frozen.mean),
                "interval": (post.interval, partial(frozen.interval, 0.95)),
                "pdf": (partial(post.pdf, 4.0), partial(frozen.pdf, 4.0)),
                "sample": (partial(post.sample, 1000), partial(frozen.rvs, 1000)),
            }
        yield from _rows(f"{n} {family}", "NumPy + scipy.stats", pairs, 30)


def _by_quadpack(n, rng):
    """A Weibull's shape and scale. SciPy is given the mode's height and a box around the mass."""
    logs, prior = np.log(3 * rng.weibull(1.5, n)), stats.expon(0, [5, 5])

    def log_likelihood(theta):
        z = theta[0] * (logs - math.log(theta[1]))
        return n * math.log(theta[0]) + (z - np.exp(z)).sum()

    def falling(theta):
        return (theta[0] + theta[1]) / 5 - log_likelihood(theta)

    def normalizer():
        top = optimize.minimize(falling, [1, 1], method="Nelder-Mead")
        box = np.outer(top.x, np.exp(np.array([-6, 6]) / n**0.5))
        return integrate.nquad(
            lambda *t: math.exp(top.fun - falling(t)), box, opts={"epsabs": 0, "epsrel": 1e-6}
        )

    pairs = {"quadrature": (partial(fb.posterior, log_likelihood, prior=prior), normalizer)}
    yield from _rows(f"{n} Weibull", "minimize + nquad", pairs, 2)


def wide():
    import pingouin

    rng = np.random.default_rng(1)
    for n in (100, 10_000, 1_000_000):
        yield from _by_hand(n, rng)
        if n < 1_000_000:
            yield from _by_quadpack(n, rng)
        x, y = rng.normal(size=(2, n))

        def theirs(x=x, y=y):
            return pingouin.bayesfactor_ttest(stats.ttest_ind(x, y).statistic, len(x), len(y))

        yield from _rows(n, "SciPy + pingouin", {"t test": (partial(fb.ttest, x, y), theirs)}, 10)
    estimates = {k: fb.Estimate(-k, 0.1) for k in range(10)}
    yield f"compare 10 models: {best_time(partial(fb.compare, estimates), 30):.2g} s"


CASES = {case.__name__: case for case in (pima, pima_in_r, eggbox, shells, conjugate, wide)}
