"""From a table to its posterior: runs a mixture's chains until they agree or the work is spent."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..chains.diagnostics import LEAST_ESS, ess_bulk, rhat
from ..chains.draws import Draws
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from ..rows._source import Rows
from ..rows.table import Table
from .chain import MixtureChain
from .checkpoint import Checkpoint
from .diagnosis import LEAST_AGREEMENT, MOST_RHAT, Diagnosis
from .measures import Measures, evenly
from .numbering import best_components, by_size, likeliest_components
from .plan import Plan
from .posterior import MixturePosterior, is_small
from .predictive import Labels, Predictive
from .review import Review
from .specification import Specification

# Per chain, in multiply-adds: the first round of draws; the draws that are spent on precision
# beyond convergence; and all of them.
FIRST_WORK = 2.5e8
PRECISION_WORK = 1.5e9
MOST_WORK = 6e10
FEWEST_DRAWS = 100
USUAL_DRAWS = 1000
MOST_DRAWS = 16_000
MOST_EFFORT = 4.0
TYPICAL_COMPONENTS = 8
FOUR_CHAINS_WORK = 2e6  # per sweep; larger problems get two
MOST_BAND_DRAWS = 400
BAND_BYTES = 8e6


@dataclass(frozen=True)
class Request:
    """``earlier`` is a fit to start from."""

    specification: Specification
    settings: RunSettings
    random_state: RandomState = None
    checkpoint: Any = None
    earlier: MixturePosterior | None = None

    def __post_init__(self) -> None:
        stream_keys(copy.deepcopy(self.random_state), 0)

    def plan(self, table: Table) -> tuple[Plan, Rows]:
        plan, rows = self.specification.plan(table, self.settings.n_warmup)
        if self.earlier is None:
            return plan, rows
        model = self.earlier.model
        start = likeliest_components(model, self.earlier.measures[-1], model.rows(table))
        return replace(plan, start=start if plan.originals is None else start[plan.originals]), rows


def fit_table(request: Request, table: Table) -> MixturePosterior:
    plan, rows = request.plan(table)
    make_chain = MixtureChain if request.checkpoint is None else Checkpoint(request, table).chain
    run = Run(request, plan, make_chain)
    return run.posterior(
        table.names,
        copy.deepcopy(table) if is_small(table) else table,
        lambda predictive: predictive.classify(rows, request.settings.n_threads),
        best_components(run.best_chain.sweeper.best_labels, plan, rows),
    )


class Run:
    """The chains of one fit, run to their end."""

    _latest: Review | None

    def __init__(
        self, request: Request, plan: Plan, make_chain: Callable[[Plan, int, int], MixtureChain]
    ) -> None:
        settings, self.specification, self.plan = request.settings, request.specification, plan
        guess = plan.work(plan.model.kernel(), TYPICAL_COMPONENTS)
        n_chains = settings.n_chains or (4 if guess < FOUR_CHAINS_WORK else 2)
        team_size = max(1, settings.n_threads // n_chains)
        keys = stream_keys(request.random_state, n_chains)
        self.chains = [make_chain(plan, key, team_size) for key in keys]
        first, self.usual = (
            int(np.clip(work / guess, FEWEST_DRAWS, USUAL_DRAWS))
            for work in (FIRST_WORK, PRECISION_WORK)
        )
        self.n_threads, self._latest = settings.n_threads, None
        most = MOST_DRAWS * self.usual // USUAL_DRAWS
        run_chains(self.chains, settings, Budget(first, most), self._is_done, spent=self._is_spent)

    @property
    def best_chain(self) -> MixtureChain:
        """The one that visited the most probable state."""
        return max(self.chains, key=lambda chain: chain.sweeper.best_log_joint)

    def _review(self) -> Review:
        """A run far longer than usual has a diffuse posterior. Its summaries then take more draws,
        or their own noise would keep the chains from agreeing."""
        n_drawn, latest = self.chains[0].n_drawn, self._latest
        if latest is None or latest.n_drawn != n_drawn:
            effort = min(max(n_drawn / self.usual / 2, 1.0), MOST_EFFORT)
            fuses = self.specification.fuses
            self._latest = latest = Review(
                self.plan, self.chains, fuses, effort, self.n_threads, latest
            )
        return latest

    def _is_done(self) -> bool:
        lead = self.chains[0]
        if lead.is_replaying:
            return False
        traces = np.array([chain.trace for chain in self.chains])
        names = ("log_density", "n_components") if 1.5 * lead.n_drawn < self.usual else ()
        return (
            not any(np.ptp(traces[name]) and ess_bulk(traces[name]) < LEAST_ESS for name in names)
            and rhat(traces["log_density"]) < MOST_RHAT
            and self._review().agreement >= LEAST_AGREEMENT
        )

    def _is_spent(self) -> bool:
        lead = self.chains[0]
        return not lead.is_replaying and lead.n_drawn * lead.work > MOST_WORK

    def posterior(
        self,
        names: tuple[Any, ...],
        training: Table | None,
        classify: Callable[[Predictive], Labels],
        map_labels: Labels,
    ) -> MixturePosterior:
        """``classify`` labels all the rows."""
        review, traces = self._review(), np.array([chain.trace for chain in self.chains])
        last_weights = [weight for chain in self.chains for weight in chain.last_weights]
        diagnosis = Diagnosis(
            float(rhat(traces["log_density"])),
            review.agreement,
            float(np.mean(last_weights)) if last_weights else 0.0,
        )
        groupings, summary = review.groupings, review.summary()
        order, labels = by_size(summary.predictive, classify)
        counts: Any = traces["n_components"].astype(np.int64)
        if review.fewest_rows:
            counts = [review.count_clusters(each) for each in groupings]
        return MixturePosterior(
            self.specification,
            self.plan.sampler,
            tuple(names),
            training,
            self.plan.n_rows,
            summary.predictive.with_clusters(order),
            self._measures({each.snapshot: each.groups for each in groupings}),
            summary.thorough().with_clusters(order).moments(),
            labels,
            map_labels,
            frequencies(counts),
            self._draws(traces, diagnosis.converged),
            diagnosis,
        )

    def _measures(self, groups: dict[Any, Any]) -> Measures:
        snapshots = [snapshot for chain in self.chains for snapshot in chain.snapshots]
        count = int(np.clip(BAND_BYTES / snapshots[0].parameters.nbytes, 40, MOST_BAND_DRAWS))
        if self._review().fuses:
            others = [each for each in snapshots if each not in groups]
            return Measures.of([*evenly(others, max(count - len(groups), 0)), *groups], groups)
        kept = evenly(snapshots, count)
        return Measures.of(kept, {s: np.arange(len(s.counts), dtype=np.int32) for s in kept})

    def _draws(self, traces: Any, converged: bool) -> Draws:
        jacobian = np.mean(self.plan.rows.log_jacobians())
        variables = {
            "n_components": traces["n_components"].astype(np.int64),
            "alpha": traces["alpha"],
            "log_joint": traces["log_joint"] + self.plan.n_rows * jacobian,
            "log_density": traces["log_density"] + jacobian,
        }
        if self.chains[0].sweeper.prior.discount < 0:
            del variables["alpha"]
        return Draws.from_dict(variables, converged=converged)
