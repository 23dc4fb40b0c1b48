"""The labels of every row, numbered by falling size."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..families import _records as records
from ..families.base import Model
from ..rows._source import Rows
from ._mixing import Terms
from .measures import Draw
from .plan import Plan
from .predictive import Labels, Predictive

CHUNK = 1 << 18  # NumPy widens the labels that it counts or indexes by


def by_size(
    predictive: Predictive, classify: Callable[[Predictive], Labels]
) -> tuple[NDArray[np.intp], Labels]:
    """Return the clusters that win a row, by falling size, and every row's place among them."""
    kept = np.arange(predictive.n_clusters)
    while True:
        labels = classify(predictive.with_clusters(kept))
        sizes = _sizes(labels, len(kept))
        order = np.argsort(-sizes, kind="stable")
        kept = kept[order[: np.count_nonzero(sizes)]]
        if sizes.all():
            return kept, _renumber(labels, order)


def renumbered(labels: Labels) -> Labels:
    """In place."""
    return _renumber(labels, np.argsort(-_sizes(labels, int(labels.max()) + 1), kind="stable"))


def likeliest_components(model: Model, draw: Draw, rows: Rows) -> Labels:
    terms = Terms(model.kernel(), draw.parameters, draw.log_weights[:-1], predictive=False)
    return terms.likeliest(rows)


def best_components(slots: Labels, plan: Plan, rows: Rows) -> Labels:
    """From the slots of the fitted rows. Copies that were not fitted go to the likeliest one."""
    if len(slots) < rows.count:
        kernel = plan.model.kernel(plan.rows)
        stats = records.statistics(kernel, plan.rows, slots, int(slots.max()) + 1)
        stats = stats[stats[:, 0] > 0]
        predictives = records.predictives(kernel, stats)
        slots = Terms(plan.model.kernel(), predictives, np.log(stats[:, 0])).likeliest(rows)
    return renumbered(slots)


def _sizes(labels: Labels, count: int) -> NDArray[np.int64]:
    chunks = range(0, len(labels), CHUNK)
    return np.sum([np.bincount(labels[at : at + CHUNK], minlength=count) for at in chunks], axis=0)


def _renumber(labels: Labels, order: NDArray[np.intp]) -> Labels:
    numbers = np.argsort(order).astype(np.int32)
    for at in range(0, len(labels), CHUNK):
        labels[at : at + CHUNK] = numbers[labels[at : at + CHUNK]]
    return labels
