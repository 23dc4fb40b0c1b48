"""The sweep against enumerated posteriors, and in Geweke's joint test."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

from fastbayes.chains._control import Control
from fastbayes.families import Poisson, _records
from fastbayes.sequences._sampler import Sampler
from fastbayes.sequences._transitions import Transitions
from tests.sequences import oracle

SHAPE, RATE = 2.0, 0.5
PRIOR = stats.gamma(SHAPE, scale=1 / RATE)
COUNTS = np.array([0.0, 1, 7, 5, 2, 9])
MEANS = {"concentration": 2.0, "stickiness": 1.5, "top_concentration": 3.0}


def start(values, lengths, transitions, window):
    model, data = oracle.prepared(values[:, None], Poisson(), PRIOR, lengths)
    return model, Sampler(model.kernel(data.rows), data, transitions, 0, window)


def hierarchy_from_prior(n_states, size, rng):
    alpha, kappa, top = (rng.exponential(mean, (size, 1)) for mean in MEANS.values())
    shape = np.broadcast_to(top / n_states, (size, n_states))
    weights = softmax(np.log(rng.gamma(shape + 1)) - rng.exponential(1 / shape), axis=1)
    shapes = (alpha * weights + 1e-200)[:, None] + kappa[:, None] * np.eye(n_states + 1, n_states)
    return np.hstack([alpha, kappa, top]), shapes


def exact_posterior(paths, lengths, shapes):
    n_states = shapes.shape[-1]
    members = np.eye(n_states)[paths]
    events, sizes = COUNTS @ members, members.sum(axis=1)
    emissions = np.sum(gammaln(SHAPE + events) - (SHAPE + events) * np.log(RATE + sizes), axis=1)
    counts = (oracle.transition_counts(path, n_states, lengths) for path in paths)
    return softmax(emissions + [logsumexp(oracle.log_path_prior(c, shapes)) for c in counts])


def ties(paths):
    """Which pairs of steps share a state: what is left of a path when the labels are forgotten."""
    first, second = np.triu_indices(paths.shape[1], 1)
    return paths[:, first] == paths[:, second]


def sampled_paths(sampler, n_sweeps, forget=False):
    paths, control = [], Control()
    for _ in range(n_sweeps):
        sampler.has_path &= not forget
        sampler.run(1, control)
        paths.append(np.array(sampler.path))
    return np.array(paths[100:])


@pytest.mark.parametrize("lengths", [[6], [2, 1, 3]])
@pytest.mark.parametrize(("n_states", "window"), [(2, 1), (2, 4), (3, 2), (3, 32)])
def test_paths_follow_the_enumerated_posterior(n_states, window, lengths):
    _, sampler = start(COUNTS, lengths, Transitions(n_states, False, 0.7, 1.5), window)
    paths = oracle.all_paths(n_states, 6)
    exact = exact_posterior(paths, lengths, 0.7 + 1.5 * np.eye(n_states + 1, n_states))
    assert oracle.worst_z(ties(sampled_paths(sampler, 20_000)), exact @ ties(paths)) < 4.5
    counts = oracle.transition_counts(np.array(sampler.path), n_states, lengths)
    np.testing.assert_array_equal(sampler.transitions.counts, counts)


def test_windows_that_ignore_the_next_state_are_caught():
    _, sampler = start(COUNTS, [6], Transitions(2, False, 0.7, 1.5), 2)
    paths = oracle.all_paths(2, 6)
    exact = exact_posterior(paths, [6], 0.7 + 1.5 * np.eye(3, 2))
    wrong = sampled_paths(sampler, 20_000, forget=True)
    assert oracle.worst_z(ties(wrong), exact @ ties(paths)) > 8


def test_many_states_span_several_vectors():
    """Ten states, through the ties of three steps."""
    _, sampler = start(COUNTS[1:4], [3], Transitions(10, False, 0.2, 0.5), 32)
    paths = oracle.all_paths(10, 3)
    members = np.eye(10)[paths]
    shapes, sizes = SHAPE + COUNTS[1:4] @ members, members.sum(axis=1)
    prior = [
        oracle.log_path_prior(oracle.transition_counts(path, 10, [3]), 0.2 + 0.5 * np.eye(11, 10))
        for path in paths
    ]
    exact = softmax(np.sum(gammaln(shapes) - shapes * np.log(RATE + sizes), axis=1) + prior)
    assert oracle.worst_z(ties(sampled_paths(sampler, 20_000)), exact @ ties(paths)) < 4.5


def test_the_hdp_follows_its_posterior():
    _, shapes = hierarchy_from_prior(2, 50_000, np.random.default_rng(0))
    paths = oracle.all_paths(2, 6)
    exact = exact_posterior(paths, [4, 2], shapes)
    _, sampler = start(COUNTS, [4, 2], Transitions(2, True, prior_means=MEANS), 3)
    assert oracle.worst_z(ties(sampled_paths(sampler, 20_000)), exact @ ties(paths)) < 4.5


def geweke_error(n_sweeps, prior_means=MEANS):
    """Alternate the sweep with fresh data; the chain must keep the prior."""
    rng, lengths, control = np.random.default_rng(0), [9, 3], Control()
    values = np.zeros(12)
    model, sampler = start(values, lengths, Transitions(4, True, prior_means=prior_means), 4)
    found = []
    for _ in range(n_sweeps):
        trace, path = sampler.run(1, control)[0], np.array(sampler.path)
        rates = model.parameters(np.asarray(sampler.parameters))["rate"].ravel()
        values[:] = rng.poisson(rates[path])
        np.asarray(sampler.stats)[:] = _records.statistics(
            sampler.kernel, sampler.data.rows, path, 4
        )
        found.append([*np.log(trace[3:]), trace[1], np.mean(path[1:] == path[:-1]), rates[path[0]]])

    scalars, shapes = hierarchy_from_prior(4, 200_000, rng)
    paths, every = np.zeros((len(shapes), 12), int), np.arange(len(shapes))
    for step in range(12):
        before = np.full(len(shapes), 4) if step in (0, 9) else paths[:, step - 1]
        running = shapes[every, before].cumsum(axis=1)
        paths[:, step] = np.sum(running < rng.random((len(shapes), 1)) * running[:, -1:], axis=1)
        shapes[every, before, paths[:, step]] += 1
    occupied = np.mean(np.sum(np.diff(np.sort(paths)) > 0, axis=1) + 1)
    stays = np.mean(paths[:, 1:] == paths[:, :-1])
    return oracle.worst_z(found[200:], [*np.log(scalars).mean(0), occupied, stays, SHAPE / RATE])


def test_geweke():
    assert geweke_error(15_000) < 4.5


def test_geweke_catches_a_wrong_prior():
    assert geweke_error(8000, {**MEANS, "stickiness": 2.0}) > 6


@pytest.mark.slow
def test_geweke_at_length():
    assert geweke_error(100_000) < 4.5


def test_large_counts_are_credited_like_small_ones():
    """One state never leaves the prior, however many transitions skip past its credits."""
    _, sampler = start(np.ones(500), [5] * 100, Transitions(1, True, prior_means=MEANS), 4096)
    scalars = np.log(sampler.run(8000, Control())[500:, 3:])
    assert oracle.worst_z(scalars, np.log(list(MEANS.values())) - np.euler_gamma) < 4.5
