"""What the default model reads off continuous columns before it fits them.

- A centre and a scale on which extreme rows have no say.
- The resolution to which a column was rounded.
- Which columns are constant or linear in the others.
- Which rows are copies of another row.

Every threshold is a ratio, so the result does not depend on the units.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .scaling import SMALLEST_SPREAD, Scaling, check_reach
from .table import Floats, Table, spread_sample

SAMPLE_SIZE = 10_000
EXTREME = 10.0  # robust standard deviations
NEGLIGIBLE = 1e-3  # of the spread among neighbouring values
FINEST = 1e-4  # resolution, likewise
FEWEST_COPIED_ROWS = 20
CHUNK = 1 << 16


@dataclass(frozen=True)
class Profile:
    """``resolution`` is in modelled units. ``originals`` lists the rows to fit, if not all."""

    scaling: Scaling
    resolution: Floats
    originals: NDArray[np.int64] | None


@dataclass(frozen=True)
class _Column:
    centre: float
    scale: float
    spacing: float  # the width of a tenth of the values, which follows a group's own spread
    resolution: float
    gaps: Floats  # between its distinct values
    counts: NDArray[np.intp]  # of each


def profile_columns(table: Table, drop_dependent: bool = True) -> Profile:
    """Constant columns are always dropped, unless there is no other."""
    sample = table.read(spread_sample(table.n_rows, SAMPLE_SIZE))
    varying = (table.high - table.low > SMALLEST_SPREAD).nonzero()[0].tolist()
    if len(varying) == 0:
        return _profile_of_one_point(table.low)
    columns = {j: _describe(sample[:, j], table.low[j], table.high[j]) for j in varying}
    n_distinct = len(sample)
    if all(len(column.counts) < len(sample) for column in columns.values()):
        n_distinct = len(first_occurrences(sample))
    originals = None
    if _has_copies(len(sample), n_distinct, list(columns.values())):
        originals = first_occurrences(table)
        sample = table.read(originals[spread_sample(len(originals), SAMPLE_SIZE)])
        columns = {j: _describe(sample[:, j], table.low[j], table.high[j]) for j in varying}
    scaling = _scaling(table, sample, columns, n_distinct if drop_dependent else 0)
    resolution = np.array([columns[j].resolution for j in scaling.kept]) / scaling.scale
    if n_distinct <= len(scaling.kept) + 1:
        # So few points lie on a grid whatever their origin: they are groups, not rounding.
        resolution *= NEGLIGIBLE
    return Profile(scaling, resolution, originals)


def _profile_of_one_point(point: Floats) -> Profile:
    others = np.arange(1, len(point))
    scale = abs(point[:1]) * NEGLIGIBLE
    scale[scale < SMALLEST_SPREAD] = 1.0
    scaling = Scaling(np.arange(1), point[:1], scale, others, point[1:], np.zeros((1, len(others))))
    return Profile(scaling, np.ones(1), None)


def _describe(values: Floats, low: float, high: float) -> _Column:
    values = np.sort(values)
    values = values[: values.searchsorted(np.inf)]  # NaN sorts last
    if len(values) == 0 or values[0] == values[-1]:  # the sample missed the few rows that differ
        values = np.sort(np.append(values, [low, high]))
    n = len(values)
    middle = float(values[n // 2])
    offsets = values - middle
    trimmed = max(n // 40, 1) if n >= 5 else 0
    robust = float(offsets[n - 1 - trimmed] - offsets[trimmed]) / 3.92
    # Dividing first keeps the squares clear of underflow.
    unit = robust or float(offsets[-1] - offsets[0])
    usual = offsets[np.abs(offsets) <= EXTREME * unit] / unit
    mean = float(usual.sum()) / len(usual)
    usual -= mean
    scale = unit * math.sqrt(usual @ usual / len(usual))
    spacing = min(_width(offsets, 10), scale)
    # Arithmetic leaves equal values a few last bits apart.
    gaps = values[1:] - values[:-1]
    steps = (gaps > 1e-9 * spacing).nonzero()[0]
    ends = np.concatenate(([-1], steps, [n - 1]))
    counts, gaps = ends[1:] - ends[:-1], gaps[steps]
    # Without a floor, a group that lies exactly in a plane would have an unbounded density.
    resolution = FINEST * min(10 * _width(offsets, 100), spacing)
    if len(counts) < n:
        resolution = max(_resolution(gaps, counts, spacing), resolution)
    scale = max(scale, resolution / math.sqrt(12), SMALLEST_SPREAD)
    return _Column(middle + unit * mean, scale, spacing, resolution, gaps, counts)


def _width(ordered: Floats, n_parts: int) -> float:
    """The typical width of a run that holds this fraction of the values."""
    lag = max(len(ordered) // n_parts, 1)
    widths = ordered[lag:] - ordered[:-lag]
    return _middle(widths[widths > 0])


def _on_no_grid(gaps: Floats, counts: NDArray[np.intp]) -> bool:
    """Many values are tied, although their gaps are as uneven as a continuous sample's."""
    if len(gaps) < FEWEST_COPIED_ROWS - 1 or np.mean(counts > 1) < 0.3:
        return False
    least, low, middle = np.sort(gaps)[[0, len(gaps) // 8, len(gaps) // 2]]
    return bool(1.2 * least < low < 0.45 * middle and len(np.unique(gaps)) > 0.9 * len(gaps))


def _middle(values: Floats) -> float:
    """Reorders the values."""
    values.partition((len(values) - 1) // 2)
    return float(values[(len(values) - 1) // 2])


def _resolution(gaps: Floats, counts: NDArray[np.intp], spacing: float) -> float:
    """The typical distance from a tied value to its nearest neighbour; 0 for ties by chance."""
    around = np.concatenate(([np.inf], gaps, [np.inf]))
    step = _middle(np.minimum(around[1:], around[:-1]).repeat(counts - 1))
    if step < NEGLIGIBLE * spacing and counts.max() < max(5, counts.sum() // 100):
        return 0.0
    return max(step, NEGLIGIBLE * spacing)


def _has_copies(n_rows: int, n_distinct: int, columns: list[_Column]) -> bool:
    """Whole rows repeat although a column is fine enough that chance would never repeat them."""
    if not FEWEST_COPIED_ROWS <= n_distinct < 0.95 * n_rows:
        return False
    fine = [column for column in columns if len(column.counts) > 0.9 * n_distinct]
    return any(_on_no_grid(column.gaps, column.counts) for column in fine) or (
        len(fine) >= 2 and _fine_columns_differ(columns)
    )


def _fine_columns_differ(columns: list[_Column]) -> bool:
    """A rounded column and its rescaled twin are one column, whose ties are chance."""
    shapes = {round(column.spacing / column.scale, 6) for column in columns}
    return len(shapes) > 1


def first_occurrences(source: Table | Floats) -> NDArray[np.int64]:
    """Rows are told apart by a 64-bit hash of their cells."""
    columns = source.columns if isinstance(source, Table) else source.T
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return np.sort(np.unique(hashes, return_index=True)[1])


def _scaling(table: Table, sample: Floats, columns: dict[int, _Column], n_distinct: int) -> Scaling:
    varying = np.array(list(columns))
    centre, scale, spacing, resolution = np.array(
        [(c.centre, c.scale, c.spacing, c.resolution) for c in columns.values()]
    ).T
    check_reach(table, varying, centre, scale)
    standard = (sample[:, varying] - centre) / scale
    usual = standard[(np.abs(standard) <= EXTREME).all(axis=1)]
    n_free = min(n_distinct, len(usual)) - 3
    relations = _linear_relations(usual, spacing / scale, resolution / scale, n_free)
    for rows in (slice(at, at + CHUNK) for at in range(0, table.n_rows, CHUNK)):
        if not relations:
            break
        chunk = (table.read(rows)[:, varying] - centre) / scale
        relations = {j: relation for j, relation in relations.items() if relation.holds(chunk)}
    free = np.array([j not in relations for j in range(len(varying))])
    dropped = np.delete(np.arange(table.n_columns), varying[free])
    intercepts, slopes = table.low[dropped], np.zeros((free.sum(), len(dropped)))
    for j, relation in relations.items():
        at = np.searchsorted(dropped, varying[j])
        intercepts[at] = centre[j] + scale[j] * relation.level
        slopes[:, at] = -scale[j] * relation.weights[free]
    return Scaling(varying[free], centre[free], scale[free], dropped, intercepts, slopes)


@dataclass(frozen=True)
class _Relation:
    """row @ weights = level, where the dependent column has weight 1."""

    weights: Floats
    level: float
    noise: float

    def holds(self, rows: Floats) -> bool:
        """Extreme rows get the slack that the weights' own error needs."""
        slack = self.noise * np.maximum(6.0, np.abs(rows).max(axis=1))
        return not (np.abs(rows @ self.weights - self.level) > slack).any()


def _linear_relations(
    usual: Floats, spacing: Floats, resolution: Floats, n_free: int
) -> dict[int, _Relation]:
    """Find the columns that earlier ones give to within rounding, by Gaussian elimination.

    Once ``n_free`` columns are kept, the rows are too few to tell a relation from chance.
    """
    if n_free < 1:
        return {}
    d = usual.shape[1]
    mean = usual.mean(axis=0)
    centred = usual - mean
    covariance = centred.T @ centred / len(usual)
    basis = np.zeros((min(d, n_free + 1), d))  # combinations of kept columns, orthonormal
    images = np.zeros_like(basis)  # basis @ covariance
    relations, n_kept = {}, 0
    for j in range(d):
        if n_kept > n_free:
            break
        weights = -images[:n_kept, j] @ basis[:n_kept]
        weights[j] = 1.0
        image = covariance @ weights
        residual = math.sqrt(max(weights @ image, 0.0))
        rounding = 1.5 * math.sqrt(weights**2 @ resolution**2 / 12)
        noise = max(NEGLIGIBLE * spacing[j], min(rounding, 0.1 * spacing[j]))
        if n_kept and residual <= noise and covariance[j, j] > noise**2:
            relations[j] = _Relation(weights, mean @ weights, noise)
        elif residual > 1e-7:
            basis[n_kept], images[n_kept] = weights / residual, image / residual
            n_kept += 1
    return relations
