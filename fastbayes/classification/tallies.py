"""Each class's statistics for one group of columns, in a form that adds up over batches.

The statistics are in the user's units and hold no prior. A default prior is set from them
afterwards, so the result does not depend on how the rows were cut into batches.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..families import _records as records
from ..families._counts import CountKernel
from ..families.automatic import Group
from ..families.base import HEADER, Model
from ..families.categorical import Categorical, CategoricalModel, levels_of
from ..families.continuous import AxesModel
from ..families.counts import CountModel
from ..families.gaussian import Gaussian
from ..rows.labels import positions, union
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table

PRIOR_DOF = 4.0
LOG_STRENGTHS = np.linspace(-6, 6, 49)  # about the usual one


@dataclass(frozen=True)
class Batch:
    table: Table
    labels: NDArray[np.int32]
    n_classes: int
    weights: Floats | None


@dataclass(frozen=True)
class Densities:
    """``predictives`` is (class, draw, record). ``log_evidence`` is None without a closed form."""

    model: Model
    predictives: Floats
    log_evidence: float | None


@dataclass(frozen=True)
class Tally:
    """``default`` says that the model's prior only stands in, and ``grows`` that its categories
    are those seen so far."""

    model: Model
    stats: Floats
    default: bool
    grows: bool
    log_jacobian: float = 0.0

    @classmethod
    def start(cls, group: Group, table: Table) -> "Tally | None":
        """Return an empty tally, or None if this family's posterior has no closed form."""
        family, default = group.family, group.prior is None
        table = table.dense() if isinstance(family, Categorical) else table
        if default and _is_diagonal(family, table):
            zeros = np.zeros(table.n_columns)
            model: Model = AxesModel(Scaling.of_all(zeros), False, zeros)
        elif default and isinstance(family, Categorical) and family.categories is None:
            model = CategoricalModel.uniform([levels_of(table, j) for j in range(table.n_columns)])
            return cls(model, np.zeros((0, model.kernel().stats_size)), True, True)
        else:
            model, _ = family.prepare(table, group.prior)
            default = default and isinstance(model, CountModel)
            kernel = model.kernel(model.rows(table))
            if not kernel.collapsible or (model.learns_shared and not default):
                return None
        return cls(model, np.zeros((0, model.kernel().stats_size)), default, False)

    def with_classes(self, places: NDArray[np.intp], n_classes: int) -> "Tally":
        """Move each class's line to its place among more classes."""
        stats = np.zeros((n_classes, self.stats.shape[1]))
        stats[places] = self.stats
        return replace(self, stats=stats)

    def plus(self, batch: Batch) -> "Tally":
        tally = self._widened(batch.table) if self.stats[:, 0].any() else self
        rows = tally.model.rows(batch.table)
        kernel = tally.model.kernel(rows if batch.table.n_missing.any() else None)
        if kernel.has_latents:
            raise ValueError("partial_fit cannot take missing cells under a full covariance.")
        added = records.statistics(kernel, rows, batch.labels, batch.n_classes, batch.weights)
        pairs = zip(tally.stats, added, strict=True)
        stats = np.vstack([records.pooled(kernel, np.array(pair)) for pair in pairs])
        repeats = np.broadcast_to(1.0 if batch.weights is None else batch.weights, rows.count)
        jacobians = rows.log_jacobians()
        jacobian = np.sum(repeats * jacobians) if np.any(jacobians) else 0.0
        return replace(tally, stats=stats, log_jacobian=tally.log_jacobian + jacobian)

    def _widened(self, table: Table) -> "Tally":
        if not isinstance(self.model, CategoricalModel):
            return self
        old, table = self.model.labels, table.dense()
        levels = [union(labels, levels_of(table, j)) for j, labels in enumerate(old)]
        grown = [j for j, labels in enumerate(levels) if len(labels) > len(old[j])]
        if not grown:
            return self
        if not self.grows:
            raise ValueError(
                f"Column {table.names[grown[0]]!r} holds a category that the family's categories "
                "or its prior do not list."
            )
        model = CategoricalModel.uniform(levels)
        stats = np.zeros((len(self.stats), model.kernel().stats_size))
        stats[:, :HEADER] = self.stats[:, :HEADER]
        before = self.model.split(self.model.totals(self.stats)["counts"])
        for j, counts in enumerate(model.split(model.totals(stats)["counts"])):
            counts[:, positions(old[j], levels[j])] = before[j]
        return replace(self, model=model, stats=stats)

    def densities(self) -> Densities | None:
        """None stands for columns that are constant, and so say nothing of the class."""
        model, stats, jacobian = self.model, self.stats, self.log_jacobian
        if self.default and isinstance(model, CountModel):
            model = _with_likeliest_strength(model, stats)
        elif self.default:
            if (standard := _standardised(model, stats)) is None:
                return None
            model, stats, jacobian = standard
        kernel = model.kernel()
        log_evidence = records.log_marginals(kernel, stats).sum() + jacobian
        return Densities(model, records.predictives(kernel, stats)[:, None], float(log_evidence))


