"""A run that says it converged has errors of the size that it reports."""

import numpy as np
import pytest

import fastbayes as fb
from bench.workloads.hard_targets import TARGETS
from fastbayes.sampling import warm_up
from fastbayes.sampling.adaptive import AdaptiveMetropolis
from fastbayes.sampling.coverage import Coverage
from tests.sampling.targets import assert_mean


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(TARGETS) - {"cauchys_10"}))
def test_errors_match_the_reported_ones(name):
    pytest.importorskip("numba")
    n_converged, scores = TARGETS[name]().calibration(range(12))
    assert n_converged >= 9
    every = np.concatenate(list(scores.values()), axis=None)
    # The scores of one run go together, so they count as two. This is 3 of their standard errors.
    assert np.sqrt(np.mean(every**2)) < 1 + 3 / np.sqrt(2 * 2 * n_converged)
    assert np.abs(every).max() < 6


def test_the_far_tails_of_a_product_of_cauchys_are_reached():
    x = fb.sample(lambda x: -np.log1p(x**2).sum(), [0, 0], n_draws=4000, random_state=0).array
    assert_mean((np.abs(x) > np.tan(0.99 * np.pi / 2)).mean(axis=2), 0.01)


def test_coverage_counts_visits_to_a_long_tail_of_weights():
    rng = np.random.default_rng(0)
    assert Coverage(3 * rng.normal(size=(4, 1000))).n_visits == np.inf
    long_tailed = rng.exponential(size=(4, 1000))
    assert Coverage(long_tailed).n_visits == pytest.approx(40, rel=0.2)
    assert Coverage(np.repeat(long_tailed[:, :100], 10, axis=1)).n_visits < 7


def test_thin_places_are_favoured_within_limits():
    log_weights = np.repeat([0.0, 0.0, 0.0, 2.0, 50.0], 1000)[None]
    counts = np.bincount(Coverage(log_weights).emphasised(4000) // 1000)
    np.testing.assert_allclose(counts / counts[0], np.exp([0, 0, 0, 1, 2]), rtol=0.01)


def test_few_visits_to_thin_places_are_not_called_converged(monkeypatch):
    watch = AdaptiveMetropolis.watch

    def watch_one_long_visit(method, window, kept):
        watch(method, window, kept)
        if kept:
            method.kept_log_weights[-1][0, :60] += 10

    monkeypatch.setattr(AdaptiveMetropolis, "watch", watch_one_long_visit)
    with pytest.warns(fb.ConvergenceWarning, match="seldom go.*Raise n_draws"):
        draws = fb.sample(lambda x: -x @ x / 2, [0], n_draws=1000, random_state=0)
    assert not draws.converged
    assert fb.Draws(draws.array).converged


@pytest.mark.filterwarnings("error::fastbayes.ConvergenceWarning")
def test_tuning_that_ended_too_early_starts_again(monkeypatch):
    freeze, retune, calls = AdaptiveMetropolis.freeze, warm_up.Method.retune, []

    def freeze_badly_once(method, window):
        freeze(method, window)
        if not calls:
            method.counts[:], method.log_steps[2] = [0, 0, 1, 0, 0], -6.0
            method._install(tuning=False)

    monkeypatch.setattr(AdaptiveMetropolis, "freeze", freeze_badly_once)
    monkeypatch.setattr(warm_up.Method, "retune", lambda *given: (calls.append(1), retune(*given)))
    draws = fb.sample(lambda x: -x @ x / 2, [0, 0], random_state=0)
    assert calls == [1]
    assert draws.ess().min() > draws.log_density.size / 4  # no draw of the slow walk is left
    assert_mean(draws.array**2, 1)
