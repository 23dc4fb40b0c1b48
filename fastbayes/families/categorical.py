"""The categorical family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.labels import Labels, as_labels, as_number, positions, recode
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._categorical import CategoricalKernel
from ._kernel import Kernel
from ._records import statistics
from .base import HEADER, Family, Model, refuse_per_row
from .counts import PADDING, CountModel
from .explicit import dirichlet_prior

USUAL_STRENGTH = 2.0
MOST_CATEGORIES = 100_000
SAMPLE_SIZE = 1000


@dataclass(frozen=True, eq=False)
class Categorical(Family):
    """Each column takes one of its categories, with probabilities ``p``.

    Categories are text or numbers, and a number is only a name.

    Parameters
    ----------
    categories : sequence, optional
        Every column's categories, in order. By default they are those that a column declares or
        holds, sorted.

    Notes
    -----
    An explicit prior is ``stats.dirichlet``, for every column. If it has more entries than a column
    of the numbers 0, 1, 2, ... has values, the categories are those numbers.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Categorical(["low", "high"])
    Categorical(categories=['low', 'high'])
    """

    categories: Any = None

    def __post_init__(self) -> None:
        given = self.categories
        if given is not None and (np.ndim(given) != 1 or not 0 < len(set(given)) == len(given)):
            raise ValueError(f"categories must be a list of distinct values; got {given!r}.")

    def prepare(self, table: Table, prior: Any) -> tuple[Model, None]:
        table = table.dense()
        weights = None if prior is None else dirichlet_prior(prior)
        levels = tuple(self._levels(table, j, weights) for j in range(table.n_columns))
        if weights is not None:
            return CategoricalModel.of(levels, np.tile(weights, len(levels))), None
        model = CategoricalModel.uniform(levels)
        return model.centred(statistics(model.kernel(), model.rows(table))[0]), None

    def _levels(self, table: Table, j: int, weights: Floats | None) -> Labels:
        name, found = table.names[j], levels_of(table, j)
        levels = found if self.categories is None else as_labels(list(self.categories))
        if self.categories is None and weights is not None and len(found) < len(weights):
            counting = np.arange(len(weights))
            levels = counting if (positions(found, counting) < len(weights)).all() else found
        for label in found[positions(found, levels) == len(levels)] if levels is not found else ():
            raise ValueError(f"Column {name!r} holds {label!r}, which is not among categories.")
        if weights is not None and len(weights) != len(levels):
            raise ValueError(
                f"The prior has {len(weights)} entries, but column {name!r} has {len(levels)} "
                "categories. List them all in fb.families.Categorical(categories)."
            )
        return levels


def levels_of(table: Table, j: int) -> Labels:
    """Return the categories that a column declares, or else its distinct numbers."""
    column = table.columns[j]
    if j in table.categories:
        found = table.categories[j]
    else:
        found = _distinct_numbers(column, table.low[j], table.high[j], bool(table.whole[j]))
    if len(found) > MOST_CATEGORIES:
        raise ValueError(
            f"Column {table.names[j]!r} has {len(found):,} categories; the limit is "
            f"{MOST_CATEGORIES:,}. Drop it, or group its rare values."
        )
    return found


def _distinct_numbers(column: NDArray[Any], low: float, high: float, whole: bool) -> Labels:
    """They are integers if they can be. A sample may show that they fill their whole range."""
    whole = whole and -(2.0**53) < low <= high < 2.0**53
    if whole and high - low < SAMPLE_SIZE:
        sample = column[:: len(column) // SAMPLE_SIZE + 1]
        counts = np.bincount((sample[sample == sample] - low).astype(np.intp))
        if np.count_nonzero(counts) == high - low + 1:
            return np.arange(int(low), int(high) + 1)
    found = np.unique(column)
    return found[found == found].astype(np.int64 if whole else np.float64)


@dataclass(frozen=True)
class CategoricalModel(CountModel):
    """``shares`` has the prior mean of every column's p, end to end. An unseen category scores as
    one without rows whose share is ``unseen``."""

    labels: tuple[Labels, ...]
    shares: Floats
    unseen: Floats

    @classmethod
    def of(cls, labels: tuple[Labels, ...], weights: Floats) -> "CategoricalModel":
        """The model with these Dirichlet weights, end to end."""
        sizes = np.array([len(each) for each in labels])
        starts = sizes.cumsum() - sizes
        strength = np.add.reduceat(weights, starts)
        shares, unseen = weights / strength.repeat(sizes), np.minimum.reduceat(weights, starts)
        scaling = Scaling.of_all(np.zeros(len(shares)))
        return cls(scaling, strength, False, labels, shares, unseen / strength)

    @classmethod
    def uniform(cls, labels: Sequence[Labels]) -> "CategoricalModel":
        labels = tuple(each if len(each) else np.arange(1) for each in labels)
        return cls.of(labels, np.ones(sum(map(len, labels))))

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        groups = (len(self.labels),)
        return {"strength": groups, "unseen": groups, "shares": (int(self.sizes.sum()),)}

    def centred(self, pooled: Floats) -> "CategoricalModel":
        model = self.of(self.labels, self.totals(pooled)["counts"] + PADDING)
        usual = np.full(len(self.labels), USUAL_STRENGTH)
        return replace(model, strength=usual, learned=True, unseen=PADDING / model.strength)

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.array([len(labels) for labels in self.labels])

    @property
    def levels(self) -> Mapping[int, Labels]:
        return dict(enumerate(self.labels))

    def split(self, values: Floats) -> list[Floats]:
        """Cut the last axis, which runs over all categories, by column."""
        return np.split(values, np.cumsum(self.sizes)[:-1], axis=-1)

    def rows(self, table: Table) -> Rows:
        refuse_per_row(table)
        table.expect_columns(len(self.labels))
        table = table.dense()
        columns, firsts = zip(
            *(_codes(table, *entry) for entry in self.levels.items()), strict=True
        )
        return Rows(columns, firsts)

    def _kernel(self) -> Kernel:
        return CategoricalKernel(self.sizes, self.shares, self.strength, self.learned, self.unseen)

    def totals(self, stats: Floats) -> dict[str, Floats]:
        return {"counts": stats[..., HEADER : HEADER + len(self.shares)]}

    def posterior(self, stats: Floats) -> dict[str, Floats]:
        weights = np.repeat(self.strength, self.sizes) * self.shares
        return {"alpha": weights + self.totals(stats)["counts"]}

    def parameters(self, records: Floats) -> dict[str, Floats]:
        return {"p": np.exp(records[..., HEADER : HEADER + len(self.shares)])}

    def describe(self) -> str:
        return self._phrase("categorical", "Dirichlet")


def _codes(table: Table, j: int, levels: Labels) -> tuple[NDArray[Any], float]:
    """Return a column that holds first + the position among the levels, and first."""
    column = table.columns[j]
    if j in table.categories:
        if table.categories[j].tolist() == levels.tolist():
            return column, 0.0
        found = positions(table.categories[j], levels)
        return recode(column, found, np.float32), 0.0
    if levels.dtype.kind == "i" and levels.item(-1) - levels.item(0) == len(levels) - 1:
        return column, levels.item(0)
    numbers: NDArray[Any] = np.array(
        [as_number(level) for level in levels.tolist()], dtype=np.float64
    )
    if not table.whole[j]:
        # A fraction names the same category in single and in double precision.
        with np.errstate(over="ignore"):
            single = numbers.astype(np.float32)
        if len(np.unique(single)) == len(single) and np.isfinite(single).all():
            numbers, column = single, column.clip(-3e38, 3e38).astype(np.float32)
    order = np.argsort(numbers)
    nearest = order[np.searchsorted(numbers[order], column).clip(max=len(order) - 1)]
    codes = np.where(numbers[nearest] == column, nearest, len(levels)).astype(np.float32)
    codes[np.isnan(column)] = np.nan
    return codes, 0.0
