"""The estimators against posteriors that are known exactly."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbayes as fb
from bench.workloads.mixtures import mix
from fastbayes.chains.diagnostics import mcse_mean
from fastbayes.mixture import _consensus, chain
from tests.families.oracle import known_sd_marginal
from tests.mixture import enumeration as exact

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")

NINE = np.array([[-1.48, -1.40, -1.16, -1.08, -1.02, 0.14, 0.51, 0.53, 0.78]]).T
NINE_COUNTS = {2: 0.000438, 3: 0.063920, 4: 0.492313, 5: 0.358214, 6: 0.077619, 7: 0.007193}


def nine_points(**options):
    return fb.DirichletProcessMixture(
        fb.families.Gaussian(sd=0.1), stats.norm(0, 1), alpha=1.0, random_state=0, **options
    ).fit(NINE)


@cache
def enumerated(*extra):
    X = np.vstack([NINE, *extra])
    return exact.posterior(
        len(X), lambda i: known_sd_marginal(X[i], 0.1, 0, 1), exact.pitman_yor(1)
    )


def test_the_enumeration_gives_the_published_evidence():
    assert_allclose(enumerated()[1], -13.196914, atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"sampler": "collapsed"}, {"sampler": "blocked"}, {"truncation": 30}], ids=str
)
def test_the_nine_points(options):
    model = nine_points(n_draws=15_000, **options)
    for count, probability in NINE_COUNTS.items():
        hits = model.draws_["n_components"] == count
        assert_allclose(model.n_components_posterior_[count], hits.mean())
        assert abs(hits.mean() - probability) < 4 * mcse_mean(hits)


def test_summaries_of_the_nine_points():
    model, law = nine_points(n_draws=4000, clusters="components", n_chains=16), enumerated()[0]
    labels, probabilities = np.array(list(law)), np.array(list(law.values()))
    together = np.tensordot(probabilities, labels[:, :, None] == labels[:, None, :], 1)
    assert_allclose(model.coclustering(), together, atol=4 * 0.5 / np.sqrt(16 * 64))
    assert exact.canonical(model.map_labels_) == max(law, key=law.get)
    best = np.log(max(law.values())) + enumerated()[1]
    assert_allclose(model.draws_["log_joint"].max(), best)


@pytest.mark.slow
def test_the_predictive_is_a_ratio_of_evidences():
    scores = [nine_points().set_params(random_state=s).fit(NINE).score([[0.6]]) for s in range(20)]
    expected = np.exp(enumerated((0.6,))[1] - enumerated()[1])
    assert abs(np.exp(scores).mean() - expected) < 4 * stats.sem(np.exp(scores))


def expected_variation(labels, partitions):
    def entropy(*columns):
        return stats.entropy(np.unique(np.column_stack(columns), axis=0, return_counts=True)[1])

    return np.mean([2 * entropy(labels, z) - entropy(labels) - entropy(z) for z in partitions])


@pytest.mark.parametrize("noise", [0.25, 0.6])
@pytest.mark.parametrize("seed", range(5))
def test_the_consensus_is_the_best_of_all_partitions(seed, noise):
    rng = np.random.default_rng(seed)
    partitions = np.where(
        rng.random((9, 6)) < noise, rng.integers(4, size=(9, 6)), [0, 0, 0, 1, 1, 2]
    )
    found = _consensus.Consensus(partitions, np.ones(6)).labels
    least = min(expected_variation(np.array(z), partitions) for z in exact.partitions(6))
    assert_allclose(expected_variation(found, partitions), least)


def test_screened_and_dense_sweeps_agree_on_overlapping_clusters(monkeypatch):
    X = np.random.default_rng(0).normal(size=(6000, 2))
    X[:2000, 0] += 3
    X[2000:3000, 1] += 4
    screens, draw = [], chain.MixtureChain.draw

    def watched(self, *arguments):
        screens.append(self.sweeper.screen)
        draw(self, *arguments)

    monkeypatch.setattr(chain.MixtureChain, "draw", watched)
    fits = [
        fb.FiniteMixture(3, screen=screen, n_draws=1500, n_chains=2, random_state=1).fit(X)
        for screen in (True, False)
    ]
    assert screens[0].n_sweeps > 1500 and screens[0].share < 0.8 and screens[-1] is None
    for name in ("log_joint", "log_density"):
        traces = [model.draws_[name] for model in fits]
        centre = np.mean(traces)
        for values in (traces, [(trace - centre) ** 2 for trace in traces]):
            error = np.hypot(*map(mcse_mean, values))
            assert abs(values[0].mean() - values[1].mean()) < 4 * error


@pytest.mark.parametrize("d", [1, 5, 12])
def test_no_bound_of_the_screen_is_exceeded(d):
    """Every visited row checks its own bound, and a breach raises."""
    data = mix(30_000, d, 4, seed=d)
    model = fb.DirichletProcessMixture(screen=True, n_draws=300, random_state=0).fit(data.X)
    assert np.isfinite(model.draws_.array).all()


@pytest.mark.slow
def test_density_bands_cover_at_their_level():
    """Simulation-based calibration: the truth is drawn from the prior."""
    rng, prior, covered = np.random.default_rng(0), (0.0, 0.1, 5.0, 3.0), []
    for seed in range(300):
        variances = stats.invgamma.rvs(prior[2] / 2, scale=prior[3] / 2, size=2, random_state=rng)
        means, weights = rng.normal(0, np.sqrt(variances / prior[1])), rng.dirichlet([5, 5])
        labels = rng.choice(2, 60, p=weights)
        X = rng.normal(means[labels], np.sqrt(variances[labels]))[:, None]
        model = fb.FiniteMixture(
            2, prior=fb.priors.NormalInverseWishart(*prior), weight_concentration=5.0
        )
        _, low, high = model.set_params(n_draws=400, random_state=seed).fit(X).density(X[0], 0.8)
        covered.append(low[0] < weights @ stats.norm.pdf(X[0], means, np.sqrt(variances)) < high[0])
    assert abs(np.mean(covered) - 0.8) < 3.5 * np.sqrt(0.8 * 0.2 / 300)
