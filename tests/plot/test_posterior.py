import numpy as np
import pytest
from scipy import stats

import fastbayes as fb

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def curves(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


@pytest.mark.parametrize(
    ("method", "tolerance"), [("auto", 1e-9), ("quadrature", 1e-4), ("mcmc", 0.4)]
)
def test_the_curves_are_the_prior_and_the_posterior(ax, method, tolerance):
    post = fb.posterior(
        "bernoulli", [1, 1, 0], prior=stats.beta(2, 3), method=method, random_state=0
    )
    assert fb.plot.posterior(post, ax=ax) is ax
    for name, exact in [("posterior", stats.beta(4, 4)), ("prior", stats.beta(2, 3))]:
        x, y = curves(ax)[name]
        assert y == pytest.approx(exact.pdf(x), abs=tolerance)
    assert 0 <= ax.get_xlim()[0] < ax.get_xlim()[1] <= 1


def test_an_improper_prior_is_left_out_and_parameters_go_by_label(ax):
    post = fb.posterior("gaussian", [1, 2, 4, 7], prior=fb.priors.Jeffreys())
    assert "prior" not in curves(fb.plot.posterior(post, "variance", ax=ax))
    with pytest.raises(ValueError, match="'mean', 'variance'"):
        fb.plot.posterior(post, "sd", ax=ax)


def test_a_discrete_posterior_shows_probabilities(ax):
    post = fb.posterior(lambda t: -((t[0] - 3) ** 2), prior=stats.randint(0, 9))
    x, y = curves(fb.plot.posterior(post, ax=ax))["posterior"]
    assert y == pytest.approx(post.pdf(x)) and np.sum(y) > 0.99
