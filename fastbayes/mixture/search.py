"""The first part of warm-up: a greedy search for a probable partition, on a growing subsample.

The first stage starts from one component on a thousand rows or so. Each later one takes four times
the rows and seats them by the components so far, with one new component for the rows that fit
none. Every stage alternates greedy splits and merges with sweeps. While structure is still
emerging, a stage also starts afresh from too many components, and keeps the better result. On a
wide table it starts again from the gaps in single columns too. The last stage has all the rows, so
that a rare cluster is not lost.
"""

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..core._team import Team
from ..families import _records as records
from ..families.base import Model
from ..rows._source import Rows
from ._gaps import parted
from ._greedy import Greedy
from ._mixing import Terms
from ._sweeper import Sweeper
from ._weights import WeightPrior
from .pieces import compact_pieces
from .plan import MOST_COLLAPSED_ROWS, Plan, split_merge_attempts, sweep_work

FIRST_STAGE_ROWS = 1000
GROWTH = 4
SIZEABLE_ROWS = 200
PIECE_ROWS = 12
FEWEST_PIECES = 40
RESTART_WORK = 1e9
FEWEST_HIDING_COLUMNS = 8
MOST_PARTINGS = 6
MERIT_ROWS = 2048
PARTNERS = 3  # merges tried for each component
MOST_ROUNDS = 5
FEW_ROUNDS = 2  # beside collapsed sweeps, whose exact split-merge moves do the rest
STEP_WORK = 3e8


