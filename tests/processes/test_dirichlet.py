import numpy as np
import pytest
from scipy import stats

from fastbayes.processes import DirichletProcess

DATA = [-1.0, 0.3, 0.3, 0.3, 2.0]


def test_posterior_mass_of_a_half_line_is_beta():
    posterior = DirichletProcess(2.0).posterior(DATA)
    law = stats.beta(2 * stats.norm.cdf(0.3) + 4, 2 * stats.norm.sf(0.3) + 1)
    masses = [posterior.sample(random_state=seed).cdf(0.3) for seed in range(1000)]
    assert stats.kstest(masses, law.cdf).pvalue > 1e-4
    assert posterior.cdf(0.3) == pytest.approx(law.mean())
    np.testing.assert_allclose(posterior.cdf_interval(0.3, 0.9), law.interval(0.9))


def test_discounted_posterior_keeps_the_joint_law():
    """A measure, data from it, then a measure given the data: the last has the prior's law."""
    prior, rng = DirichletProcess(0.5, discount=0.4), np.random.default_rng(0)
    before, after = [], []
    for _ in range(1000):
        measure = prior.sample(max_atoms=200, random_state=rng)
        posterior = prior.posterior(measure.sample(6, random_state=rng))
        before.append(np.sum(measure.weights**2))
        after.append(np.sum(posterior.sample(max_atoms=200, random_state=rng).weights ** 2))
    for ties in before, after:
        assert abs(np.mean(ties) - 0.6 / 1.5) < 4 * stats.sem(ties)


def test_updating_twice_equals_updating_once_and_leaves_the_prior_alone():
    prior = DirichletProcess(1.0, discount=0.5)
    posterior = prior.posterior(DATA[:2]).posterior(DATA[2:]).posterior([])
    assert posterior.counts.tolist() == [1, 3, 1]
    np.testing.assert_allclose(posterior.predictive.weights, np.array([0.5, 2.5, 0.5]) / 6)
    assert posterior.predictive.mean() == pytest.approx((-0.5 + 0.75 + 1.0) / 6)
    assert prior.counts.size == 0


def test_a_heavy_tail_is_bounded_and_accounted_for():
    measure = DirichletProcess(1.0, discount=0.9).sample(max_atoms=500, random_state=0)
    assert len(measure.atoms) == 500
    assert measure.weights.sum() + measure.rest == pytest.approx(1.0)
    values = measure.sample(5000, random_state=0)
    assert (
        stats.binomtest(
            np.isin(values, measure.atoms, invert=True).sum(), 5000, measure.rest
        ).pvalue
        > 1e-4
    )


def test_multivariate_base():
    prior = DirichletProcess(1.0, stats.multivariate_normal([0.0, 8.0]))
    posterior = prior.posterior([[4, 0], [4, 0], [0, 4]])
    np.testing.assert_allclose(posterior.predictive.mean(), [2.0, 3.0])
    assert posterior.sample(random_state=0).sample(7, random_state=0).shape == (7, 2)


def test_discrete_base_gives_the_dirichlet_posterior():
    posterior = DirichletProcess(2.0, stats.bernoulli(0.5)).posterior([0, 0, 1])
    low, high = posterior.cdf_interval([-1, 0, 1])
    np.testing.assert_allclose(low, [0, stats.beta(3, 2).ppf(0.025), 1])
    np.testing.assert_allclose(high, [0, stats.beta(3, 2).ppf(0.975), 1])


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy's random variable classes")
def test_random_variable_classes_serve_as_a_base():
    posterior = DirichletProcess(1e4, stats.Normal(mu=5, sigma=1), 0.1).posterior([5.0])
    assert posterior.sample(random_state=0).mean() == pytest.approx(5.0, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DirichletProcess().posterior([[1.0, 2.0]]), "shape"),
        (lambda: DirichletProcess().posterior([np.nan]), "finite"),
        (lambda: DirichletProcess().posterior(["a"]), "numbers"),
        (lambda: DirichletProcess(1, stats.poisson(2), 0.5).posterior([1]), "continuous base"),
        (lambda: DirichletProcess(discount=0.5).cdf_interval(0.0), "discount=0"),
        (lambda: DirichletProcess().cdf_interval(0.0, 95), "level"),
        (lambda: DirichletProcess().sample(tolerance=0), "tolerance"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
