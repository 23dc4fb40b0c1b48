"""Running a hidden Markov model's chains, and judging them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..chains.diagnostics import Trace
from ..chains.draws import Draws
from ..chains.run import Budget
from ..chains.searching import run_searching
from ..chains.settings import RunSettings
from ..rows.table import Floats
from .alignment import Reference, disagreement, find_reference
from .chain import ANCHORS, MarkovChain, Problem, Snapshots

DRAWING_EFFORT = 1e11
LARGEST_DISAGREEMENT = 0.1
NEGLIGIBLE_DISAGREEMENT = 0.002
FEWEST_DRAWS = 50
DRAWS_IN_DOUBT = 4000


@dataclass(frozen=True)
class Run:
    draws: Draws
    snapshots: Snapshots
    reference: Reference
    warnings: list[str]


def sample_posterior(problem: Problem, settings: RunSettings, keys: Sequence[int]) -> Run:
    chains = [MarkovChain(problem, settings.n_warmup, key) for key in keys]
    n_steps, is_fixed = problem.data.rows.count, problem.is_fixed

    def align() -> None:
        """The chains must sample one model, and watch the same steps."""
        n_slots = max(chain.n_slots for chain in chains)
        for chain in chains:
            if chain.n_slots < n_slots:
                chain.widen(n_slots)
        anchors = np.arange(min(n_steps, ANCHORS))
        if n_steps > ANCHORS:
            anchors = np.unique(np.concatenate([chain.choose_anchors() for chain in chains]))
        for chain in chains:
            chain.begin_record(anchors)

    def apart() -> float:
        records = [chain.snapshots for chain in chains]
        if len(records) == 1:
            records = np.array_split(records[0], 2)
        return disagreement(records, is_fixed, problem.fewest_steps)

    def converged(traces: dict[str, Floats]) -> bool:
        likelihood = Trace(traces["log_likelihood"])
        n_draws = likelihood.values.shape[1]
        if n_draws < FEWEST_DRAWS:
            return False
        # A faint state comes and goes so seldom that a short run would look settled.
        is_in_doubt = len(set().union(*(chain.counts_seen for chain in chains))) > 1
        enough = min(DRAWS_IN_DOUBT, DRAWING_EFFORT / 16 / chains[0].sweep_cost)
        if is_in_doubt and not is_fixed and settings.n_draws is None and n_draws < enough:
            return False
        if likelihood.rhat() < 1.05 and likelihood.ess_bulk() > FEWEST_DRAWS:
            return apart() < LARGEST_DISAGREEMENT
        # With many columns the learned prior keeps the likelihood drifting long after every
        # state is certain, so near-perfect agreement passes on its own.
        return np.ptp(traces["n_states"]) == 0 and apart() < NEGLIGIBLE_DISAGREEMENT

    # Short data leaves the parameters uncertain and its sweeps are cheap, so it gets more draws.
    budget = Budget(min(max(2_000_000 // n_steps, 100), 300), 100_000)
    draws = run_searching(chains, settings, budget, DRAWING_EFFORT, converged, align)
    records = [chain.snapshots for chain in sorted(chains, key=lambda chain: -chain.score)]
    reference = find_reference(records, is_fixed, problem.fewest_steps)
    messages = []
    if not draws.converged:
        agree = draws.n_draws < FEWEST_DRAWS or apart() < LARGEST_DISAGREEMENT
        messages.append(_NOT_MIXED if agree else _NOT_SETTLED)
    if not is_fixed and np.mean(draws["n_occupied"] >= chains[0].n_slots) > 0.05:
        messages.append(_limit_reached(chains[0].n_slots, problem.max_states))
    return Run(draws, np.concatenate(records), reference, messages)


_NOT_MIXED = (
    "The chains have not mixed, so the intervals and n_states_posterior_ are rough. Raise n_draws "
    "or max_time, or give n_states: faint states come and go slowly."
)
_NOT_SETTLED = (
    "The chains have not settled on the same states, so the summary may depend on the seed. "
    "Raise n_draws. If that does not help, the data may suit several sets of states equally well: "
    "try another n_states or family, and remove any trend."
)


def _limit_reached(n_slots: int, max_states: int) -> str:
    remedy = (
        "Raise max_states" if n_slots == max_states else "Raise n_warmup, during which it grows"
    )
    return (
        f"The draws filled the limit of {n_slots} states, so there may be more. {remedy}, "
        "or give n_states."
    )
