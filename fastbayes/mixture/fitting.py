"""Runs a mixture's chains until they agree or the work is spent, and gathers the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..chains.diagnostics import rhat
from ..chains.draws import Draws
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from .chain import MixtureChain, Snapshot
from .clusters import Summariser, evenly
from .plan import Plan, sweep_work
from .predictive import Predictive
from .uncertainty import Draw, GroupedDraw

MOST_RHAT = 1.05
LEAST_AGREEMENT = 0.95

# Per chain, in multiply-adds: the first round of draws, and all of them.
FIRST_WORK = 1.5e9
MOST_WORK = 6e10
FEWEST_DRAWS = 100
MOST_FIRST_DRAWS = 1000
MOST_DOUBLINGS = 4
TYPICAL_COMPONENTS = 8
FOUR_CHAINS_WORK = 4e6  # per sweep; larger problems get two
MOST_BAND_DRAWS = 400
BAND_BYTES = 8e6


@dataclass(frozen=True)
class Diagnosis:
    rhat: float
    agreement: float

    @property
    def converged(self) -> bool:
        return bool(self.rhat < MOST_RHAT and self.agreement >= LEAST_AGREEMENT)


@dataclass(frozen=True)
class Fit:
    """``best_chain`` visited the most probable state."""

    predictive: Predictive
    band_draws: tuple[Draw, ...]
    grouped_draws: tuple[GroupedDraw, ...]
    draws: Draws
    diagnosis: Diagnosis
    n_clusters_posterior: dict[int, float]
    best_chain: MixtureChain
    last_stick_weight: float


def fit_mixture(
    plan: Plan,
    settings: RunSettings,
    random_state: RandomState,
    fuses: bool,
    make_chain: Callable[[Plan, int, int], MixtureChain] = MixtureChain,
) -> Fit:
    guess = sweep_work(plan.model.kernel(), plan.n_rows, TYPICAL_COMPONENTS, plan.collapsed)
    n_chains = settings.n_chains or (4 if guess < FOUR_CHAINS_WORK else 2)
    team_size = max(1, settings.n_threads // n_chains)
    chains = [make_chain(plan, key, team_size) for key in stream_keys(random_state, n_chains)]
    summariser, lead = Summariser(plan, chains, fuses, settings.n_threads), chains[0]

    def spread() -> float:
        return float(rhat([chain.trace["log_density"] for chain in chains]))

    def replaying() -> bool:
        """A round that a resumed run is already past was not the last one."""
        return lead.n_drawn > lead.n_asked

    first = int(np.clip(FIRST_WORK / guess, FEWEST_DRAWS, MOST_FIRST_DRAWS))
    run_chains(
        chains,
        settings,
        Budget(first, first << MOST_DOUBLINGS),
        lambda: (
            not replaying() and spread() < MOST_RHAT and summariser.agreement() >= LEAST_AGREEMENT
        ),
        spent=lambda: not replaying() and lead.n_drawn * lead.work > MOST_WORK,
    )
    return _gather(plan, chains, summariser, Diagnosis(spread(), summariser.agreement()))


def _gather(
    plan: Plan, chains: list[MixtureChain], summariser: Summariser, diagnosis: Diagnosis
) -> Fit:
    groupings = [each for chain in summariser.groupings() for each in chain]
    snapshots = [snapshot for chain in chains for snapshot in chain.snapshots]
    draws = _draws(plan, chains, diagnosis.converged)
    converted = {snapshot: _as_draw(snapshot) for snapshot in snapshots}
    if summariser.fuses:
        grouped = [(each.snapshot, each.groups) for each in groupings]
    else:
        grouped = [(each, np.arange(len(each.counts), dtype=np.int32)) for each in snapshots]
    if summariser.fewest_rows:
        counts = [summariser.count_clusters(each) for each in groupings]
    else:
        counts = draws["n_components"].ravel().tolist()
    n_band = int(np.clip(BAND_BYTES / snapshots[0].parameters.nbytes, 40, MOST_BAND_DRAWS))
    last_weights = [weight for chain in chains for weight in chain.last_weights]
    return Fit(
        summariser.summarise(groupings),
        tuple(converted[snapshot] for snapshot in evenly(snapshots, n_band)),
        tuple(GroupedDraw(converted[each], groups, each.labels) for each, groups in grouped),
        draws,
        diagnosis,
        frequencies(counts),
        max(chains, key=lambda chain: chain.sweeper.best_log_joint),
        float(np.mean(last_weights)) if last_weights else 0.0,
    )


def _as_draw(snapshot: Snapshot) -> Draw:
    return Draw(snapshot.log_weights, snapshot.parameters, snapshot.predictives[-1].copy())


def _draws(plan: Plan, chains: list[MixtureChain], converged: bool) -> Draws:
    traces, jacobian = (
        np.array([chain.trace for chain in chains]),
        np.mean(plan.rows.log_jacobians()),
    )
    variables = {
        "n_components": traces["n_components"].astype(np.int64),
        "alpha": traces["alpha"],
        "log_joint": traces["log_joint"] + plan.n_rows * jacobian,
        "log_density": traces["log_density"] + jacobian,
    }
    if chains[0].sweeper.prior.discount < 0:
        del variables["alpha"]
    return Draws.from_dict(variables, converged=converged)
