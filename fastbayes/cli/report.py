"""The commands' reports, ready for JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..mixture.posterior import MixturePosterior


def sizes_report(sizes: NDArray[np.int64], names: list[str]) -> dict[str, Any]:
    clusters = [{"label": k, "n_rows": size} for k, size in enumerate(sizes.tolist())]
    return {"n_rows": int(sizes.sum()), "columns": names, "clusters": clusters}


def fit_report(fit: MixturePosterior, names: list[str], seed: int) -> dict[str, Any]:
    report = sizes_report(np.bincount(fit.labels, minlength=fit.n_clusters), names)
    for k, cluster in enumerate(report["clusters"]):
        cluster |= {"weight": fit.moments.weights[k], **_columns(fit, names, k)}
    return report | {
        "n_clusters": fit.n_clusters,
        "n_clusters_posterior": fit.n_clusters_posterior,
        "converged": bool(fit.diagnosis.converged),
        "rhat": _finite(fit.diagnosis.rhat),
        "agreement": _finite(fit.diagnosis.agreement),
        "n_chains": fit.draws.n_chains,
        "n_draws": fit.draws.n_draws,
        "seed": seed,
    }


def _columns(fit: MixturePosterior, names: list[str], k: int) -> dict[str, dict[str, Any]]:
    spread, levels = fit.moments.covariances[k], fit.model.levels
    sds = np.sqrt(np.diagonal(spread) if spread.ndim == 2 else spread)
    described: dict[str, dict[str, Any]] = {"mean": {}, "sd": {}, "categories": {}}
    for j, name in enumerate(names):
        if j in levels:
            chances = fit.moments.chances[j][k]
            described["categories"][name] = dict(zip(map(str, levels[j]), chances, strict=True))
        else:
            described["mean"][name] = _finite(fit.moments.means[k, j])
            described["sd"][name] = _finite(sds[j])
    return described


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
