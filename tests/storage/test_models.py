"""Every estimator and Draws come back whole, and so does a file of each earlier format."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastbayes as fb
from fastbayes.families.base import Model
from fastbayes.families.lookup import FAMILIES
from fastbayes.storage.classes import name_of
from fastbayes.storage.files import read, write
from tests.storage.equality import assert_same
from tests.storage.models import answers, fitted, public_estimators, rows

ESTIMATORS = public_estimators()
SAMPLE = Path(__file__).with_name("format-1.fb")

X = rows()
COUNTS = np.random.default_rng(0).poisson(np.abs(X))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    b=np.where(np.arange(60) % 7, X[:, 1], np.nan), kind=["x", "é", None] * 20, big=X[:, 0] > 3
)
NIW = fb.priors.NormalInverseWishart(np.zeros(3), 0.1, 5, np.eye(3))
CASES = {
    **{kind: ({"family": fb.families.Gaussian(kind)}, X) for kind in ("diag", "tied", "spherical")},
    "student_t": ({"family": "student_t"}, X),
    "known sd": ({"family": fb.families.Gaussian(sd=1.0), "prior": stats.norm(0, 9)}, X[:, :1]),
    "wishart": ({"family": "gaussian", "prior": NIW}, X),
    "bernoulli": ({"family": "bernoulli", "prior": stats.beta(2, 2)}, X > 3),
    "binomial": ({"family": fb.families.Binomial(30)}, COUNTS),
    "categorical": ({"family": "categorical"}, COUNTS),
    "poisson": ({"family": "poisson", "prior": stats.gamma(2, scale=3)}, COUNTS),
    "exponential": ({"family": "exponential"}, np.abs(X)),
    "sparse": ({"family": "multinomial"}, sparse.csr_array(COUNTS)),
    "frame": ({"family": {("a", "c"): "student_t"}}, FRAME),
}


@pytest.fixture
def through(tmp_path):
    def round_trip(model):
        fb.save(model, tmp_path / "model.fb")
        return fb.load(tmp_path / "model.fb")

    return round_trip


def test_the_search_finds_the_estimators():
    assert {fb.FiniteMixture, fb.HiddenMarkovModel, fb.NaiveBayes} < set(ESTIMATORS)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator(through, estimator):
    assert_same(estimator(), through(estimator()))
    model = fitted(estimator(), X)
    back = through(model)
    assert_same(model, back)
    assert_same(answers(model, X), answers(back, X))
    assert_same(answers(model, X), answers(through(model), X))
    assert_same(answers(model, X), answers(fitted(clone(back), X), X))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "estimator", [fb.DirichletProcessMixture, fb.HiddenMarkovModel, fb.NaiveBayes]
)
def test_every_family(through, estimator, case):
    settings, data = CASES[case]
    if estimator is fb.NaiveBayes and case in ("student_t", "tied", "wishart", "frame"):
        settings = {}  # it takes only independent columns with conjugate priors
    model = fitted(estimator(**settings), data)
    back = through(model)
    assert_same(model, back)
    assert_same(model.predict_proba(data), back.predict_proba(data))


def test_every_family_and_model_is_listed():
    def descendants(kind):
        return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]

    own = [kind for kind in descendants(Model) if kind.__module__.startswith("fastbayes.")]
    concrete = [kind for kind in own if not inspect.isabstract(kind)]
    assert [kind for kind in [*concrete, *FAMILIES.values()] if name_of(kind) is None] == []


def test_constructor_arguments(through, tmp_path):
    model = fb.FiniteMixture(checkpoint=tmp_path / "run", random_state=np.random.default_rng(3))
    assert_same(model, through(model))


def test_a_loaded_model_learns_on(through):
    model = fb.BayesianLinearRegression().fit(X[:30, 1:], X[:30, 0])
    back = through(model).partial_fit(X[30:, 1:], X[30:, 0])
    assert_same(model.partial_fit(X[30:, 1:], X[30:, 0]), back)


def test_large_training_data_is_left_out(through, monkeypatch):
    monkeypatch.setattr("fastbayes.mixture.posterior.MOST_COPIED_CELLS", 10)
    model = fitted(fb.DirichletProcessMixture(), X)
    assert through(model).posterior_.training is None and model.posterior_.training is not None


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
def test_draws(through):
    sampled = fb.sample(lambda x: -x @ x, [0.0, 1.0], names=["a", "b"], n_draws=50, random_state=0)
    for draws in (sampled, fb.Draws.from_dict({"k": np.ones((2, 5, 3), np.int8)})):
        back = through(draws)
        assert_same(draws, back)
        assert_same(draws[draws.names[0]], back[draws.names[0]])


def test_refusals(tmp_path):
    path = tmp_path / "model.fb"
    fb.save(fb.FiniteMixture(), path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"FiniteMixture\.prior\['p'\]\.fisher cannot be saved"):
        fb.save(fb.FiniteMixture(prior={"p": fb.priors.Jeffreys(fisher=lambda p: 1)}), path)
    for wrong in (make_pipeline(fb.FiniteMixture()), str(path)):
        with pytest.raises(TypeError, match="model is a"):
            fb.save(wrong, path)
    assert path.read_bytes() == before
    write({"kind": "checkpoint"}, path)
    with pytest.raises(ValueError, match="not a saved model"):
        fb.load(path)


def write_sample():
    """Make the sample file. Once a format is released, its sample is never made again.

    python -c "from tests.storage.test_models import write_sample; write_sample()"
    """
    models = [(fitted(estimator(), X), X) for estimator in ESTIMATORS]
    for settings, data in CASES.values():
        if data is not FRAME:
            models.append((fitted(fb.NaiveBayes(**settings), data) if data is COUNTS else
                           fitted(fb.FiniteMixture(2, **settings), data), data))  # fmt: skip
    cells = FRAME.to_numpy(object)
    models.append((fitted(fb.DirichletProcessMixture(), cells), cells))
    write([(model, data[:4], answers(model, data[:4])) for model, data in models], SAMPLE)


def test_format_1_still_opens():
    sample = read(SAMPLE)
    assert len(sample) > 20
    for model, data, expected in sample:
        for name, answer in expected.items():
            found = getattr(model, name)(data)
            if sparse.issparse(answer):
                found, answer = found.toarray(), answer.toarray()
            if np.asarray(answer).dtype.kind == "f":
                np.testing.assert_allclose(found, answer, rtol=1e-7, atol=1e-10)
            else:
                assert np.shape(found) == np.shape(answer)
                assert name == "impute" or np.array_equal(found, answer)
