"""Class densities for the families whose posterior has no closed form, by Gibbs sampling."""

import numpy as np

from ..families import _records as records
from ..families.automatic import Group
from .tallies import Batch, Densities

N_WARMUP = 40
N_DRAWS = 16
THINNING = 3


def sampled_densities(group: Group, batch: Batch) -> Densities:
    """The random numbers are fixed, so the result is too."""
    model, _ = group.family.prepare(batch.table, group.prior)
    rows = model.rows(batch.table)
    kernel = model.kernel(rows)
    if kernel.has_latents and batch.weights is not None:
        raise ValueError(
            "sample_weight cannot be used with the Student-t family, or with missing cells under "
            "a full covariance. Repeat the rows instead."
        )
    stats = records.statistics(kernel, rows, batch.labels, batch.n_classes, batch.weights)
    parameters, kept = records.draw_parameters(kernel, stats, 0), []
    for sweep in range(1 - N_WARMUP, N_DRAWS * THINNING + 1):
        key = 2 * (N_WARMUP + sweep)
        if kernel.has_latents:
            records.draw_latents(kernel, rows, batch.labels, parameters, key)
            stats = records.statistics(kernel, rows, batch.labels, batch.n_classes)
        records.update_parameters(kernel, stats, parameters, key + 1)
        if sweep > 0 and sweep % THINNING == 0:
            kept.append(records.predictives(kernel, stats, parameters))
    return Densities(model, np.stack(kept, axis=1), None)
