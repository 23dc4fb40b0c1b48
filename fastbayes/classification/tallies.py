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
from ._odds import ClassDensities, Part, Scored
from .presence import is_presence, presence_scores, presence_statistics

PRIOR_DOF = 4.0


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

    def of(self, table: Table) -> Part:
        if is_presence(self.model, table):
            return Scored(presence_scores(self.model, table, self.predictives[:, 0]))
        return ClassDensities(self.model.kernel(), self.model.rows(table), self.predictives)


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
        grows = default and isinstance(family, Categorical) and family.categories is None
        model: Model
        if default and _is_diagonal(family, table):
            zeros = np.zeros(table.n_columns)
            model = AxesModel(Scaling.of_all(zeros), False, zeros)
        elif grows:
            model = CategoricalModel.uniform([levels_of(table, j) for j in range(table.n_columns)])
        else:
            model, _ = family.prepare(table, group.prior)
            if not isinstance(model, CountModel):
                default = False
                if model.learns_shared or not model.kernel(model.rows(table)).collapsible:
                    return None
        return cls(model, np.zeros((0, model.kernel().stats_size)), default, grows)

    def with_classes(self, places: NDArray[np.intp], n_classes: int) -> "Tally":
        """Move each class's line to its place among more classes."""
        if n_classes == len(self.stats):
            return self
        stats = np.zeros((n_classes, self.stats.shape[1]))
        stats[places] = self.stats
        return replace(self, stats=stats)

    def plus(self, batch: Batch) -> "Tally":
        is_first = not self.stats[:, 0].any()
        tally, table = self if is_first else self._widened(batch.table), batch.table
        given, jacobian = (batch.labels, batch.n_classes, batch.weights), tally.log_jacobian
        if is_presence(tally.model, table):
            stats = tally.stats + presence_statistics(tally.model, table, *given)
            return replace(tally, stats=stats)
        rows = tally.model.rows(table)
        kernel = tally.model.kernel(rows if table.n_missing.any() else None)
        if kernel.has_latents:
            raise ValueError("partial_fit cannot take missing cells under a full covariance.")
        stats = records.statistics(kernel, rows, *given)
        if np.count_nonzero(jacobians := rows.log_jacobians()):
            repeats = np.ones(rows.count) if batch.weights is None else batch.weights
            jacobian += np.sum(repeats * jacobians)
        stats = stats if is_first else records.merged(kernel, tally.stats, stats)
        return Tally(tally.model, stats, tally.default, tally.grows, jacobian)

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
    kernel = model.kernel()
    assert isinstance(kernel, CountKernel)
    return replace(model, strength=kernel.likeliest_strengths(stats))


def _standardised(model: Model, stats: Floats) -> tuple[Model, Floats, float] | None:
    """A class's variance is about the pooled one within classes, with PRIOR_DOF degrees of
    freedom, and its mean is spread as widely as the column. Returns the model, the statistics in
    its units, and their log Jacobian."""
    d = len(model.scaling.kept)
    pooled = records.pooled(model.kernel(), stats)
    lines = np.concatenate([stats, pooled])[:, HEADER:].reshape(len(stats) + 1, 4, -1)[..., :d]
    weights, origins, sums, squares = lines.swapaxes(0, 1)
    shifts = sums / np.where(weights > 0, weights, 1.0)
    scatters = np.maximum(squares - shifts * sums, 0.0)
    varies, centre = scatters[-1] > 0, origins[-1] + shifts[-1]
    kept, dropped = varies.nonzero()[0], (~varies).nonzero()[0]
    if len(kept) == 0:
        return None
    means = origins - centre + shifts
    if len(dropped):
        weights, means, scatters = weights[:, kept], means[:, kept], scatters[:, kept]
    n_seen, d = weights[-1], len(kept)
    sd = np.sqrt(scatters[-1] / n_seen)
    moved = np.zeros((len(stats), 4, d + -d % HEADER))
    moved[:, 0, :d], moved[:, 1, :d] = weights[:-1], means[:-1] / sd
    moved[:, 3, :d] = scatters[:-1] / sd / sd
    # One row's worth of the total variance keeps this positive.
    within = (moved[:, 3, :d].sum(axis=0) + 1) / (n_seen + 1)
    scaling = Scaling(kept, centre[kept], sd, dropped, centre[dropped], np.zeros((d, len(dropped))))
    standard = AxesModel(scaling, False, np.zeros(d), PRIOR_DOF * within, within, PRIOR_DOF)
    stats = np.concatenate([stats[:, :HEADER], moved.reshape(len(stats), -1)], axis=1)
    return standard, stats, -float(n_seen @ np.log(sd))
