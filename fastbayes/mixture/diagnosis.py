"""What it means for a mixture's chains to have converged."""

from dataclasses import dataclass

MOST_RHAT = 1.05
LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class Diagnosis:
    """``rhat`` is that of the log density, and ``agreement`` is the lowest adjusted Rand index
    between two chains' own summaries. Only a truncated prior has a last stick."""

    rhat: float
    agreement: float
    last_stick_weight: float

    @property
    def converged(self) -> bool:
        return bool(self.rhat < MOST_RHAT and self.agreement >= LEAST_AGREEMENT)

    def explain(self, n_draws: int, was_timed: bool) -> str:
        """Say why the chains have not converged, and what to do."""
        more = "a larger max_time" if was_timed else f"n_draws={4 * max(n_draws, 100)} or more"
        agreement = (
            f"the chains' clusters agree only to an adjusted Rand index of {self.agreement:.3f} "
            f"({LEAST_AGREEMENT} passes)"
        )
        if self.rhat < MOST_RHAT:
            return (
                f"After {n_draws} draws per chain the density has converged, but {agreement}. The "
                "data may fit several partitions about equally well: see n_clusters_posterior_ "
                f"and coclustering(), or fit again with {more}."
            )
        also = f", and {agreement}" if self.agreement < LEAST_AGREEMENT else ""
        return (
            f"After {n_draws} draws per chain, R-hat of the log density is {self.rhat:.3f} (under "
            f"{MOST_RHAT} passes){also}. The result averages over the chains. Fit again with "
            f"{more}, and see predict_proba for the rows that are in doubt."
        )
