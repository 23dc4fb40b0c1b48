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
        "rhat": _finite(model._diagnosis.rhat),
        "agreement": _finite(model._diagnosis.agreement),
        "n_chains": model.draws_.n_chains,
        "n_draws": model.draws_.n_draws,
        "seed": model.random_state,
        "clusters": [
            {"label": k, "n_rows": int(size), "weight": float(model.weights_[k])}
            for k, size in enumerate(sizes)
        ],
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
