"""Bayes factors and posterior model probabilities, computed in logs."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ..chains.draws import Text
from .arguments import finite_vector
from .estimate import Estimate
from .row_mixtures import RowMixtures
from .tables import aligned
from .weights import Floats, normalized


@dataclass(frozen=True)
class BayesFactor:
    """How much better one model predicted the data than another.

    Attributes
    ----------
    log : float
        The natural logarithm, which stays finite where ``value`` overflows.
    error : float
        The standard error of ``log``, and so the relative error of ``value``.

    Examples
    --------
    >>> BayesFactor(2.0, 0.01)
    BayesFactor(7.389; log 2.0000 +- 0.01)
    """

    log: float
    error: float = 0.0

    @property
    def value(self) -> float:
        """The Bayes factor itself."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        error = f" +- {self.error:.2g}" if self.error else ""
        return f"BayesFactor({self.value:.4g}; log {self.log:.4f}{error})"


def bayes_factor(a: Any, b: Any) -> BayesFactor:
    """Return the evidence for model ``a`` over that for model ``b``.

    Parameters
    ----------
    a, b : fitted model, pipeline or Estimate
        Anything that has ``log_evidence()``, a pipeline that ends in one, or its result.

    Raises
    ------
    ValueError
        If the models were fitted to different data, or do not share the same improper factors.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.bayes_factor(fb.Estimate(-10.0), fb.Estimate(-12.0))
    BayesFactor(7.389; log 2.0000)
    """
    return Comparison({"a": a, "b": b}).bayes_factor("a", "b")


def compare(models: Mapping[Any, Any], prior: Any = None) -> "Comparison":
    """Return the posterior probability of each model.

    Parameters
    ----------
    models : dict
        By name: anything that has ``log_evidence()``, a pipeline that ends in one, or an Estimate.
    prior : dict or sequence, optional
        The models' prior probabilities, or any multiple of them. The default is equal.

    Raises
    ------
    ValueError
        If the models were fitted to different data, or do not share the same improper factors.

    Examples
    --------
    >>> import fastbayes as fb
    >>> result = fb.compare({"line": fb.Estimate(-10.0), "curve": fb.Estimate(-12.0)})
    >>> result.best, round(result.probabilities["line"], 3)
    ('line', 0.881)
    """
    return Comparison(models, prior)


