from fastbayes.core._matrix cimport MatrixKernels
from fastbayes.core._random cimport Stream
from fastbayes.latent._allocation cimport Allocation
from fastbayes.latent._kernels cimport FeatureKernels


cdef class Loadings:
    cdef public double ratio
    cdef int n_columns, stride, size
    cdef double noise_shape, noise_scale, ratio_shape, ratio_scale, offset_precision
    cdef double *squares  # of each column of X
    cdef double *whitened  # a_kj / sqrt(v_j)
    cdef double *inverse_sd
    cdef const double[::1] _rounding
    cdef double *_precision
    cdef double *_whitener
    cdef double *_projected
    cdef double *_scales
    cdef double _shape
    cdef const FeatureKernels *kernels
    cdef const MatrixKernels *_matrices
    cdef list _memory

    cdef void measure(self, Allocation allocation) noexcept nogil
    cdef double collapse(self, Allocation allocation) noexcept nogil
    cdef void estimate(self) noexcept nogil
    cdef void draw(self, Stream *stream) noexcept nogil
    cdef void residual(self, Allocation allocation, Py_ssize_t row, double *out) noexcept nogil
    cdef void _solve(self, Stream *stream) noexcept nogil
