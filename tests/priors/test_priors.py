import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from fastbayes.priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from fastbayes.priors.reading import read_distribution

newer = pytest.mark.skipif(not hasattr(stats, "make_distribution"), reason="needs SciPy 1.15")


def test_importing_priors_leaves_scipy_stats_out():
    code = "import sys, fastbayes.priors.reading; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Flat(1, 1), "low must be below high"),
        (lambda: Flat(np.nan), "low"),
        (lambda: Flat([0, 0], [1, 1, 1]), "entries"),
        (lambda: NormalInverseGamma(0, -1, 1, 1), "precision"),
        (lambda: NormalInverseGamma(0, 1, 0, 1), "shape"),
        (lambda: NormalInverseGamma([0, 0], np.eye(3), 1, 1), "mean has 2"),
        (lambda: NormalInverseWishart("a", 1, 3, 1), "mean"),
        (lambda: NormalInverseWishart([0, 0, 0], 1, 2, 1), "dof"),
        (lambda: NormalInverseWishart(0, 1, 2, 1).expanded(3), "dof"),
        (lambda: NormalInverseWishart([0, 0], 1, 9, 1).expanded(3), "2 dimensions"),
        (lambda: NormalInverseWishart(0, 1, 3, [[1, 2], [2, 1]]), "positive definite"),
        (lambda: NormalInverseWishart(0, 1, 3, [[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: Jeffreys(bounds=(1, 0)), "bounds"),
        (lambda: Jeffreys(bounds=(0, 1, 2)), "bounds"),
        (lambda: Jeffreys(fisher=3), "fisher"),
        (lambda: Jeffreys(fisher=abs, model=abs), "not both"),
        (lambda: read_distribution(stats.beta(-1, 1)), "invalid"),
        (lambda: read_distribution(stats.norm(0, 0)), "invalid"),
        (lambda: read_distribution(stats.beta), r"beta\(a, b\)"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_priors_are_values():
    mean = np.zeros(2)
    prior = NormalInverseWishart(mean, 1, 4, [1, 2])
    mean[0] = 5
    assert prior == NormalInverseWishart([0, 0], 1, 4, [1, 2]) == pickle.loads(pickle.dumps(prior))
    assert prior != NormalInverseWishart([0, 0], 1, 4, [1, 3])
    assert len({Flat(0, 1), Flat(0.0, 1.0)}) == 1


def listed(prior):
    reading = read_distribution(prior)
    return reading.name, {name: value.tolist() for name, value in reading.parameters.items()}


def test_frozen_distributions_are_read():
    assert listed(stats.norm) == ("norm", {"loc": 0, "scale": 1})
    assert listed(stats.beta(1, b=2, loc=3)) == ("beta", {"a": 1, "b": 2, "loc": 3, "scale": 1})
    assert listed(stats.invgamma(3, 0, 20)) == ("invgamma", {"a": 3, "loc": 0, "scale": 20})
    assert listed(stats.dirichlet([1, 2])) == ("dirichlet", {"alpha": [1, 2]})
    assert listed(stats.multivariate_normal([1, 2], 3))[1]["cov"] == [[3, 0], [0, 3]]
    assert listed(stats.invwishart(4, np.eye(2)))[1]["df"] == 4
    assert listed(stats.rv_histogram(([1, 2], [0, 1, 2]), name="norm")) == ("other", {})
    assert read_distribution(Flat()) is None


@newer
def test_newer_classes_read_like_frozen_ones():
    gamma = stats.make_distribution(stats.gamma)
    assert listed(stats.Normal(mu=1, sigma=2)) == listed(stats.norm(1, 2))
    assert listed(2 * stats.Normal() + 1) == listed(stats.norm(1, 2))
    assert listed(stats.Uniform(a=1, b=3)) == listed(stats.uniform(1, 2))
    assert listed(3 * gamma(a=2)) == listed(stats.gamma(2, scale=3))
    assert listed(-1 * gamma(a=2)) == listed(stats.truncate(stats.Normal(), lb=0)) == ("other", {})
