"""Running the latent feature model's chains, and judging them."""

from collections.abc import Sequence

from ..chains.diagnostics import rhat
from ..chains.draws import Draws
from ..chains.run import Budget
from ..chains.searching import run_searching
from ..chains.settings import RunSettings
from ..rows.table import Floats
from .chain import FeatureChain, Problem
from .summary import Components, disputed, stacked, summarise

DRAWING_EFFORT = 6e10
MANY_DISPUTED = 6


def sample_posterior(
    problem: Problem, settings: RunSettings, keys: Sequence[int]
) -> tuple[Draws, Components]:
    chains = [FeatureChain(problem, settings.n_warmup, key) for key in keys]
    disputes: list[int] = []

    def converged(traces: dict[str, Floats]) -> bool:
        disputes.append(disputed([stacked(chain.record.states) for chain in chains]))
        return disputes[-1] == 0 and rhat(traces["log_noise"]) < 1.05

    def is_hopeless() -> bool:
        """Sweeps mend a feature or two, but never turn one whole code into another."""
        return len(disputes) > 1 and disputes[-1] >= max(MANY_DISPUTED, 0.75 * disputes[-2])

    draws = run_searching(
        chains, settings, Budget(100, 6400), DRAWING_EFFORT, converged, is_hopeless=is_hopeless
    )
    best_first = sorted(chains, key=lambda chain: -chain.score)
    return draws, summarise([chain.record.states for chain in best_first])
