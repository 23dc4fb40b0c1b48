from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport Record, Tile
from fastbayes.families._kernel cimport Kernel


cdef extern from "counts.h" nogil:
    ctypedef struct CountKernels "fb_count_kernels":
        void (*linear)(
            const double *features, int n_features, const double *base, Record *records, int at,
            int count, double *out
        ) noexcept nogil
        void (*place)(
            const double *columns, int d, const int32_t *starts, int unseen_at, int32_t *places
        ) noexcept nogil
        void (*look_up)(
            const int32_t *places, int d, int n_rows, Record *records, int count, double *out
        ) noexcept nogil
        void (*add_squares)(double *line, const double *features, int n_features) noexcept nogil
        void (*add_rising)(double *line, double a, const double *x, double sign) noexcept nogil
        void (*add_log1p)(double *line, const double *x, double scale, double factor) noexcept nogil
        void (*rising)(const double *a, const double *x, int length, double *out) noexcept nogil

cdef enum:
    N_FACTORIALS = 512

# The header of the statistics. log_base sums the terms of the likelihood without a parameter.
ctypedef struct Tally:
    double count
    double log_base

# A run of cells, each with a setting such as its trials, and room for what `read` finds in them.
ctypedef struct Cells:
    int length
    const double *values
    const double *settings
    double *first
    double *second
    double *log_base


cdef double LOG_FACTORIALS[N_FACTORIALS]

cdef const CountKernels *count_kernels() noexcept nogil


cdef inline double log_factorial(double x) noexcept nogil:
    return LOG_FACTORIALS[<int>x] if 0 <= x < N_FACTORIALS else log_gamma(x + 1.0)


cdef class CountKernel(Kernel):
    cdef const CountKernels *ops
    cdef readonly bint learned
    cdef int n_groups
    cdef Buffer _usual
    cdef Buffer _marginals
    cdef bint per_row
    cdef const double[::1] settings

    cdef int _use_pairs(self, settings, bint per_row) except -1
    cdef void read(self, Cells cells) noexcept nogil
    cdef Cells _read_row(self, Tile *tile, int row) noexcept nogil
    cdef double *_lay_out(self, Tile *tile) noexcept nogil
    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil
    cdef void _log_posteriors(self, Record *stats, int count, double *groups) noexcept nogil
