"""Evidence against nested sampling and R, and conjugate posteriors against one pass of NumPy."""

import numpy as np
from scipy import stats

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


CASES = {case.__name__: case for case in (pima, pima_in_r, eggbox, shells, conjugate)}
