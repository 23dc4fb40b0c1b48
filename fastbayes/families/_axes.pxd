from libc.stdint cimport int32_t

from fastbayes.core._tile cimport Record, Tile
from fastbayes.families._kernel cimport Kernel


cdef extern from "axes.h" nogil:
    enum:
        WEIGHTS "FB_WEIGHTS"
        ORIGINS "FB_ORIGINS"
        SUMS "FB_SUMS"
        SQUARES "FB_SQUARES"
        STATS_LINES "FB_STATS_LINES"
        BIAS "FB_BIAS"
        DIAGONAL "FB_DIAGONAL"
        TERMS "FB_TERMS"
        SLOPES "FB_SLOPES"
        ROUNDING "FB_ROUNDING"
        MEMBER_TERMS "FB_MEMBER_TERMS"
        MEMBER_PULL "FB_MEMBER_PULL"

    double *line_of "fb_line"(Record record, int line, int d)

    ctypedef void (*Score)(
        const double *columns, int d, Record *records, int count, double *out
    ) noexcept nogil

    ctypedef struct AxesKernels "fb_axes_kernels":
        void (*add_row)(const double *row, int d, double weight, double *stats) noexcept nogil
        void (*accumulate)(
            const Tile *tile, int d, const int32_t *labels, double *table, int size
        ) noexcept nogil
        void (*merge)(double *into, Record other, int d) noexcept nogil
        Score score_normal
        Score score_whole_students
        Score score_students
        Score score_spherical
        double (*score_member)(const double *row, int d, Record seat) noexcept nogil

# One column's statistics. The scatter is about the mean.
ctypedef struct Axis:
    double weight
    double mean
    double scatter


cdef class AxesKernel(Kernel):
    cdef const AxesKernels *ops
    cdef int stride

    cdef inline double *line(self, Record record, int line) noexcept nogil:
        return line_of(record, line, self.n_columns)

    cdef inline Axis axis(self, Record stats, int j) noexcept nogil:
        cdef double weight = self.line(stats, WEIGHTS)[j], total = self.line(stats, SUMS)[j]
        if weight <= 0:
            return Axis(0.0, 0.0, 0.0)
        cdef double shift = total / weight
        return Axis(
            weight, self.line(stats, ORIGINS)[j] + shift,
            max(self.line(stats, SQUARES)[j] - shift * total, 0.0),
        )
