import numpy as np
import pytest
from scipy import special, stats

from fastbayes.core._probes import variates
from fastbayes.core.seeding import stream_keys

COUNT, LEVEL = 100_000, 1e-4


@pytest.mark.parametrize(
    ("name", "parameters", "cdf"),
    [
        ("uniform", (), stats.uniform.cdf),
        ("first", (), stats.uniform.cdf),
        ("normal", (), stats.norm.cdf),
        ("exponential", (), stats.expon.cdf),
        *(("gamma", (a,), stats.gamma(a).cdf) for a in (0.3, 1.0, 7.5, 1e9)),
        *(("log_gamma", (a,), stats.loggamma(a).cdf) for a in (1e-4, 0.5, 30.0)),
        ("log_beta", (0.05, 3.0), lambda x: special.betainc(0.05, 3.0, np.exp(x))),
        ("log_beta", (40.0, 2.0), lambda x: special.betainc(40.0, 2.0, np.exp(x))),
    ],
)
def test_continuous_variates(name, parameters, cdf):
    assert stats.kstest(variates(name, COUNT, 1, *parameters), cdf).pvalue > LEVEL


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("below", (7,), stats.randint(0, 7)),
        ("below", (3 << 30,), stats.randint(0, 3 << 30)),
        ("poisson", (2.5,), stats.poisson(2.5)),
        ("poisson", (1e5,), stats.poisson(1e5)),
        ("binomial", (12, 0.8), stats.binom(12, 0.8)),
        ("binomial", (5000, 0.3), stats.binom(5000, 0.3)),
    ],
)
def test_discrete_variates(name, parameters, law):
    drawn = variates(name, COUNT, 2, *parameters)
    spread = law.cdf(drawn) - np.random.default_rng(0).random(COUNT) * law.pmf(drawn)
    assert stats.kstest(spread, stats.uniform.cdf).pvalue > LEVEL


def test_a_large_bound_favours_no_residue():
    residues = variates("below", COUNT, 3, 3 << 30).astype(np.int64) % 3
    assert stats.chisquare(np.bincount(residues)).pvalue > LEVEL


@pytest.mark.parametrize("name", ["uniform", "first"])
def test_neighbouring_draws_and_keys_are_independent(name):
    first, second = (variates(name, COUNT, key) for key in (0, 1))
    for a, b in ((first, second), (first[1:], first[:-1]), (first[1:], second[:-1])):
        assert stats.chisquare(np.histogram2d(a, b, 16)[0].ravel()).pvalue > LEVEL


def test_keys():
    assert stream_keys(5, 4)[:2] == stream_keys(np.int64(5), 2) != stream_keys(6, 2)
    for source in (np.random.default_rng(0), np.random.RandomState(0), None):
        assert stream_keys(source, 1) != stream_keys(source, 1)
    with pytest.raises(ValueError, match="random_state"):
        stream_keys(-1, 1)
