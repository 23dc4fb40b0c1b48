"""Running a hidden Markov model's chains, and judging them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..chains.diagnostics import ess_bulk, rhat
from ..chains.draws import Draws
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..rows.table import Floats
from ._sampler import TRACED
from .alignment import disagreement, find_reference
from .chain import ANCHORS, MarkovChain, Problem
from .posterior import ParameterDraw, Summary, summarise

DRAWING_BUDGET = 1e11
LARGEST_DISAGREEMENT = 0.1
NEGLIGIBLE_DISAGREEMENT = 0.002
FEWEST_DRAWS = 50


@dataclass(frozen=True)
class Result:
    draws: Draws
    summary: Summary
    parameter_draws: tuple[ParameterDraw, ...]
    warnings: list[str]


def sample_posterior(problem: Problem, settings: RunSettings, keys: Sequence[int]) -> Result:
    chains = [MarkovChain(problem, settings.n_warmup, key) for key in keys]
    n_steps, is_fixed = problem.data.rows.count, problem.n_states is not None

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

    def converged() -> bool:
        traces, records = _traces(chains), [chain.record.states for chain in chains]
        likelihood, middle = traces["log_likelihood"], len(records[0]) // 2
        if likelihood.shape[1] < FEWEST_DRAWS:
            return False
        mixed = rhat(likelihood) < 1.05 and ess_bulk(likelihood) > FEWEST_DRAWS
        if not mixed and np.ptp(traces["n_states"]) > 0:
            return False
        if len(records) == 1:
            records = [records[0][:middle], records[0][middle:]]
        # With many columns the learned prior keeps the likelihood drifting long after every
        # state is certain, so near-perfect agreement passes on its own.
        allowed = LARGEST_DISAGREEMENT if mixed else NEGLIGIBLE_DISAGREEMENT
        return disagreement(records, is_fixed, problem.fewest_steps) < allowed

    def spent() -> bool:
        work = 2 * chains[0].record.n_draws * chains[0].sweep_cost
        return settings.n_draws is None and work > DRAWING_BUDGET

    # Short data leaves the parameters uncertain and its sweeps are cheap, so it gets more draws.
    first = int(np.clip(2e6 / n_steps, 100, 300))
    verdict = run_chains(chains, settings, Budget(first, 100_000), converged, align, spent)
    records = [chain.record.states for chain in sorted(chains, key=lambda chain: -chain.score)]
    summary, parameter_draws = summarise(
        problem.model,
        problem.data,
        [snapshot for record in records for snapshot in record],
        find_reference(records, is_fixed, problem.fewest_steps),
        n_kept=int(np.clip(1e6 / n_steps, 8, 128)),
    )
    traces = _traces(chains)
    variables: dict[str, Any] = {name: traces[name].astype(np.int64) for name in TRACED[:2]}
    variables |= {name: traces[name] for name in TRACED[2 : 3 if is_fixed else None]}
    messages = [] if verdict else [_NOT_CONVERGED]
    if not is_fixed and np.mean(traces["n_occupied"] >= chains[0].n_slots) > 0.05:
        messages.append(_limit_reached(chains[0].n_slots, problem.max_states))
    return Result(Draws.from_dict(variables, verdict), summary, parameter_draws, messages)


def _traces(chains: Sequence[MarkovChain]) -> dict[str, Floats]:
    stacked = np.array([chain.record.trace for chain in chains])
    return dict(zip(TRACED, np.moveaxis(stacked, 2, 0), strict=True))


_NOT_CONVERGED = (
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
