"""A fitted mixture as JSON."""

import math
from typing import Any

import numpy as np

from .columns import Data


def fit_report(model: Any, data: Data) -> dict[str, Any]:
    sizes = np.bincount(model.labels_, minlength=model.n_clusters_)
    return {
        "n_rows": data.table.n_rows,
        "columns": data.names,
        "n_clusters": int(model.n_clusters_),
        "n_clusters_posterior": model.n_clusters_posterior_,
        "converged": bool(model.converged_),
        "rhat": _finite(model.posterior_.diagnosis.rhat),
        "agreement": _finite(model.posterior_.diagnosis.agreement),
        "n_chains": model.draws_.n_chains,
        "n_draws": model.draws_.n_draws,
        "seed": model.random_state,
        "clusters": [
            {"label": k, "n_rows": size, "weight": model.weights_[k], **_columns(model, data, k)}
            for k, size in enumerate(sizes.tolist())
        ],
    }


def _columns(model: Any, data: Data, k: int) -> dict[str, dict[str, Any]]:
    spread = model.covariances_[k]
    sds = np.sqrt(np.diagonal(spread) if spread.ndim == 2 else spread)
    described: dict[str, dict[str, Any]] = {"mean": {}, "sd": {}, "categories": {}}
    for j, (name, key) in enumerate(zip(data.names, data.table.names, strict=True)):
        if key in model.categories_:
            levels, chances = model.categories_[key], model.category_probabilities_[key][k]
            described["categories"][name] = dict(zip(map(str, levels), chances, strict=True))
        else:
            described["mean"][name] = _finite(model.means_[k, j])
            described["sd"][name] = _finite(sds[j])
    return described


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
