"""Gaps that lie in a single column. Among many columns, a split from a random start misses them.

A column's blur is its kurtosis less its squared skewness and 1. That is 2 for a Gaussian, and 0
for two values alone, which lie either side of half the skewness (Pearson's inequality).
"""

from libc.math cimport isnan
from libc.stdint cimport int32_t

import numpy as np

from fastbayes.core._tile cimport TILE
from fastbayes.rows._source cimport Rows, Workspace

MOST_BLUR = 1.5
LEAST_BLUR = 1e-6  # under this, the column only has two values
NOISE = 15.0  # three standard errors of a Gaussian's blur, times the root of the rows


def parted(Rows rows, const int32_t[::1] labels):
    """Return the labels with each component cut at its clearest gap, or None if none has one."""
    cdef int count = np.max(labels) + 1
    origins, sums = _power_sums(rows, labels, count)
    with np.errstate(all="ignore"):
        mean, second, third, fourth = np.moveaxis(sums[..., 1:] / sums[..., :1], 2, 0)
        variance = second - mean**2
        skew = (third - mean * (3 * variance + mean**2)) / variance**1.5
        fourth -= mean * (4 * third - mean * (6 * second - 3 * mean**2))
        blur = fourth / variance**2 - skew**2 - 1
        clear = (blur > LEAST_BLUR) & (blur < np.minimum(MOST_BLUR, 2 - NOISE / sums[..., 0]**0.5))
        clear &= (origins % 1 != 0) | (sums[..., 1] % 1 != 0)  # not counts, or categories' codes
        cuts = np.where(clear, origins + mean + variance**0.5 * skew / 2, np.inf)
    if not clear.any():
        return None
    best = np.where(clear, blur, np.inf).argmin(axis=1)
    cdef const Py_ssize_t[::1] column = best
    cdef const double[::1] cut = cuts[np.arange(count), best]
    cdef int32_t[::1] out = np.array(labels)
    cdef Workspace space = Workspace(rows.width, 0)
    cdef Py_ssize_t row, label, first = 0
    with nogil:
        while first < rows.count:
            rows.load(&space.tile, first, rows.count)
            for row in range(space.tile.count):
                label = labels[first + row]
                if space.tile.columns[column[label] * TILE + row] > cut[label]:
                    out[first + row] += count
            first += TILE
    return np.asarray(out)


cdef _power_sums(Rows rows, const int32_t[::1] labels, int count):
    """For each component and column: its first cell, and the sums of powers 0 to 4 about that."""
    origins, sums = np.zeros((count, rows.width)), np.zeros((count, rows.width, 5))
    cdef double[:, ::1] origin = origins
    cdef double[:, :, ::1] total = sums
    cdef Workspace space = Workspace(rows.width, 0)
    cdef Py_ssize_t row, label, j, k, first = 0
    cdef double cell, power
    with nogil:
        while first < rows.count:
            rows.load(&space.tile, first, rows.count)
            for row in range(space.tile.count):
                label = labels[first + row]
                for j in range(rows.width):
                    cell, power = space.tile.columns[j * TILE + row], 1.0
                    if isnan(cell):
                        continue
                    if total[label, j, 0] == 0:
                        origin[label, j] = cell
                    for k in range(5):
                        total[label, j, k] += power
                        power *= cell - origin[label, j]
            first += TILE
    return origins, sums
