"""A fitted mixture in words."""

from typing import TYPE_CHECKING

import numpy as np

from ..chains.draws import Text
from .fitting import LEAST_AGREEMENT, MOST_RHAT

if TYPE_CHECKING:
    from .base import Mixture

MOST_CLUSTERS = 30
MOST_COLUMNS = 6
MOST_COUNTS = 6


def why_unconverged(mixture: "Mixture") -> str:
    diagnosis, n_draws = mixture._diagnosis, mixture.draws_.n_draws
    causes = []
    if not diagnosis.rhat < MOST_RHAT:
        causes.append(
            f"R-hat of the log density is {diagnosis.rhat:.3f} (under {MOST_RHAT} passes)"
        )
    if diagnosis.agreement < LEAST_AGREEMENT:
        causes.append(
            f"the chains' clusters agree only to an adjusted Rand index of "
            f"{diagnosis.agreement:.3f} ({LEAST_AGREEMENT} passes)"
        )
    more = "a larger max_time" if mixture.max_time else f"n_draws={4 * max(n_draws, 100)} or more"
    return (
        f"After {n_draws} draws per chain, {' and '.join(causes)}. The result averages over the "
        f"chains. Fit again with {more}, and see predict_proba for the rows that are in doubt."
    )


def summary(mixture: "Mixture") -> Text:
    model, draws, diagnosis = mixture._predictive.model, mixture.draws_, mixture._diagnosis
    n_rows = len(mixture.labels_)
    lines = [
        f"{type(mixture).__name__}: {mixture.n_clusters_} clusters in {n_rows:,} rows",
        f"Family: {model.describe()}",
    ]
    names = [str(name) for name in getattr(mixture, "feature_names_in_", [])]
    names = names or [f"x{j}" for j in range(mixture.n_features_in_)]
    if len(model.scaling.dropped):
        owners = model.layout.owners[model.scaling.dropped]
        dropped = _shortened([names[j] for j in owners], MOST_COLUMNS)
        lines.append(f"Constant, or linear in the other columns: {', '.join(dropped)}")
    if mixture._n_fitted_rows < n_rows:
        lines.append(f"Exact copies, counted once: {n_rows - mixture._n_fitted_rows:,} rows")
    lines += [
        "",
        *_cluster_table(mixture, names),
        "",
        f"Clusters: {_probabilities(mixture.n_clusters_posterior_)}",
        f"Components: {_probabilities(mixture.n_components_posterior_)}",
        f"{draws.n_chains} {mixture.sampler_} chains of {draws.n_draws} draws: "
        f"{'converged' if mixture.converged_ else 'NOT converged'} "
        f"(R-hat {diagnosis.rhat:.3f}, agreement {diagnosis.agreement:.3f})",
    ]
    return Text("\n".join(lines))


def _cluster_table(mixture: "Mixture", names: list[str]) -> list[str]:
    sizes = np.bincount(mixture.labels_)
    spreads, levels = mixture.covariances_, mixture._predictive.model.levels
    sds = np.sqrt(np.diagonal(spreads, axis1=1, axis2=2) if spreads.ndim == 3 else spreads)
    chances = dict(zip(levels, mixture.category_probabilities_.values(), strict=True))
    rows = [["cluster", "rows", "weight", *_shortened(names, MOST_COLUMNS)]]
    for k in range(min(mixture.n_clusters_, MOST_CLUSTERS)):
        cells = [
            f"{levels[j][chances[j][k].argmax()]} {chances[j][k].max():.0%}"
            if j in levels
            else _mean_and_sd(mixture.means_[k, j], sds[k, j])
            for j in range(min(len(names), MOST_COLUMNS))
        ]
        rows.append([str(k), f"{sizes[k]:,}", f"{mixture.weights_[k]:.3g}", *cells])
    widths = [max(len(row[j]) for row in rows if j < len(row)) for j in range(len(rows[0]))]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    hidden = mixture.n_clusters_ - MOST_CLUSTERS
    return [*lines, f"and {hidden} smaller clusters"] if hidden > 0 else lines


def _mean_and_sd(mean: float, sd: float) -> str:
    """The mean has the digits that the standard deviation warrants."""
    digits = 2 + int(np.clip(np.log10(abs(mean) / sd) + 1, 0, 12)) if mean and sd else 4
    return f"{mean:.{max(digits, 4 if abs(mean) < 1e4 else 6)}g} ± {float(f'{sd:.2g}'):g}"


def _shortened(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most} more"]


def _probabilities(posterior: dict[int, float]) -> str:
    likeliest = sorted(posterior, key=lambda count: -posterior[count])[:MOST_COUNTS]
    return ", ".join(f"P({count}) = {posterior[count]:.2f}" for count in sorted(likeliest))
