from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse, MatrixKernels
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Drift, Kernel

cdef extern from *:
    """
    #define FB_LOG_PI 1.14472988584940017414
    #define FB_LOG_2PI 1.83787706640934548356
    """
    const double LOG_PI "FB_LOG_PI"
    const double LOG_2PI "FB_LOG_2PI"


cdef class EllipticalKernel(Kernel):
    cdef const MatrixKernels *ops
    cdef int stride
    cdef Buffer _work
    cdef double *_matrix
    cdef double *_mean
    cdef double *_vectors
    cdef Ellipse *_ellipse

    cdef double _draw_precision(self, Ellipse *ellipse, double dof, Stream *stream) noexcept nogil
    cdef void _set_normal(self, Ellipse *ellipse, double log_det) noexcept nogil
    cdef void _covariance(self, const Ellipse *ellipse, double *out, int stride) noexcept nogil
    cdef Drift _ellipse_drift(self, const Ellipse *old, const Ellipse *new) noexcept nogil


cdef double log_multigamma(double dof, int d) noexcept nogil
