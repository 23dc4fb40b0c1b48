"""From a partition of the anchor rows to clusters, and each component's shares in them."""

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Floats
from .fusion import Grouping

FEWEST_ROWS = 5  # in a cluster, or a tenth of all rows if that is fewer
MINOR = 0.25  # of the typical row's cluster; a smaller cluster must persist in most draws
CLUMP_ROWS = 10  # so few gather by chance in a long tail, and must persist in nearly all draws
CLUMP_PERSISTENCE = 0.85
LEAST_SHARE = 0.2


def real_clusters(
    labels: NDArray[np.intp], partitions: NDArray[np.int32], weights: Floats, fewest_rows: int
) -> NDArray[np.bool_]:
    """Whether each part is large enough, and recurs often enough among the draws' partitions."""
    sizes = np.bincount(labels, weights)
    real = sizes >= min(fewest_rows, sizes.max())
    minor = sizes < MINOR * (sizes @ sizes) / sizes.sum()
    if fewest_rows and (real & minor).any():
        matches = np.zeros(len(sizes))
        for groups in partitions:
            shared = crosstab(labels, groups, weights)
            unions = sizes[:, None] + shared.sum(axis=0) - shared
            matches += (2 * shared > unions).any(axis=1)
        needed = 0.5 + (CLUMP_PERSISTENCE - 0.5) * np.minimum(1.0, CLUMP_ROWS / sizes)
        real &= ~minor | (matches > needed * len(partitions))
    return real


def component_shares(
    grouping: Grouping, labels: NDArray[np.intp], real: NDArray[np.bool_], weights: Floats
) -> Floats:
    """Share each component out among the clusters of the anchors that it wins. The last line, for
    the empty components, is zero."""
    groups = grouping.groups
    won = np.zeros((len(groups) + 1, len(real)))
    table = crosstab(grouping.components, labels, weights)
    won[: len(table)] = table
    # A component that is nowhere the likeliest follows its group.
    idle = np.flatnonzero(~won[:-1].any(axis=1))
    if len(idle):
        won[idle] = (groups[idle, None] == groups) @ won[:-1]
    won *= won >= LEAST_SHARE * won.max(axis=1, keepdims=True)
    won *= real
    return won / np.maximum(won.sum(axis=1, keepdims=True), 1e-300)


def crosstab(a: NDArray[np.integer], b: NDArray[np.integer], weights: Floats) -> Floats:
    height, width = int(a.max()) + 1, int(b.max()) + 1
    cells = np.bincount(a * width + b, weights, height * width)
    return np.asarray(cells, np.float64).reshape(height, width)


def adjusted_rand(a: NDArray[np.integer], b: NDArray[np.integer], weights: Floats) -> float:
    table = crosstab(a, b, weights)
    both, first, second, total = (
        np.sum(sizes * (sizes - 1)) for sizes in (table, table.sum(1), table.sum(0), table.sum())
    )
    if np.isclose(2 * both, first + second, rtol=1e-9, atol=0):
        return 1.0
    chance = first * second / total
    return float((both - chance) / ((first + second) / 2 - chance))
