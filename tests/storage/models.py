"""Every public estimator, found by looking, and what a user would ask of a fitted one."""

import importlib
import pkgutil
import warnings

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

import fastbayes as fb
import fastbayes.dropin

METHODS = ("predict", "predict_proba", "predict_interval", "score_samples", "transform", "impute")
SHORT = {"n_draws": 4, "n_warmup": 10, "n_chains": 2, "random_state": 0, "n_jobs": 1}


def public_estimators():
    found = [getattr(fb, name) for name in fb.__all__ if name[0].isupper()]
    for module in pkgutil.iter_modules(fastbayes.dropin.__path__, "fastbayes.dropin."):
        members = vars(importlib.import_module(module.name))
        found += [each for name, each in members.items() if name[0].isupper()
                  and getattr(each, "__module__", "").startswith(module.name)]  # fmt: skip
    return [each for each in found if isinstance(each, type) and issubclass(each, BaseEstimator)]


def rows(n=60):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 3)) + 6 * (np.arange(n)[:, None] >= n // 2)


def fitted(model, X):
    model.set_params(**{key: SHORT[key] for key in SHORT if key in model.get_params()})
    n = X.shape[0]
    y = np.array(["low", "high"])[2 * np.arange(n) // n] if is_classifier(model) else None
    y = np.arange(n) + np.sin(np.arange(n)) if is_regressor(model) else y
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X, y)


def answers(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
