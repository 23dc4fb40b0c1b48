"""A mixture's evidence, as a product of ratios along a ladder of ever more rows.

    Z(all rows) = product over the rungs of Z(rows up to this rung) / Z(rows up to the one below)

A short pilot finds the rungs where the chains mix slowly, and how many sweeps the wanted error
needs. The result comes from a fresh passage, so that its error was not chosen for being small.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from ..chains.settings import RunSettings, check_positive
from ..core.seeding import RandomState, stream_keys
from ..families import _records as records
from ..families.base import Model
from ..inference.estimate import Estimate
from ..inference.fingerprint import fingerprint_of_table
from ..rows._source import Rows
from ..rows.table import Floats, Table
from ._truncated import TruncatedSticks
from .ladder import Positions, ladder
from .measures import evenly
from .plan import Plan, sweep_work
from .posterior import MixturePosterior
from .walks import Course, Passage, travel

MOST_ROWS = 10_000
MOST_EFFORT = 1000
WANTED_ERROR = 0.02
N_WALKS = 12
N_PILOT_WALKS = 6
FEWEST_SWEEPS = 3  # at a rung
PILOT_SWEEPS = 60  # at the last rung, at most
PILOT_SHARE = 0.15
N_BALANCED_DRAWS = 64
LEAST_HARDNESS = 0.3  # of the mean, since a pilot can miss a slow rung

# In multiply-adds, over all walks.
USUAL_WORK = 1.5e11
MOST_WORK = 5e12
STICK_WORK = 5000  # in each sweep of a truncated prior
LOG_GAMMA_WORK = 400  # counts need one for each cell, and several for each statistic


def log_evidence(
    fit: MixturePosterior, effort: float, settings: RunSettings, random_state: RandomState
) -> Estimate:
    """Return log p(data), with everything integrated out, and its error."""
    check_positive("effort", effort, optional=False)
    if effort > MOST_EFFORT:
        raise ValueError(f"effort is limited to {MOST_EFFORT:,}; got {effort!r}.")
    if len(fit.labels) > MOST_ROWS:
        raise ValueError(
            f"A mixture's evidence is limited to {MOST_ROWS:,} rows, and this one has "
            f"{len(fit.labels):,}. Fit a sample of them, or compare score() on held-out rows."
        )
    table, model = fit.training, fit.model
    if table is None:
        raise ValueError("Large training data is not saved with a model; fit it again.")
    fitted = np.arange(table.n_rows)
    if fit.n_fitted_rows < table.n_rows:
        fitted = np.asarray(fit.specification.plan(table)[0].originals)
    rows = model.rows(table).take(fitted)
    passage = _passage(fit, rows, fitted, effort, settings, random_state)
    kept = np.setdiff1d(np.arange(table.n_columns), _dropped_columns(model, table))
    return Estimate(
        passage.value + np.broadcast_to(rows.log_jacobians(), rows.count).sum(),
        passage.error,
        "bridges over the rows",
        data=fingerprint_of_table(table.select(kept.tolist()), fitted),
        remark=_remark(fit, table, fitted),
    )


def _passage(
    fit: MixturePosterior,
    rows: Rows,
    fitted: Positions,
    effort: float,
    settings: RunSettings,
    random_state: RandomState,
) -> Passage:
    model, weight_prior = fit.model, fit.specification.weights
    labels = np.unique(fit.map_labels[fitted], return_inverse=True)[1].astype(np.int32)
    kernel = model.kernel(rows)
    n_sticks = weight_prior().limit if isinstance(weight_prior(), TruncatedSticks) else 0
    collapsed = kernel.collapsible and not n_sticks
    n_components = math.ceil(fit.draws["n_components"].mean())
    order, counts = ladder(_scores(fit, rows), labels)
    works = np.array([sweep_work(kernel, n, min(n + 1, n_components), collapsed) for n in counts])
    works += STICK_WORK * n_sticks
    if len(model.continuous) == 0:
        n_cells = min(kernel.n_columns, kernel.score_cost / 2)
        works += LOG_GAMMA_WORK * (counts * n_cells + 4 * n_components * kernel.stats_size)
    if (least := (N_WALKS + N_PILOT_WALKS) * FEWEST_SWEEPS * works.sum()) > MOST_WORK * effort:
        raise ValueError(
            f"The evidence of {rows.count:,} rows, {kernel.n_columns:,} columns and {n_components} "
            f"components is past the limit on work. Allow it with effort="
            f"{math.ceil(least / MOST_WORK)}, or fit fewer rows or columns."
        )
    plan = Plan(model, rows.take(order), weight_prior, collapsed, False, None)
    keys = stream_keys(random_state, N_PILOT_WALKS + N_WALKS)

    def sweeps(shares: Floats, work: float) -> Positions:
        return np.maximum(shares * work / (shares @ works), FEWEST_SWEEPS).astype(np.intp)

    # For errors that fall as 1 / sweeps, these shares give the least sum for the work.
    even, budget = works**-0.5, USUAL_WORK * effort
    work = min(PILOT_SHARE * budget / N_PILOT_WALKS, PILOT_SWEEPS * (even @ works) / even[-1])
    course = Course(plan, labels[order], counts, sweeps(even, work))
    pilot = travel(course, settings, keys[:N_PILOT_WALKS])
    hardness = np.sqrt(pilot.variances() * course.n_sweeps)
    needed = max(1, effort * (pilot.error / WANTED_ERROR) ** 2 * N_PILOT_WALKS / N_WALKS)
    shares = even * (hardness + LEAST_HARDNESS * hardness.mean() + 1e-9)
    n_sweeps = sweeps(shares, min(budget / N_WALKS, needed * work))
    return travel(replace(course, n_sweeps=n_sweeps), settings, keys[N_PILOT_WALKS:])


def _scores(fit: MixturePosterior, rows: Rows) -> Floats:
    """Return each row's log density under some posterior draws."""
    kernel, columns = fit.model.kernel(), []
    for draw in evenly(fit.measures, N_BALANCED_DRAWS):
        seen = records.scores(kernel, rows, draw.parameters, predictive=False)
        unseen = records.scores(kernel, rows, draw.unseen[None], predictive=True)
        columns.append(special.logsumexp(np.vstack([seen, unseen]) + draw.log_weights[:, None], 0))
    return np.column_stack(columns)


def _dropped_columns(model: Model, table: Table) -> list[int]:
    """The scaling counts each level of a categorical column as a column."""
    sizes = [len(model.levels.get(j, [None])) for j in range(table.n_columns)]
    owners = np.repeat(np.arange(table.n_columns), sizes)
    return np.setdiff1d(owners, owners[model.scaling.kept]).tolist()


def _remark(fit: MixturePosterior, table: Table, fitted: Positions) -> str:
    remarks = []
    if fit.specification.prior is None:
        remarks.append("the default prior is conditional on the data's centre and scale")
    if dropped := _dropped_columns(fit.model, table):
        names = ", ".join(repr(table.names[j]) for j in dropped[:5])
        remarks.append(f"without {len(dropped)} constant or dependent columns ({names})")
    if len(fitted) < table.n_rows:
        remarks.append(f"of the {len(fitted):,} distinct rows")
    return "; ".join(remarks)