class Comparison:
    """The result of `compare`. Its predictions are averaged over the models.

    Attributes
    ----------
    probabilities, errors : dict
        Each model's posterior probability, and the standard error of that.
    log_probabilities : dict
    evidences : dict of Estimate
    best
        The name of the most probable model.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.compare({"line": fb.Estimate(-10.0, 0.1), "curve": fb.Estimate(-12.0)})
           probability  error  log evidence  error  log Bayes factor
    line        0.8808   0.01      -10.0000    0.1            0.0000
    curve       0.1192   0.01      -12.0000      0           -2.0000
    """

    def __init__(self, models: Mapping[Any, Any], prior: Any = None) -> None:
        if not isinstance(models, Mapping) or not models:
            raise TypeError(f"models must be a dict of fitted models by name; got {models!r}.")
        self.models = dict(models)
        log_prior = _log_prior(prior, list(models))
        self.evidences = {name: _evidence(name, model) for name, model in models.items()}
        for first, second in combinations(self.evidences.items(), 2):
            _check_comparable(*first, *second)
        values, errors = np.array([(e.value, e.error) for e in self.evidences.values()]).T
        if values.max() == np.inf:
            raise ValueError(f"Model {list(models)[values.argmax()]!r} has an infinite evidence.")
        log_weights = log_prior + values
        if not np.isfinite(log_weights.max()):
            raise ValueError("Every model gives the data probability 0, or has no prior weight.")
        weights, log_total = normalized(log_weights)
        # d p_i / d log Z_j = p_i (1[i = j] - p_j), and the estimates are independent.
        slopes = weights[:, None] * (np.eye(len(weights)) - weights)
        self.probabilities = self._by_name(weights)
        self.log_probabilities = self._by_name(log_weights - log_total)
        self.errors = self._by_name(
            np.hypot.reduce(slopes * np.minimum(errors, 1e300), axis=1).clip(0, 1)
        )
        self.best = list(models)[weights.argmax()]

    def bayes_factor(self, a: Hashable, b: Hashable) -> BayesFactor:
        """Return the Bayes factor of the model named ``a`` over the one named ``b``."""
        for name in (a, b):
            if name not in self.evidences:
                raise KeyError(f"There is no model {name!r}; the names are {list(self.models)}.")
        if a == b:
            return BayesFactor(0.0)
        first, second = self.evidences[a], self.evidences[b]
        return BayesFactor(first.value - second.value, math.hypot(first.error, second.error))

    def predict(self, X: Any) -> Any:
        """Return the regressors' posterior mean, or the classifiers' most probable class."""
        best = _last_step(self.models[self.best])
        if hasattr(best, "classes_"):
            return best.classes_[self.predict_proba(X).argmax(axis=1)]
        self._refuse_clusters()
        return sum(weight * model.predict(X) for weight, model in self._offering("predict"))

    def predict_proba(self, X: Any) -> Floats:
        """Return the classifiers' averaged class probabilities."""
        self._refuse_clusters()
        models = self._offering("predict_proba")
        return np.asarray(sum(weight * model.predict_proba(X) for weight, model in models))

    def score_samples(self, X: Any) -> Floats:
        """Return the log of the models' averaged predictive density."""
        models = self._offering("score_samples")
        logs = [math.log(weight) + model.score_samples(X) for weight, model in models]
        return np.logaddexp.reduce(logs, axis=0)

    def predict_interval(self, X: Any, level: float = 0.95, sd: Any = None) -> tuple[Floats, ...]:
        """Return ``(low, high)``: the interval of the regressors' averaged predictive."""
        weights, streams = [], []
        for weight, model in self._offering("predictive_blocks"):
            rows = X
            while hasattr(model, "steps"):
                rows, model = (model[:-1].transform(rows) if len(model) > 1 else rows), model[-1]
            weights.append(weight)
            streams.append(model.predictive_blocks(rows, sd))
        ends = [
            RowMixtures.pooled(weights, parts).interval(level)
            for parts in zip(*streams, strict=True)
        ]
        return tuple(np.concatenate(ends, axis=1))

    def summary(self) -> Text:
        """Return a table, most probable model first, with Bayes factors against that one."""
        rows = [["", "probability", "error", "log evidence", "error", "log Bayes factor"]]
        for name in sorted(self.models, key=lambda name: -self.log_probabilities[name]):
            evidence = self.evidences[name]
            cells = [str(name), f"{self.probabilities[name]:.4g}", f"{self.errors[name]:.2g}"]
            cells += [f"{evidence.value:.4f}", f"{evidence.error:.2g}"]
            rows.append([*cells, f"{self.bayes_factor(name, self.best).log:.4f}"])
        remarks = dict.fromkeys(e.remark for e in self.evidences.values() if e.remark)
        return Text("\n".join([aligned(rows), *remarks]))

    def __repr__(self) -> str:
        return str(self.summary())

    def _by_name(self, values: Floats) -> dict[Any, float]:
        return dict(zip(self.models, values.tolist(), strict=True))

    def _offering(self, method: str) -> Iterator[tuple[float, Any]]:
        for name, model in self.models.items():
            if not hasattr(_last_step(model), method):
                raise TypeError(f"Model {name!r} has no {method}(), so that cannot be averaged.")
            if self.probabilities[name] > 0:
                yield self.probabilities[name], model

    def _refuse_clusters(self) -> None:
        for name, model in self.models.items():
            if hasattr(_last_step(model), "labels_"):
                raise TypeError(
                    f"Model {name!r} predicts cluster labels, which differ from model to model. "
                    "Average the densities with score_samples(), or use models[best]."
                )


def _last_step(model: Any) -> Any:
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return model


def _evidence(name: Any, model: Any) -> Estimate:
    if isinstance(model, Estimate):
        return model
    if not hasattr(_last_step(model), "log_evidence"):
        raise TypeError(
            f"Model {name!r} must have log_evidence(), or be a pipeline that ends in such a model "
            f"or an fb.Estimate; got {type(model).__name__}."
        )
    result = _last_step(model).log_evidence()
    if isinstance(result, Estimate):
        return result
    return Estimate(getattr(result, "value", result), getattr(result, "error", 0.0), "given")


def _check_comparable(a: Any, first: Estimate, b: Any, second: Estimate) -> None:
    if first.data and second.data and not first.data.matches(second.data):
        raise ValueError(
            f"Models {a!r} and {b!r} were fitted to different data, so their evidences cannot be "
            "compared. Fit both to the same observations, in the same units."
        )
    if first.improper != second.improper:
        raise ValueError(
            f"The Bayes factor of {a!r} and {b!r} depends on the arbitrary constant of an improper "
            f"prior: {a!r} has {', '.join(first.improper) or 'none'}, and {b!r} has "
            f"{', '.join(second.improper) or 'none'}. Give a proper prior to every parameter that "
            "the models do not share."
        )


def _log_prior(prior: Any, names: list[Any]) -> Floats:
    if prior is None:
        return np.zeros(len(names))
    if isinstance(prior, Mapping):
        if set(prior) != set(names):
            raise ValueError(f"prior must have the models' names, {names}; got {list(prior)}.")
        prior = [prior[name] for name in names]
    weights = finite_vector("prior", prior)
    if len(weights) != len(names) or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"prior must hold {len(names)} probabilities, none negative and not all 0; got {prior}."
        )
    with np.errstate(divide="ignore"):
        return np.log(weights)
