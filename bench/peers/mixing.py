"""Effective draws per second of a mixture's log density at 20 of its rows, against bayesm.

Each sampler runs one chain on one thread, with its default prior unless stated. Its whole call is
timed, and the smallest bulk ESS among the 20 points counts. bayesm's first fifth is warm-up.
"""

from unittest import mock

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

import fastbayes as fb
from fastbayes.chains.diagnostics import ess_bulk
from fastbayes.families import _records as records
from fastbayes.mixture.chain import MixtureChain

from ..measure import Row, run_r, shared_file, timed
from ..workloads.mixtures import mix

N_POINTS = 20

# rDPGibbs returns labels and hyperparameters, and no draw of the mixture. That is drawn from them
# here, outside its time.
R_DENSITIES = """
    log_density <- function(weights, components) {
        terms <- mapply(function(w, c) {
            z <- sweep(points, 2, c$mu) %*% c$rooti
            log(w) + sum(log(diag(c$rooti))) - rowSums(z^2) / 2
        }, weights, components)
        peaks <- apply(terms, 1, max)
        peaks + log(rowSums(exp(terms - peaks)))
    }
    finite_draw <- function(r) log_density(out$nmix$probdraw[r, ], out$nmix$compdraw[[r]])
    process_draw <- function(r) {
        d <- ncol(X); nu <- out$nudraw[r]
        groups <- split(seq_len(nrow(X)), out$nmix$zdraw[r, ])
        components <- lapply(groups, function(rows) {
            drawn <- rmultireg(X[rows, , drop=FALSE], matrix(1, length(rows)), matrix(0, 1, d),
                               matrix(out$adraw[r]), nu, nu * out$vdraw[r] * diag(d))
            list(mu=c(drawn$B), rooti=backsolve(chol(drawn$Sigma), diag(d)))
        })
        sticks <- rgamma(length(groups) + 1, c(lengths(groups), out$alphadraw[r]))
        log_density(head(sticks / sum(sticks), -1), components)
    }
"""


def _least_ess(values):
    """Of a (draw, point) table."""
    return min(float(ess_bulk(column[None])) for column in values.T)


def _ours(estimator, X, points, n_draws):
    estimator.set_params(n_chains=1, n_draws=n_draws, n_jobs=1, random_state=0)
    seconds, _ = timed(lambda: estimator.fit(X))
    values, advance = [], MixtureChain._advance

    def advance_and_look(chain, n_sweeps):
        rows = chain.plan.rows.take(points)
        for _ in range(n_sweeps):
            advance(chain, 1)
            log_weights, parameters = chain.sweeper.snapshot()[1:3]
            scores = records.scores(chain.sweeper.kernel, rows, parameters, predictive=False)
            values.append(special.logsumexp(scores + log_weights[:-1, None], axis=0))

    # The seed gives the same chain again, this time looked at after every sweep.
    with mock.patch.object(MixtureChain, "_advance", advance_and_look):
        estimator.fit(X)
    return _least_ess(np.array(values)) / seconds


def _bayesm(call, draw, X, points, n_draws):
    script = f"""{R_DENSITIES}
        X <- scale(X); points <- X[points + 1, , drop=FALSE]; set.seed(0)
        Mcmc <- list(R={n_draws}, nprint=0)
        seconds <- system.time(capture.output(out <- {call}))[["elapsed"]]
        cat("\\n", seconds, sapply(({n_draws // 5} + 1):{n_draws}, {draw}), "\\n")
    """
    with threadpool_limits(1):
        seconds, *values = run_r(script, ["bayesm"], X=X, points=points)
    return _least_ess(np.reshape(values, (-1, N_POINTS))) / seconds


def _compare(name, X, n_components, n_draws, n_peer_draws):
    points = np.random.default_rng(0).choice(len(X), N_POINTS, replace=False)
    process = _ours(fb.DirichletProcessMixture(), X, points, n_draws)
    theirs = _bayesm("rDPGibbs(list(), list(y=X), Mcmc)", "process_draw", X, points, n_peer_draws)
    yield Row(f"{name}, Dirichlet process", "rDPGibbs", process, theirs, "ESS/s")
    finite = _ours(fb.FiniteMixture(n_components), X, points, n_draws)
    call = f"rnmixGibbs(list(y=X), list(ncomp={n_components}), Mcmc)"
    theirs = _bayesm(call, "finite_draw", X, points, 2 * n_peer_draws)
    yield Row(f"{name}, {n_components} components", "rnmixGibbs", finite, theirs, "ESS/s")
    d = X.shape[1]
    prior = fb.priors.NormalInverseWishart(np.zeros(d), 0.01, d + 2, (d + 2) * np.eye(d))
    alike = fb.FiniteMixture(n_components, "gaussian", prior, weight_concentration=5)
    finite = _ours(alike, (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), points, n_draws)
    yield Row("the same, under bayesm's prior", "rnmixGibbs", finite, theirs, "ESS/s")


def galaxies():
    X = pd.read_csv(shared_file("galaxies.csv"))[["velocity"]].to_numpy(float)
    return _compare("galaxies", X, 5, 20_000, 5000)


def faithful():
    X = pd.read_csv(shared_file("faithful.csv"))[["eruptions", "waiting"]].to_numpy(float)
    return _compare("faithful", X, 3, 20_000, 5000)


def standard():
    return _compare("mix(1e4, 8, 20)", mix(1e4, 8, 20).X, 20, 2000, 300)


CASES = {case.__name__: case for case in (galaxies, faithful, standard)}
