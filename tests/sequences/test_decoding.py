import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from fastbayes.families import Gaussian, _records
from fastbayes.priors import NormalInverseWishart
from fastbayes.sequences._decoding import Decoder, simulate_path
from tests.sequences import oracle


def random_model(X, n_states, lengths, rng, window, sparsity=1.0):
    d = X.shape[1]
    prior = NormalInverseWishart(np.zeros(d), 0.5, d + 8, 8 * np.eye(d))
    model, data = oracle.prepared(X, Gaussian(), prior, lengths)
    kernel = model.kernel()
    empty = np.zeros((n_states, kernel.stats_size))
    records = _records.draw_parameters(kernel, empty, int(rng.integers(2**32)))
    table = rng.dirichlet(np.full(n_states, sparsity), n_states + 1)
    decoder = Decoder(kernel, data, table[None], records[None], window=window)
    return decoder, table, model.parameters(records)


def smoothed(decoder, n_states):
    return decoder.smoothed(np.arange(n_states)[None], n_states)


@given(
    st.integers(1, 5),
    st.lists(st.integers(1, 3), min_size=1, max_size=2),
    st.integers(1, 7),
    st.sampled_from([1.0, 30.0]),
    st.integers(0, 10**6),
)
def test_recursions_match_enumeration(n_states, lengths, window, spread, seed):
    rng, n = np.random.default_rng(seed), sum(lengths)
    X = rng.normal(0, spread, (n, 2))
    decoder, table, named = random_model(X, n_states, lengths, rng, window)
    normals = map(stats.multivariate_normal, named["mean"], named["covariance"])
    scores = np.array([normal.logpdf(X) for normal in normals]).reshape(n_states, n)
    paths = oracle.all_paths(n_states, n)
    steps = np.log(table[oracle.origins(paths, n_states, lengths), paths])
    joint = np.sum(steps + scores[paths, np.arange(n)], axis=1)
    marginals = np.tensordot(softmax(joint), np.eye(n_states)[paths], 1)

    (total,), (following,) = decoder.filter()
    assert total == pytest.approx(logsumexp(joint), rel=1e-11)
    np.testing.assert_allclose(following, marginals[-1] @ table[:-1], atol=1e-10)
    np.testing.assert_allclose(smoothed(decoder, n_states), marginals, atol=1e-10)
    np.testing.assert_array_equal(decoder.best_path(), paths[joint.argmax()])


@pytest.mark.parametrize("n_states", [2, 4, 7, 8, 13, 16, 24, 37])
def test_recursions_match_hmmlearn(n_states):
    rng, lengths = np.random.default_rng(n_states), [1500, 1, 547, 1024, 30]
    X = rng.normal(0, 2, (sum(lengths), 3))
    decoder, table, named = random_model(X, n_states, lengths, rng, 1024, sparsity=0.3)
    peer = GaussianHMM(n_states, "full")
    peer.startprob_, peer.transmat_ = table[-1], table[:-1]
    peer.means_, peer.covars_ = named["mean"], named["covariance"]
    assert decoder.filter()[0][0] == pytest.approx(peer.score(X, lengths), rel=1e-11)
    found = smoothed(decoder, n_states)
    np.testing.assert_allclose(found, peer.predict_proba(X, lengths), atol=1e-9)
    np.testing.assert_array_equal(decoder.best_path(), peer.predict(X, lengths))


@pytest.mark.parametrize("n_states", [3, 12])
def test_vanishing_transitions_and_wild_steps_do_not_underflow(n_states):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) * 10.0 ** rng.integers(0, 7, (3000, 1))
    decoder, table, _ = random_model(X, n_states, [3000], rng, 1024, sparsity=1e-3)
    assert table.min() < 1e-100
    assert np.isfinite(decoder.filter()[0][0])
    np.testing.assert_allclose(smoothed(decoder, n_states).sum(axis=1), 1.0)
    assert set(decoder.best_path()) <= set(range(n_states))


def test_simulated_paths_follow_the_table():
    table = np.array([[0.8, 0.2, 0.0], [0.1, 0.6, 0.3], [0.5, 0.0, 0.5], [0.0, 0.0, 1.0]])
    counts = oracle.transition_counts(simulate_path(table, 30_000, 0), 3, [30_000])
    expected = table * counts.sum(axis=1, keepdims=True)
    assert np.all(np.abs(counts - expected) <= 4 * np.sqrt(expected))