def search(plan: Plan, key: int, team: Team, control: Control) -> Sweeper:
    """Return a sweeper on all the plan's rows, within the weight prior's limit on components."""
    limit, scout = plan.weight_prior().limit, plan.model.scout()

    def start(model: Model, rows: Rows, key: int, labels: NDArray[np.int32] | None) -> Sweeper:
        # A limit would block the search, so it is applied to each stage's result instead.
        prior = WeightPrior() if limit else plan.weight_prior()
        sweeper = Sweeper(model.kernel(plan.rows), rows, prior, key, team, control)
        if labels is not None:
            _adopt(sweeper, labels)
        improve(sweeper, limit)
        return sweeper

    def part(sweeper: Sweeper) -> Sweeper:
        """A new start, unlike a split, lets the shared parameters adapt before it is judged."""
        rows = sweeper.data.rows
        for _ in range(MOST_PARTINGS):
            work = sweep_work(sweeper.kernel, rows.count, 2 * _n_components(sweeper), False)
            if work > RESTART_WORK or control.hurried:
                break
            if (labels := parted(rows, sweeper.data.array)) is None:
                break
            rival = start(scout, rows, sweeper.next_key(), labels)
            if _n_sizeable(rival) <= _n_sizeable(sweeper) or _merit(rival) <= _merit(sweeper):
                break
            sweeper = rival
        return sweeper

    if plan.start is not None:
        return start(plan.model, plan.rows, key, plan.start)
    first, *later = _stages(plan.rows, key)
    sweeper, unsettled, spare_work = start(scout, first, key, None), True, RESTART_WORK
    while True:
        rows = sweeper.data.rows
        n_pieces = min(rows.count // PIECE_ROWS, max(FEWEST_PIECES, 2 * _n_components(sweeper)))
        work = sweep_work(sweeper.kernel, rows.count, n_pieces, collapsed=False)
        if unsettled and n_pieces > 1 and work < spare_work and not control.hurried:
            key, spare_work = sweeper.next_key(), spare_work - work
            pieces = compact_pieces(scout.kernel(plan.rows), rows, n_pieces, key)
            sweeper = max(sweeper, start(scout, rows, key, pieces), key=_merit)
        if rows.width >= FEWEST_HIDING_COLUMNS:
            sweeper = part(sweeper)
        if not later:
            if scout is plan.model:
                return sweeper
            return start(plan.model, rows, sweeper.next_key(), sweeper.data.array)
        if control.hurried:
            del later[:-1]
        sweeper.reassign(later.pop(0))
        unsettled = improve(sweeper, limit) > 1 + _n_components(sweeper) // 10


def _n_components(sweeper: Sweeper) -> int:
    return int(np.count_nonzero(sweeper.components.counts()))


def _n_sizeable(sweeper: Sweeper) -> int:
    """Components of a few rows come and go at every sweep, and are no sign of progress."""
    counts = sweeper.components.counts()
    return int(np.sum(counts > min(counts[counts > 0].mean() / 10, SIZEABLE_ROWS)))


def _stages(rows: Rows, key: int) -> list[Rows]:
    sizes = [rows.count]
    while sizes[-1] > max(2 * FIRST_STAGE_ROWS, min(60 * rows.width, MOST_COLLAPSED_ROWS)):
        sizes.append(sizes[-1] // GROWTH)
    rng, subsamples = np.random.default_rng(key), []
    for size in sizes[:0:-1]:
        edges = np.arange(size + 1) * rows.count // size
        subsamples.append(rows.take(rng.integers(edges[:-1], edges[1:])))
    return [*subsamples, rows]


def _adopt(sweeper: Sweeper, labels: NDArray[np.int32]) -> None:
    """Let the shared parameters adapt to the labels before any row moves."""
    sweeper.set_labels(labels)
    sweeper.moves_labels = False
    sweeper.run(10)
    sweeper.moves_labels = True


def _merit(sweeper: Sweeper) -> float:
    """The log joint density less that of the labels given the rest, which sums them out."""
    log_weights, parameters = sweeper.snapshot()[1:3]
    rows, merit = sweeper.data.rows, sweeper.log_joint()
    terms = Terms(sweeper.kernel, parameters, log_weights[:-1], predictive=False)
    for at in range(0, rows.count, MERIT_ROWS):
        chunk = np.arange(at, min(at + MERIT_ROWS, rows.count))
        scores = records.scores(sweeper.kernel, rows.take(chunk), parameters, predictive=False)
        totals = np.empty(len(chunk))
        terms.log_density(rows, at, totals)
        own = sweeper.data.array[chunk]
        merit += np.sum(totals - scores[own, chunk - at] - log_weights[own])
    return merit


def improve(sweeper: Sweeper, limit: int) -> int:
    """Split, merge and sweep until little changes. Return the number of splits."""
    n_rows, all_splits = sweeper.data.rows.count, 0
    sweeper.collapsed = sweeper.kernel.collapsible and n_rows <= MOST_COLLAPSED_ROWS
    for effort in range(1, 1 + (FEW_ROUNDS if sweeper.collapsed else MOST_ROUNDS)):
        if sweeper.data.control.hurried:
            break
        _relax(sweeper, effort)
        before = _n_sizeable(sweeper)
        _split(sweeper)
        n_splits = _n_sizeable(sweeper) - before
        if n_splits:
            _relax(sweeper, effort)
        _merge(sweeper)
        count, all_splits = _n_sizeable(sweeper), all_splits + n_splits
        settled = abs(count - before) <= count // 50 and n_splits <= 1 + count // 20
        if settled or 0 < limit < count:
            break
    _reduce(sweeper, limit)
    return all_splits


def _relax(sweeper: Sweeper, effort: int) -> None:
    counts, rows = sweeper.components.counts(), sweeper.data.rows
    work = sweep_work(sweeper.kernel, rows.count, len(counts), sweeper.collapsed)
    sweeper.attempts = split_merge_attempts(counts) if sweeper.collapsed else 0.0
    sweeper.run(int(np.clip(STEP_WORK / work, 1 + effort, 25)), rows.count / rows.source_count)


def _split(sweeper: Sweeper) -> None:
    """Split each component, and its halves in turn."""
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    waiting = np.flatnonzero(sweeper.components.counts()).tolist()
    while waiting and not sweeper.data.control.hurried:
        slot = waiting.pop(0)
        if (new := greedy.split(slot)) is not None:
            waiting += [slot, new]
    sweeper.settle()


def _merge(sweeper: Sweeper) -> None:
    """Try the likeliest pairs, and then the pairs that involve a merged component."""
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    changed = np.flatnonzero(sweeper.components.counts()).tolist()
    while changed and not sweeper.data.control.hurried:
        pairs, changed = _likeliest_pairs(sweeper, greedy, changed), []
        gone: set[int] = set()
        for bound, kept, other in pairs:
            if bound > 0 and not {kept, other} & gone and greedy.merge(kept, other):
                changed.append(kept)
                gone |= {kept, other}
    sweeper.settle()


def _reduce(sweeper: Sweeper, limit: int) -> None:
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    while 0 < limit < len(slots := np.flatnonzero(sweeper.components.counts())):
        _, kept, other = _likeliest_pairs(sweeper, greedy, slots.tolist())[0]
        greedy.merge(kept, other, forced=True)
    sweeper.settle()


def _likeliest_pairs(
    sweeper: Sweeper, greedy: Greedy, slots: list[int]
) -> list[tuple[float, int, int]]:
    """Return (bound on the log odds of merging, larger slot, smaller slot), best first."""
    counts, pairs = sweeper.components.counts(), {}
    for slot in slots:
        others = np.flatnonzero((counts > 0) & (np.arange(len(counts)) != slot))
        bounds = greedy.merge_bounds(slot, others)
        for at in np.argsort(-bounds)[:PARTNERS]:
            larger, smaller = sorted((slot, int(others[at])), key=lambda k: (-counts[k], k))
            pairs[larger, smaller] = float(bounds[at])
    return sorted(((bound, *pair) for pair, bound in pairs.items()), reverse=True)
