"""A fitted mixture, and the questions that it answers about tables. It needs no scikit-learn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chains.draws import Draws, Text
from ..chains.run import ConvergenceWarning
from ..chains.thinning import frequencies
from ..families.base import Model
from ..families.moments import ClusterMoments
from ..rows._source import Rows
from ..rows.filling import filled, rows_with_holes
from ..rows.table import Floats, Table
from . import report, uncertainty
from .diagnosis import Diagnosis
from .measures import Measures
from .predictive import Labels, Predictive
from .specification import Specification

MOST_COPIED_CELLS = 1 << 20
FEWEST_COEFFICIENTS = 40  # a smaller model can afford more draws than it needs
IMPUTATION_ERROR = 0.05  # the Monte Carlo error of a mean, in standard deviations of its cell


def is_small(table: Table) -> bool:
    n_cells = table.n_rows * table.n_columns if table.sparse is None else table.sparse.nnz
    return n_cells <= MOST_COPIED_CELLS


@dataclass(frozen=True, eq=False)
class MixturePosterior:
    """``names`` are the columns'. ``training`` is a copy of a small table. A large one is only
    borrowed, and is None once pickled or saved. Exact copies of rows do not count in
    ``n_fitted_rows``.
    """

    specification: Specification
    sampler: str
    names: tuple[Any, ...]
    training: Table | None
    n_fitted_rows: int
    predictive: Predictive
    measures: Measures
    moments: ClusterMoments
    labels: Labels
    map_labels: Labels
    n_clusters_posterior: dict[int, float]
    draws: Draws
    diagnosis: Diagnosis

    def __getstate__(self) -> dict[str, Any]:
        keeps = self.training is not None and is_small(self.training)
        return vars(self) | {"training": self.training if keeps else None}

    @property
    def model(self) -> Model:
        return self.predictive.model

    @property
    def n_clusters(self) -> int:
        return self.predictive.n_clusters

    @property
    def n_components_posterior(self) -> dict[int, float]:
        return frequencies(self.draws["n_components"])

    def by_name(self, by_position: Mapping[int, Any]) -> dict[Any, Any]:
        return {self.names[j]: value for j, value in by_position.items()}

    def summary(self) -> Text:
        return report.summary(self)

    def warnings(self, was_timed: bool) -> Iterator[Warning]:
        if not self.diagnosis.converged:
            yield ConvergenceWarning(self.diagnosis.explain(self.draws.n_draws, was_timed))
        weight = self.diagnosis.last_stick_weight
        if weight > max(1e-3, 1 / len(self.labels)):
            yield UserWarning(
                f"The last of the {self.specification.weights.truncation} sticks holds "
                f"{weight:.1%} of the weight, so the truncation shapes the result. Raise it, or "
                "set it to None."
            )

    def impute(self, X: Any, table: Table, keys: list[int] | None, n_threads: int) -> Any:
        """Return X, whose table this is, with means in its holes, or a drawn copy for each key."""
        table = table.dense()
        rows, gappy = self.model.rows(table), rows_with_holes(table)

        def complete(draws: Any, key: int | None) -> Any:
            cells = np.empty((0, table.n_columns))
            if len(gappy):
                cells = self.predictive.fill(rows.take(gappy), n_threads, draws, key)
            return filled(X, table, gappy, cells)

        total = self.predictive.n_draws
        if keys is None:
            # One draw's mean errs by about sqrt(coefficients / rows) of a cell's own sd.
            n_coefficients = len(self.predictive.records) / total * len(self.model.scaling.kept)
            variance = max(n_coefficients, FEWEST_COEFFICIENTS) / self.n_fitted_rows
            count = int(min(max(np.ceil(variance / IMPUTATION_ERROR**2), 2), total))
            return complete(np.arange(count) * total // count, None)
        # Consecutive copies come from draws that lie far apart.
        step = max(total // len(keys), 1)
        copies = [complete(number * step % total, key) for number, key in enumerate(keys)]
        return np.array(copies) if isinstance(copies[0], np.ndarray) else copies

    def density(self, rows: Rows, level: float, n_threads: int) -> tuple[Floats, Floats, Floats]:
        band = uncertainty.log_density_band(self.model, self.measures, rows, level, n_threads)
        mean = np.exp(self.predictive.scores(rows, n_threads))
        low, high = np.exp(band + rows.log_jacobians())
        return mean, np.minimum(low, mean), np.maximum(high, mean)

    def coclustering(self, selection: Any) -> Floats:
        """Of the training rows that an index selects."""
        positions = _positions(selection, len(self.labels))
        clusters = self.measures.clusters
        if clusters is not None and self.n_fitted_rows == len(self.labels):
            return uncertainty.sampled_coclustering(clusters, positions)
        if self.training is None:
            raise ValueError("Large training data is not saved with a model; pass rows=X[numbers].")
        return self.predicted_coclustering(self.model.rows(self.training).take(positions))

    def predicted_coclustering(self, rows: Rows) -> Floats:
        return uncertainty.predicted_coclustering(self.model, self.measures, rows)


def _positions(rows: Any, n_rows: int) -> NDArray[np.intp]:
    try:
        positions = np.arange(n_rows)[slice(None) if rows is None else rows]
    except (IndexError, OverflowError) as error:
        raise ValueError(f"rows must select among the {n_rows} training rows: {error}") from None
    if np.ndim(positions) != 1 or len(positions) == 0:
        raise ValueError(f"rows must list at least one row; got {rows!r}.")
    return positions
