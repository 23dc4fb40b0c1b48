"""A fitted mixture in words."""

from typing import TYPE_CHECKING

import numpy as np

from ..chains.draws import Text

if TYPE_CHECKING:
    from .posterior import MixturePosterior

MOST_CLUSTERS = 30
MOST_COLUMNS = 6
MOST_COUNTS = 6


def summary(fit: "MixturePosterior") -> Text:
    model, draws, diagnosis, n_rows = fit.model, fit.draws, fit.diagnosis, len(fit.labels)
    lines = [
        f"{fit.specification.weights.title}: {fit.n_clusters} clusters in {n_rows:,} rows",
        f"Family: {model.describe()}",
    ]
    names = [name if isinstance(name, str) else f"x{j}" for j, name in enumerate(fit.names)]
    if len(model.scaling.dropped):
        owners = model.layout.owners[model.scaling.dropped]
        dropped = _shortened([names[j] for j in owners], MOST_COLUMNS)
        lines.append(f"Constant, or linear in the other columns: {', '.join(dropped)}")
    if fit.n_fitted_rows < n_rows:
        lines.append(f"Exact copies, counted once: {n_rows - fit.n_fitted_rows:,} rows")
    lines += [
        "",
        *_cluster_table(fit, names),
        "",
        f"Clusters: {_probabilities(fit.n_clusters_posterior)}",
        f"Components: {_probabilities(fit.n_components_posterior)}",
        f"{draws.n_chains} {fit.sampler} chains of {draws.n_draws} draws: "
        f"{'converged' if diagnosis.converged else 'NOT converged'} "
        f"(R-hat {diagnosis.rhat:.3f}, agreement {diagnosis.agreement:.3f})",
    ]
    return Text("\n".join(lines))


def _cluster_table(fit: "MixturePosterior", names: list[str]) -> list[str]:
    sizes, moments, levels = np.bincount(fit.labels), fit.moments, fit.model.levels
    spreads, chances = moments.covariances, moments.chances
    sds = np.sqrt(np.diagonal(spreads, axis1=1, axis2=2) if spreads.ndim == 3 else spreads)
    rows = [["cluster", "rows", "weight", *_shortened(names, MOST_COLUMNS)]]
    for k in range(min(fit.n_clusters, MOST_CLUSTERS)):
        cells = [
            f"{levels[j][chances[j][k].argmax()]} {chances[j][k].max():.0%}"
            if j in levels
            else _mean_and_sd(moments.means[k, j], sds[k, j])
            for j in range(min(len(names), MOST_COLUMNS))
        ]
        rows.append([str(k), f"{sizes[k]:,}", f"{moments.weights[k]:.3g}", *cells])
    widths = [max(len(row[j]) for row in rows if j < len(row)) for j in range(len(rows[0]))]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    hidden = fit.n_clusters - MOST_CLUSTERS
    return [*lines, f"and {hidden} smaller clusters"] if hidden > 0 else lines


def _mean_and_sd(mean: float, sd: float) -> str:
    """The mean has the digits that the standard deviation warrants."""
    digits = 2 + int(np.clip(np.log10(abs(mean)) - np.log10(sd) + 1, 0, 12)) if mean and sd else 4
    return f"{mean:.{max(digits, 4 if abs(mean) < 1e4 else 6)}g} ± {float(f'{sd:.2g}'):g}"


def _shortened(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most} more"]


def _probabilities(posterior: dict[int, float]) -> str:
    likeliest = sorted(posterior, key=lambda count: -posterior[count])[:MOST_COUNTS]
    return ", ".join(f"P({count}) = {posterior[count]:.2f}" for count in sorted(likeliest))
