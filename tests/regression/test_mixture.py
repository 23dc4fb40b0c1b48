import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

import fastbayes as fb
from bench.workloads.tables import noisy_curve
from fastbayes.families import _records as records
from fastbayes.families._wishart import WishartKernel
from fastbayes.regression._conditional import summarise
from fastbayes.rows._source import Rows

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")


def quick(**options):
    return fb.MixtureRegressor(n_chains=2, n_warmup=20, n_draws=20, random_state=0, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    check_estimator(fb.MixtureRegressor())


@pytest.mark.parametrize("tail", [0.49, 0.05, 1e-5])
def test_the_conditional_of_a_known_mixture(tail):
    rng = np.random.default_rng(0)
    kernel, x = WishartKernel(np.zeros(2), np.eye(2), 0.1, 3.0), rng.normal(0, 3, 50)
    parameters = records.draw_parameters(kernel, np.zeros((11, kernel.stats_size)), key=1)
    (centres, covariances), shares = records.moments(kernel, parameters), rng.dirichlet([1] * 11)
    (x0, y0), (xx, xy, _, yy) = centres.T[..., None], covariances.reshape(11, 4).T[..., None]
    heights = np.log(shares)[:, None] + stats.norm(x0, xx**0.5).logpdf(x)
    weights = np.vstack([special.softmax(draw, axis=0) / 2 for draw in np.split(heights, [4])])
    terms = stats.norm(y0 + xy / xx * (x - x0), np.sqrt(yy - xy**2 / xx))
    probes, out = [Rows([x, np.full(50, y)]) for y in (-1.0, 0.0, 1.0)], np.empty((4, 50))
    summarise(kernel, probes, parameters, np.log(shares), np.array([4, 7]), tail, 0, out)
    mean, sd, low, high = out
    assert_allclose(mean, (weights * terms.mean()).sum(axis=0), atol=1e-8)
    assert_allclose(sd**2 + mean**2, (weights * terms.moment(2)).sum(axis=0), rtol=1e-8)
    assert_allclose((weights * [terms.cdf(low), terms.sf(high)]).sum(axis=1), tail, rtol=2e-4)


def test_a_curve_with_changing_spread(tmp_path):
    (X, y, _), (new, targets, curve) = noisy_curve(1000, seed=2), noisy_curve(3000, seed=3)
    model = fb.MixtureRegressor(random_state=0).fit(X, y)
    peer = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [10, 20, 40, 60]}).fit(X, y)
    assert model.converged_
    assert np.std(model.predict(new) - curve) < np.std(peer.predict(new) - curve)
    low, high = model.predict_interval(new, 0.9)
    covered, quiet = (low < targets) & (targets < high), new[:, 0] < 2
    assert 0.87 < covered.mean() < 0.93
    assert 0.84 < covered[quiet].mean() < 0.96
    assert (high - low)[quiet].mean() < 0.4 * (high - low)[~quiet].mean()
    fb.save(model, tmp_path / "model")
    assert_allclose(fb.load(tmp_path / "model").predict(new[:5]), model.predict(new[:5]))


def test_categories_and_holes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=600), "kind": rng.choice(["up", "down"], 600)})
    y = np.where(frame.kind == "up", 2, -2) * frame.x + rng.normal(0, 0.1, 600)
    model = quick().fit(frame.mask(rng.random(frame.shape) < 0.1), y)
    new = pd.DataFrame({"x": [1.0, 1.0, 1.0, np.nan], "kind": ["up", "down", None, "up"]})
    mean, sd = model.predict(new, return_std=True)
    assert_allclose(mean[:2], [2, -2], atol=0.1)
    assert (sd[:2] < 0.4).all()
    assert_allclose(sd[2:], 2, rtol=0.15)


def test_units_do_not_matter():
    X, y, _ = noisy_curve(300)
    plain, moved = quick().fit(X, y), quick().fit(X * 1e-8, y * 1e5 + 1e9)
    ends = (np.array(moved.predict_interval(X * 1e-8)) - 1e9) / 1e5
    assert np.abs(ends - plain.predict_interval(X)).mean() < 0.05


def test_exact_relations_and_far_rows():
    X = np.random.default_rng(0).normal(size=(100, 2))
    assert_allclose(quick().fit(X, X @ [2, -1]).predict(X), X @ [2, -1], atol=0.01)
    assert_allclose(quick().fit(X, np.full(100, 7.0)).predict(X), 7, atol=0.01)
    low, high = quick().fit(X, X[:, 0] ** 2).predict_interval([[1e3, 0], [1e12, -1e12]])
    assert np.isfinite([low, high]).all() and (low <= high).all()


def test_bad_arguments_are_named():
    X, y, _ = noisy_curve(30)
    with pytest.raises(ValueError, match="family"):
        quick(family="poisson").fit(X, y)
    with pytest.raises(ValueError, match="y"):
        quick().fit(X, np.where(y > 1, np.nan, y))
    with pytest.raises(ValueError, match="level"):
        quick().fit(X, y).predict_interval(X, 90)
