"""The mixture that the options ask for, and its file.

Importing the estimators means importing scikit-learn, which takes longer than a small fit. So the
commands work with the posterior alone, and read and write an estimator's file by its attributes.
"""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from ..chains.settings import RunSettings
from ..families.lookup import FAMILIES
from ..mixture.posterior import MixturePosterior
from ..mixture.specification import Dirichlet, Specification, Sticks
from ..rows.table import Table
from ..storage.classes import Stored
from ..storage.files import read
from .reading.source import default_names


def fit(options: Namespace, table: Table, categorical: list[int]) -> Stored:
    """Return the fitted estimator. It names no checkpoint, which would steer a later fit."""
    from ..mixture.fitting import Request, fit_table  # `predict` needs no sampler

    family = _family(options.family, table, categorical)
    weights = Dirichlet(options.clusters) if options.clusters else Sticks()
    specification = Specification(family, weights=weights, fuses=not options.clusters)
    limits = {"n_draws": options.draws, "max_time": options.max_time}
    progress: Any = False if options.quiet else "auto"
    settings = RunSettings(**limits, n_jobs=options.threads, progress=progress)
    posterior = fit_table(Request(specification, settings, options.seed, options.checkpoint), table)
    for warning in posterior.warnings(was_timed=options.max_time is not None):
        warnings.warn(warning, stacklevel=1)

    attributes = {"family": family, **limits, "random_state": options.seed}
    attributes |= {"posterior_": posterior, "n_features_in_": table.n_columns}
    if options.clusters:
        attributes["n_components"] = options.clusters
    if isinstance(table.names[0], str):
        attributes["feature_names_in_"] = np.array(table.names, object)
    return Stored(weights.title, attributes)


def _family(numeric: str | None, table: Table, categorical: list[int]) -> Any:
    if numeric not in (None, "auto", *FAMILIES):
        raise ValueError(f"--family must be one of {', '.join(FAMILIES)}; got {numeric!r}.")
    others = [name for j, name in enumerate(table.names) if j not in table.categories]
    family = dict.fromkeys(others, numeric) if numeric else {}
    return family | {table.names[j]: "categorical" for j in categorical} or "auto"


def saved_posterior(path: str) -> tuple[MixturePosterior, list[str]]:
    """Also return the names of the model's columns."""
    match read(path, unbuilt=True):
        case Stored(
            Sticks.title | Dirichlet.title, {"posterior_": MixturePosterior() as fit} as own
        ):
            return fit, list(own.get("feature_names_in_", default_names(len(fit.names))))
        case Stored(name):
            raise ValueError(f"{path} holds a {name:.80}, not a fitted mixture.")
    raise ValueError(f"{path} is not a saved model. A checkpoint serves only --checkpoint.")
