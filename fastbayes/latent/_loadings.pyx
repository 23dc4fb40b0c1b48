"""The loadings and noise variances given Z: integrated out, estimated or drawn.

With P = Z'Z + the prior precisions, W P W' = I and S = Z'X,

    v_j | Z ~ InverseGamma(shape + n / 2, scale + (x_j'x_j - |W S_j|^2) / 2),
    a_j | v_j, Z = W' (W S_j + sqrt(v_j) N(0, I)).
"""

from libc.math cimport fmax, log, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._matrix cimport matrix_kernels
from fastbayes.core._random cimport gamma, normal
from fastbayes.core._tile cimport padded
from fastbayes.latent._kernels cimport feature_kernels, zeros


cdef class Loadings:
    def __init__(self, Allocation allocation, resolution, prior):
        cdef Py_ssize_t capacity = allocation.capacity
        self.n_columns, self.stride, self.ratio = len(resolution), allocation.stride, 1.0
        self._rounding = np.square(resolution) / 12.0
        self.noise_shape, self.noise_scale = prior.noise_shape, prior.noise_scale
        self.ratio_shape, self.ratio_scale = prior.ratio_shape, prior.ratio_scale
        self.offset_precision = prior.offset_precision
        self.kernels, self._matrices = feature_kernels(), matrix_kernels()
        self._memory = []
        self.squares = zeros(self._memory, self.stride)
        self.inverse_sd = zeros(self._memory, self.stride)
        self._scales = zeros(self._memory, self.stride)
        self.whitened = zeros(self._memory, capacity * self.stride)
        self._projected = zeros(self._memory, capacity * self.stride)
        self._precision = zeros(self._memory, capacity * allocation.pitch)
        self._whitener = zeros(self._memory, capacity * allocation.pitch)
        self.measure(allocation)

    def values(self):
        """Return the loadings, with the offset first, and the noise's standard deviations."""
        sd = 1.0 / np.asarray(<double[:self.n_columns]>self.inverse_sd)
        whitened = np.asarray(<double[:self.size, :self.stride]>self.whitened)
        return whitened[:, :self.n_columns] * sd, sd

    cdef void measure(self, Allocation allocation) noexcept nogil:
        cdef const double *values
        cdef Py_ssize_t row
        cdef int j
        for j in range(self.n_columns):
            self.squares[j] = allocation.n_rows * self._rounding[j]
        for row in range(allocation.n_rows):
            values = allocation.row(row)
            for j in range(self.stride):
                self.squares[j] += values[j] * values[j]

    cdef double collapse(self, Allocation allocation) noexcept nogil:
        """Return log p(X | Z, ratio) up to a constant, and prepare `estimate` and `draw`."""
        cdef int j, k, size = allocation.size, pitch = padded(size), stride = self.stride
        cdef double *line
        cdef double total
        self.size = size
        for k in range(size):
            line = self._precision + k * pitch
            memset(line, 0, pitch * sizeof(double))
            memcpy(line, allocation.overlaps + k * allocation.pitch, size * sizeof(double))
            line[k] += 1.0 / self.ratio if k else self.offset_precision
        total = self._matrices.factor(self._precision, size, self._whitener)
        total = -0.5 * self.n_columns * (total + (size - 1) * log(self.ratio))
        memcpy(self._scales, self.squares, stride * sizeof(double))
        for k in range(size):
            line = self._projected + k * stride
            memset(line, 0, stride * sizeof(double))
            self.kernels.combine(
                allocation.sums, k + 1, stride, stride, self._whitener + k * pitch, 1.0, line
            )
            for j in range(stride):
                self._scales[j] -= line[j] * line[j]
        self._shape = self.noise_shape + 0.5 * allocation.n_rows
        for j in range(self.n_columns):
            self._scales[j] = self.noise_scale + 0.5 * fmax(self._scales[j], 0.0)
            total -= self._shape * log(self._scales[j])
        return total

    cdef void estimate(self) noexcept nogil:
        """After `collapse`: take the conditional means of the loadings and noise precisions."""
        cdef int j
        for j in range(self.n_columns):
            self.inverse_sd[j] = sqrt(self._shape / self._scales[j])
        self._solve(NULL)

    cdef void draw(self, Stream *stream) noexcept nogil:
        """After `collapse`: draw the noise variances, the loadings, and then their ratio."""
        cdef double scale = self.ratio_scale
        cdef int j
        for j in range(self.n_columns):
            self.inverse_sd[j] = sqrt(gamma(stream, self._shape) / self._scales[j])
        self._solve(stream)
        for j in range(self.stride, self.size * self.stride):
            scale += 0.5 * self.whitened[j] * self.whitened[j]
        self.ratio = scale / gamma(
            stream, self.ratio_shape + 0.5 * (self.size - 1) * self.n_columns
        )

    cdef void _solve(self, Stream *stream) noexcept nogil:
        cdef int j, k, stride = self.stride, pitch = padded(self.size)
        cdef double *line
        memset(self.whitened, 0, self.size * sizeof(double) * stride)
        for k in range(self.size):
            line = self._projected + k * stride
            self.kernels.scale(line, self.inverse_sd, stride, line)
            if stream != NULL:
                for j in range(self.n_columns):
                    line[j] += normal(stream)
            for j in range(k + 1):
                self.kernels.add(
                    line, stride, self._whitener[k * pitch + j], self.whitened + j * stride
                )

    cdef void residual(self, Allocation allocation, Py_ssize_t row, double *out) noexcept nogil:
        """What the row's features leave unexplained, in standard deviations of the noise."""
        cdef int k
        self.kernels.scale(allocation.row(row), self.inverse_sd, self.stride, out)
        for k in range(allocation.size):
            if allocation.has(k, row):
                self.kernels.add(self.whitened + k * self.stride, self.stride, -1.0, out)
