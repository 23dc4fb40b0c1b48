from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse, MatrixKernels
from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record, Tile
from fastbayes.families._holes cimport Holes
from fastbayes.families._kernel cimport Drift, Kernel


cdef class EllipticalKernel(Kernel):
    cdef const MatrixKernels *ops
    cdef int stride
    cdef bint student_predictive
    cdef bint _whole
    cdef Holes holes
    cdef Buffer _work
    cdef double *_matrix
    cdef double *_mean
    cdef double *_vectors
    cdef Ellipse *_ellipse

    cdef void _accumulate(
        self, Tile *tile, const int32_t *labels, const double *weights, double *table
    ) noexcept nogil
    cdef void _accumulate_whole(
        self, Tile *tile, const int32_t *labels, const double *weights, double *table
    ) noexcept nogil
    cdef void _add_row(
        self, Tile *tile, int row, double count, double weight, double *stats
    ) noexcept nogil
    cdef void _score(
        self, Tile *tile, Record *ellipses, int count, bint student, double *out
    ) noexcept nogil
    cdef void _score_whole(
        self, Tile *tile, Record *ellipses, int count, bint student, double *out
    ) noexcept nogil
    cdef void _mean_of(self, Record stats, double *mean) noexcept nogil
    cdef double _draw_precision(self, Ellipse *ellipse, double dof, Stream *stream) noexcept nogil
    cdef void _set_normal(self, Ellipse *ellipse, double log_det) noexcept nogil
    cdef void _covariance(self, const Ellipse *ellipse, double *out, int stride) noexcept nogil
    cdef Drift _ellipse_drift(self, const Ellipse *old, const Ellipse *new) noexcept nogil

    cdef void _start_common(self, Ellipse *common, const double *scale, double dof) noexcept nogil
    cdef void _draw_common(self, Ellipse *common, double dof, Stream *stream) noexcept nogil
    cdef void _write_precision(self, const Ellipse *ellipse, double *out) noexcept nogil
    cdef double _trace(self, const double *a, const double *b) noexcept nogil
    cdef double _log_inverse_wishart(
        self, const Ellipse *common, const double *precision, const double *scale,
        double log_det_scale, double dof,
    ) noexcept nogil


cdef Drift normal_drift(double norm, double shift, double rise, int d) noexcept nogil
