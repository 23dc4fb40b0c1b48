"""Hidden Markov models against hmmlearn's faster implementation, on one thread."""

import warnings

import numpy as np
from sklearn.metrics import adjusted_rand_score

import fastbayes as fb

from ..measure import Row, best_time, timed
from ..workloads.sequences import gaussian_sequence

N_STEPS = 200_000
SHAPES = [(4, 1), (16, 4)]


def ours(X, n_states, **options):
    with warnings.catch_warnings(action="ignore", category=fb.ConvergenceWarning):
        return fb.HiddenMarkovModel(n_states, n_jobs=1, random_state=0, **options).fit(X)


def hmmlearn_at(model, **options):
    from hmmlearn.hmm import GaussianHMM

    peer = GaussianHMM(model.n_states_, "full", implementation="scaling", init_params="", **options)
    peer.startprob_, peer.transmat_ = model.startprob_, model.transmat_
    peer.means_, peer.covars_ = model.means_, model.covariances_
    return peer


def sweep():
    """The slope over n_draws of a whole fit, against one EM iteration."""
    for n_states, d in SHAPES:
        for stay in 0.95, 0.5:
            yield _sweep(gaussian_sequence(N_STEPS, n_states, d, stay=stay)[0], n_states, stay)


def _sweep(X, n_states, stay):
    def fit(n_draws):
        return ours(X, n_states, n_chains=1, n_warmup=0, n_draws=n_draws)

    (short, model), (long, _) = timed(lambda: fit(20)), timed(lambda: fit(220))
    short = min(short, timed(lambda: fit(20))[0])
    theirs = best_time(lambda: hmmlearn_at(model, n_iter=3, tol=-np.inf).fit(X), 2) / 3
    case = f"{n_states} states, d={X.shape[1]}, stay {stay}"
    return Row(
        case,
        "hmmlearn EM step",
        (long - short) / 200 / len(X) * 1e9,
        theirs / len(X) * 1e9,
        "ns/step",
    )


def decoding():
    """Whole calls with one parameter draw."""
    for n_states, d in SHAPES:
        yield from _decoding(gaussian_sequence(N_STEPS, n_states, d)[0], n_states)


def _decoding(X, n_states):
    model = ours(X[:20_000], n_states, n_draws=20)
    peer = hmmlearn_at(model)
    for name, call in {
        "predict": lambda: model.predict(X),
        "predict_proba": lambda: model.predict_proba(X, n_draws=1),
        "score": lambda: model.score(X, n_draws=1),
    }.items():
        mine, theirs = best_time(call, 5), best_time(lambda name=name: getattr(peer, name)(X))
        case = f"{name}, {n_states} states, d={X.shape[1]}"
        yield Row(case, "hmmlearn", mine / len(X) * 1e9, theirs / len(X) * 1e9, "ns/step")


def fit():
    """Default fits. hmmlearn is told the number of states, and has up to 100 iterations."""
    for n_steps, n_states, d in (500, 2, 1), (5000, 6, 2), (N_STEPS, 4, 1), (50_000, 16, 4):
        yield from _fit(*gaussian_sequence(n_steps, n_states, d, seed=1), n_states)


def _fit(X, states, n_states):
    from hmmlearn.hmm import GaussianHMM

    peer = GaussianHMM(n_states, "full", n_iter=100, implementation="scaling", random_state=0)
    theirs, their_ari = timed(lambda: peer.fit(X))[0], adjusted_rand_score(states, peer.predict(X))
    for given in n_states, None:
        mine, model = timed(lambda given=given: ours(X, given))
        note = f"ARI {adjusted_rand_score(states, model.labels_):.2f} against {their_ari:.2f}"
        case = f"{X.shape[0]} x {X.shape[1]}, {n_states} {'given' if given else 'learned'}"
        yield Row(case, "hmmlearn", mine, theirs, note=note)


CASES = {"sweep": sweep, "decoding": decoding, "fit": fit}
