"""The classes of fastbayes that a file may name. Loading builds no other.

A key is the name in files, and never changes. Its value says where the class lives today.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

PLACES = {
    "BayesianLinearRegression": "regression.linear.BayesianLinearRegression",
    "DirichletProcessMixture": "mixture.estimators.DirichletProcessMixture",
    "FiniteMixture": "mixture.estimators.FiniteMixture",
    "HiddenMarkovModel": "sequences.model.HiddenMarkovModel",
    "LatentFeatureModel": "latent.model.LatentFeatureModel",
    "MixtureRegressor": "regression.mixture.MixtureRegressor",
    "ModelAveragingRegressor": "regression.averaging.ModelAveragingRegressor",
    "NaiveBayes": "classification.naive_bayes.NaiveBayes",
    # The scikit-learn drop-in
    "BayesianGaussianMixture": "dropin.sklearn.BayesianGaussianMixture",
    "DropInDiagonal": "dropin.sklearn._Diagonal",
    # Results
    "Draws": "chains.draws.Draws",
    "Estimate": "inference.estimate.Estimate",
    "Fingerprint": "inference.fingerprint.Fingerprint",
    # Priors
    "Flat": "priors.reference.Flat",
    "Jeffreys": "priors.reference.Jeffreys",
    "NormalInverseGamma": "priors.conjugate.NormalInverseGamma",
    "NormalInverseWishart": "priors.conjugate.NormalInverseWishart",
    # Families
    "Bernoulli": "families.binomial.Bernoulli",
    "Binomial": "families.binomial.Binomial",
    "Categorical": "families.categorical.Categorical",
    "Exponential": "families.rates.Exponential",
    "Gaussian": "families.gaussian.Gaussian",
    "Multinomial": "families.multinomial.Multinomial",
    "Poisson": "families.rates.Poisson",
    "StudentT": "families.gaussian.StudentT",
    # Families bound to a table
    "AxesModel": "families.continuous.AxesModel",
    "BinomialModel": "families.binomial.BinomialModel",
    "CategoricalModel": "families.categorical.CategoricalModel",
    "ExponentialModel": "families.rates.ExponentialModel",
    "IndependentModel": "families.continuous.IndependentModel",
    "KnownSdModel": "families.known_sd.KnownSdModel",
    "MixedModel": "families.mixed.MixedModel",
    "MixedPart": "families.mixed.Part",
    "MultinomialModel": "families.multinomial.MultinomialModel",
    "PoissonModel": "families.rates.PoissonModel",
    "WishartModel": "families.continuous.WishartModel",
    # Rows
    "Scaling": "rows.scaling.Scaling",
    "Table": "rows.table.Table",
    # Mixtures
    "ClusterMoments": "families.moments.ClusterMoments",
    "DirichletWeights": "mixture.specification.Dirichlet",
    "MixtureCuts": "mixture.predictive.Cuts",
    "MixtureDiagnosis": "mixture.diagnosis.Diagnosis",
    "MixtureMeasures": "mixture.measures.Measures",
    "MixturePosterior": "mixture.posterior.MixturePosterior",
    "MixturePredictive": "mixture.predictive.Predictive",
    "MixtureSnapshot": "mixture.measures.Snapshot",
    "MixtureSpecification": "mixture.specification.Specification",
    "StickWeights": "mixture.specification.Sticks",
    # Naive Bayes
    "ClassDensities": "classification.tallies.Densities",
    "ClassTally": "classification.tallies.Tally",
    "ColumnGroup": "families.automatic.Group",
    # Sequences and latent features
    "FeatureComponents": "latent.summary.Components",
    "MarkovDraws": "sequences.posterior.ParameterDraws",
    "MarkovForecast": "sequences.forecast.Forecast",
    "MarkovSummary": "sequences.summary.Summary",
    # Regression
    "DrawnSubsets": "regression.averaging._Drawn",
    "LinearDesign": "regression.conjugate.Design",
    "LinearNoise": "regression.conjugate.Noise",
    "LinearPosterior": "regression.conjugate.LinearPosterior",
    "Scatter": "inference.scatter.Scatter",
}

_NAMES = {f"fastbayes.{place}": name for name, place in PLACES.items()}


@dataclass(frozen=True)
class Stored:
    """An object as a file holds it, to be read or written without importing its class. An
    estimator's parameters that are not among the attributes have their defaults."""

    name: str
    attributes: dict[str, Any]


def name_of(kind: type) -> str | None:
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


@cache
def class_named(name: str) -> type:
    module, _, attribute = PLACES[name].rpartition(".")
    return getattr(import_module(f"fastbayes.{module}"), attribute)
