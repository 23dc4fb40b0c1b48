"""The first part of warm-up: a greedy search for a probable partition, on a growing subsample.

The first stage has a thousand rows or so, and keeps the better of two starts: one component, and
too many. Each later stage takes four times the rows and seats them by the components so far, with
one new component for the rows that fit none. Every stage alternates greedy splits and merges with
sweeps. The last has all the rows, so that a rare cluster is not lost.
"""

import numpy as np
from scipy import special

from ..chains._control import Control
from ..core._team import Team
from ..families import _records as records
from ..rows._source import Rows
from ._greedy import Greedy
from ._sweeper import Sweeper
from ._weights import WeightPrior
from .plan import MOST_COLLAPSED_ROWS, Plan, split_merge_attempts, sweep_work

FIRST_STAGE_ROWS = 1000
GROWTH = 4
PIECE_ROWS = 12
MOST_PIECES = 40
PARTNERS = 3  # merges tried for each component
MOST_ROUNDS = 6
STEP_WORK = 3e8


def search(plan: Plan, key: int, team: Team, control: Control) -> Sweeper:
    """Return a sweeper on all the rows, within the weight prior's limit on components."""
    first, *later = _stages(plan.rows, key)
    limit, starts = plan.weight_prior().limit, []
    for scattered in (False, True):
        # A limit would block the search, so it is applied to each stage's result instead.
        prior = WeightPrior() if limit else plan.weight_prior()
        kernel = plan.model.kernel(plan.rows)
        sweeper = Sweeper(kernel, first, prior, key ^ scattered, team, control)
        if scattered:
            _scatter(sweeper)
        _improve(sweeper, limit)
        starts.append(sweeper)
    sweeper = max(starts, key=_merit)
    while later:
        if control.hurried:
            del later[:-1]
        sweeper.reassign(later.pop(0))
        _improve(sweeper, limit)
    return sweeper


def _stages(rows: Rows, key: int) -> list[Rows]:
    sizes = [rows.count]
    while sizes[-1] > max(2 * FIRST_STAGE_ROWS, min(60 * rows.width, MOST_COLLAPSED_ROWS)):
        sizes.append(sizes[-1] // GROWTH)
    rng, subsamples = np.random.default_rng(key), []
    for size in sizes[:0:-1]:
        edges = np.arange(size + 1) * rows.count // size
        subsamples.append(rows.take(rng.integers(edges[:-1], edges[1:])))
    return [*subsamples, rows]


def _scatter(sweeper: Sweeper) -> None:
    """Cut the rows into too many compact pieces, and let the shared parameters adapt to them."""
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    for _ in range(min(sweeper.data.rows.count // PIECE_ROWS, MOST_PIECES)):
        greedy.cut(int(sweeper.components.counts().argmax()))
    sweeper.settle()
    sweeper.moves_labels = False
    sweeper.run(10)
    sweeper.moves_labels = True


def _merit(sweeper: Sweeper) -> float:
    """The log joint density, with the labels summed out by adding their entropy."""
    _, log_weights, parameters, _ = sweeper.snapshot()
    scores = records.scores(sweeper.kernel, sweeper.data.rows, parameters, predictive=False)
    shares = special.softmax(scores + log_weights[:-1, None], axis=0)
    return sweeper.log_joint() + float(special.entr(shares).sum())


def _improve(sweeper: Sweeper, limit: int) -> None:
    n_rows = sweeper.data.rows.count
    sweeper.collapsed = sweeper.kernel.collapsible and n_rows <= MOST_COLLAPSED_ROWS
    for _ in range(MOST_ROUNDS):
        if sweeper.data.control.hurried:
            break
        _relax(sweeper)
        before = np.count_nonzero(sweeper.components.counts())
        if _split(sweeper):
            _relax(sweeper)
        _merge(sweeper)
        after = np.count_nonzero(sweeper.components.counts())
        if after <= before + before // 20 or 0 < limit < after:
            break
    _reduce(sweeper, limit)


def _relax(sweeper: Sweeper) -> None:
    counts, n_rows = sweeper.components.counts(), sweeper.data.rows.count
    work = sweep_work(sweeper.kernel, n_rows, len(counts), sweeper.collapsed)
    sweeper.attempts = split_merge_attempts(counts) if sweeper.collapsed else 0.0
    sweeper.run(int(np.clip(STEP_WORK / work, 2, 25)), n_rows / sweeper.data.rows.source_count)


def _split(sweeper: Sweeper) -> bool:
    """Split each component, and its halves in turn."""
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    waiting, n_splits = np.flatnonzero(sweeper.components.counts()).tolist(), 0
    while waiting and not sweeper.data.control.hurried:
        slot = waiting.pop(0)
        if (new := greedy.split(slot)) is not None:
            waiting += [slot, new]
            n_splits += 1
    sweeper.settle()
    return n_splits > 0


def _merge(sweeper: Sweeper) -> None:
    """Try the likeliest pairs, and then the pairs that involve a merged component."""
    greedy = Greedy(sweeper.data, sweeper.prior, sweeper.next_key())
    changed = np.flatnonzero(sweeper.components.counts()).tolist()
    while changed and not sweeper.data.control.hurried:
        pairs, changed, gone = _likeliest_pairs(sweeper, greedy, changed), [], set()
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
