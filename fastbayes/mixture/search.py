"""The first part of warm-up: a greedy search for a probable partition, on a growing subsample.

It starts from one component on a thousand rows or so. Each stage takes four times the rows, seats
them by the components so far, with one new component for the rows that fit none, and then
alternates greedy splits and merges with sweeps. The last stage has every row, so that a rare
cluster is not lost.
"""

import numpy as np

from ..rows._source import Rows
from ._greedy import Greedy
from ._sweeper import Sweeper
from .plan import MOST_COLLAPSED_ROWS, split_merge_attempts, sweep_work

FIRST_STAGE_ROWS = 1000
GROWTH = 4
PARTNERS = 3  # merges tried for each component
MOST_ROUNDS = 6
STEP_WORK = 3e8


def stages(rows: Rows, key: int) -> list[Rows]:
    sizes = [rows.count]
    while sizes[-1] > 2 * max(FIRST_STAGE_ROWS, 30 * rows.width):
        sizes.append(sizes[-1] // GROWTH)
    rng, subsamples = np.random.default_rng(key), []
    for size in sizes[:0:-1]:
        edges = np.arange(size + 1) * rows.count // size
        subsamples.append(rows.take(rng.integers(edges[:-1], edges[1:])))
    return [*subsamples, rows]


def search(sweeper: Sweeper, later_stages: list[Rows], limit: int) -> None:
    """Leave at most ``limit`` components, unless that is 0."""
    _improve(sweeper, limit)
    while later_stages:
        if sweeper.data.control.hurried:
            del later_stages[:-1]
        sweeper.reassign(later_stages.pop(0))
        _improve(sweeper, limit)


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
