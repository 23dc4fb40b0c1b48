"""Quantiles of mixtures of Student's t, by Newton's method inside a shrinking bracket."""

from libc.math cimport INFINITY, fabs

from ._hermite cimport hermite

import numpy as np


def lower_quantiles(
    double tail,
    const double[::1] weights,
    const double[:, ::1] location,
    const double[:, ::1] scale,
    const double[::1] standard,
    const double[:, :, ::1] tables,
    const Py_ssize_t[::1] table_of,
):
    """Return each row's quantile. ``standard`` has that quantile for each table's distribution."""
    if not (
        np.shape(location) == np.shape(scale) == (len(location), len(weights))
        and len(table_of) == len(weights)
        and 0 <= np.min(table_of) <= np.max(table_of) < len(standard) == len(tables)
    ):
        raise ValueError("The parts of a mixture must have one entry for each component.")
    result = np.empty(location.shape[0])
    cdef double[::1] quantiles = result
    cdef double n_cells = tables.shape[1] - 1
    cdef double point, low, high, own, excess, density, t, rest, beyond, slope, before
    cdef const double *table
    cdef Py_ssize_t row, term, _
    with nogil:
        for row in range(location.shape[0]):
            point, low, high = 0.0, INFINITY, -INFINITY
            for term in range(weights.shape[0]):
                own = location[row, term] + scale[row, term] * standard[table_of[term]]
                point += weights[term] * own
                low, high = min(low, own), max(high, own)
            point, before = min(max(point, low), high), INFINITY
            for _ in range(100 if low < high else 0):
                excess, density = -tail, 0.0
                for term in range(weights.shape[0]):
                    t = point - location[row, term]
                    if not 1e-12 * fabs(t) < scale[row, term] < INFINITY:
                        excess += weights[term] if t > 0 else 0.0
                        continue
                    rest = 1 / (scale[row, term] + fabs(t))
                    table = &tables[table_of[term], 0, 0]
                    beyond = hermite(table, n_cells * fabs(t) * rest, &slope)
                    excess += weights[term] * (beyond if t < 0 else 1 - beyond)
                    density -= weights[term] * slope * scale[row, term] * rest * rest
                if fabs(excess) < 1e-9 * tail:
                    break
                if excess > 0:
                    high = point
                else:
                    low = point
                point -= excess / (density * n_cells)
                if not (low < point < high and fabs(excess) < before / 2):
                    point = (low + high) / 2
                before = fabs(excess)
            quantiles[row] = point
    return result