def _is_diagonal(family: Any, table: Table) -> bool:
    if not isinstance(family, Gaussian) or family.sd is not None or "sd" in table.per_row:
        return False
    return family.covariance == "diag" or (table.n_columns == 1 and family.covariance != "tied")


def _with_likeliest_strength(model: CountModel, stats: Floats) -> Model:
    model = model.centred(records.pooled(model.kernel(), stats)[0])
    kernel, usual, heights = model.kernel(), np.log(model.strength), []
    assert isinstance(kernel, CountKernel)
    for step in LOG_STRENGTHS:
        kernel.load_shared(usual + step)
        heights.append(kernel.log_posteriors(stats))
    return replace(model, strength=np.exp(usual + LOG_STRENGTHS[np.argmax(heights, axis=0)]))


def _standardised(model: Model, stats: Floats) -> tuple[Model, Floats, float] | None:
    """A class's variance is about the pooled one within classes, with PRIOR_DOF degrees of
    freedom, and its mean is spread as widely as the column. Returns the model, the statistics in
    its units, and their log Jacobian."""
    d = len(model.scaling.kept)
    pooled = records.pooled(model.kernel(), stats)
    lines = np.vstack([stats, pooled])[:, HEADER:].reshape(len(stats) + 1, 4, -1)[..., :d]
    weights, origins, sums, squares = lines.swapaxes(0, 1)
    shifts = sums / np.where(weights > 0, weights, 1.0)
    scatters = np.maximum(squares - shifts * sums, 0.0)
    kept, dropped = np.flatnonzero(scatters[-1] > 0), np.flatnonzero(scatters[-1] <= 0)
    if len(kept) == 0:
        return None
    centre, n_seen = origins[-1] + shifts[-1], weights[-1, kept]
    sd = np.sqrt(scatters[-1, kept] / n_seen)
    # One row's worth of the total variance keeps this positive.
    within = (scatters[:-1, kept].sum(axis=0) / sd**2 + 1) / (n_seen + 1)
    scaling = Scaling(
        kept, centre[kept], sd, dropped, centre[dropped], np.zeros((len(kept), len(dropped)))
    )
    standard = AxesModel(scaling, False, np.zeros(len(kept)), PRIOR_DOF * within, within, PRIOR_DOF)
    moved = np.zeros((len(stats), 4, len(kept) + -len(kept) % HEADER))
    moved[:, 0, : len(kept)] = weights[:-1, kept]
    moved[:, 1, : len(kept)] = (origins - centre + shifts)[:-1, kept] / sd
    moved[:, 3, : len(kept)] = scatters[:-1, kept] / sd**2
    stats = np.hstack([stats[:, :HEADER], moved.reshape(len(stats), -1)])
    return standard, stats, -float(n_seen @ np.log(sd))
