"""What the Gaussians with a diagonal covariance share; csrc/axes.h lays out their records.

Each column has its own statistics, so a missing cell is integrated out by adding nothing.
"""

from libc.math cimport fabs

from fastbayes.core._matrix cimport Ellipse, matrix_kernels
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, padded
from fastbayes.families._elliptical cimport normal_drift
from fastbayes.families._holes cimport rows_with_holes
from fastbayes.families._kernel cimport Drift


cdef extern from *:
    """
    #define FB_KERNELS "axes_kernels.h"
    #include "each_target.h"
    #define fb_axes_for(target) FB_PICK(axes_kernels, target)
    """
    const AxesKernels *fb_axes_for(int target) nogil


cdef class AxesKernel(Kernel):
    def __init__(self, int d):
        self.ops = fb_axes_for(target())
        self.n_columns, self.stride, self.score_cost = d, padded(d), 2 * d
        self.collapsible = self.bounded = True
        self.stats_size = PAD + STATS_LINES * self.stride
        self.parameters_size = PAD + (TERMS + 1) * self.stride

    def use_rows(self, rows):
        self.bounded = self.bounded and rows.holes_per_row() is None

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        self.ops.accumulate(tile, self.n_columns, labels, table, self.stats_at(1))

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        self.ops.add_row(tile.rows + row * tile.stride, self.n_columns, sign, stats)
        stats[0] += sign

    cdef void merge(self, double *into, Record other) noexcept nogil:
        cdef int at
        self.ops.merge(into, other, self.n_columns)
        for at in range(PAD):
            into[at] += other[at]

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        cdef int at
        for at in range(PAD + ORIGINS * self.stride):
            stats[at] *= factor
        for at in range(PAD + SUMS * self.stride, self.stats_size):
            stats[at] *= factor

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        if rows_with_holes(tile, self.n_columns):
            self.ops.score_normal(tile.columns, self.n_columns, parameters, count, out)
        else:
            matrix_kernels().score_axes(tile.columns, self.n_columns, parameters, count, out)

    cdef double peak(self, Record parameters) noexcept nogil:
        return (<const Ellipse *>parameters).offset

    cdef Drift drift(self, Record reference, Record parameters) noexcept nogil:
        cdef double ratio, moved, norm = 0.0, shift = 0.0
        cdef int j
        for j in range(self.n_columns):
            ratio = self.line(parameters, DIAGONAL)[j] / self.line(reference, DIAGONAL)[j]
            moved = ratio * self.line(reference, BIAS)[j] - self.line(parameters, BIAS)[j]
            norm, shift = max(norm, fabs(ratio * ratio - 1.0)), shift + moved * moved
        return normal_drift(
            norm, shift, self.peak(parameters) - self.peak(reference), self.n_columns
        )
