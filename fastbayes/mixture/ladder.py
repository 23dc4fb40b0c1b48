"""The order in which the evidence takes the rows, and the rungs at which it stops among them."""

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats

Positions = NDArray[np.intp]

FINENESS = 32  # a rung adds about one row for this many
FEWEST_FOUNDERS, N_FOUNDERS, MOST_FOUNDED = 5, 24, 64


def ladder(scores: Floats, labels: NDArray[np.int32]) -> tuple[Positions, Positions]:
    """Return the order of the rows, and the rungs as counts of them from 0 to all.

    The fitted components come in one at a time, each with a few rows, and then all grow together.
    Were all to begin at once, the chains would have to go from one blob to many groups, which they
    do late on the way up and late on the way down.
    """
    order, sizes = balanced_order(scores, labels), np.bincount(labels)
    founded = [k for k in np.argsort(-sizes, kind="stable") if sizes[k] >= FEWEST_FOUNDERS]
    founders = [order[labels[order] == k][:N_FOUNDERS] for k in founded[:MOST_FOUNDED]]
    rungs = [0]
    for rows in founders:
        first = rungs[-1]
        while (done := rungs[-1] - first) < len(rows):
            step = max(1, min(done // 3, 2 * rungs[-1] // FINENESS))
            rungs.append(first + min(len(rows), done + step))
    while rungs[-1] < len(order):
        rungs.append(min(len(order), rungs[-1] + max(1, rungs[-1] // FINENESS)))
    head = np.concatenate([order[:0], *founders])
    return np.append(head, order[~np.isin(order, head)]), np.array(rungs)


def balanced_order(scores: Floats, labels: NDArray[np.int32]) -> Positions:
    """Return an order in which every stretch of rows is like the whole table.

    ``scores`` is each row's log density under several posterior draws. Where a block's sum is the
    same under all of them, the block hardly moves the posterior and its weight hardly varies. So
    the rows are halved again and again: neighbours in a component are paired, and each pair is
    dealt out the way that keeps the halves' sums closest.
    """
    pulls = scores - scores.mean(axis=1, keepdims=True)
    typical = np.lexsort((scores.mean(axis=1), labels))
    n_rows, n_draws = pulls.shape
    pulls = np.vstack([pulls, np.zeros(n_draws)])
    # Blanks, spread evenly, make the length a power of two.
    parts = np.full((1, 1 << (n_rows - 1).bit_length()), n_rows)
    parts[0, np.arange(n_rows) * parts.size // n_rows] = typical
    while parts.shape[1] > 1:
        pairs = parts.reshape(len(parts), -1, 2)
        differences = pulls[pairs[:, :, 0]] - pulls[pairs[:, :, 1]]
        excess = np.zeros((len(parts), n_draws))
        for at in range(pairs.shape[1]):
            swapped = np.vecdot(excess, differences[:, at]) > 0
            excess += np.where(swapped[:, None], -differences[:, at], differences[:, at])
            pairs[swapped, at] = pairs[swapped, at, ::-1]
        parts = pairs.transpose(0, 2, 1).reshape(2 * len(parts), -1)
    return parts[parts < n_rows]
