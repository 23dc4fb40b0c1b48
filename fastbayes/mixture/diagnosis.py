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
        causes = []
        if not self.rhat < MOST_RHAT:
            causes.append(f"R-hat of the log density is {self.rhat:.3f} (under {MOST_RHAT} passes)")
        if self.agreement < LEAST_AGREEMENT:
            causes.append(
                f"the chains' clusters agree only to an adjusted Rand index of "
                f"{self.agreement:.3f} ({LEAST_AGREEMENT} passes)"
            )
        more = "a larger max_time" if was_timed else f"n_draws={4 * max(n_draws, 100)} or more"
        return (
            f"After {n_draws} draws per chain, {' and '.join(causes)}. The result averages over "
            f"the chains. Fit again with {more}, and see predict_proba for the rows that are in "
            "doubt."
        )
