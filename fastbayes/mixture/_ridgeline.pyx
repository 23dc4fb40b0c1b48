"""The density of a Gaussian mixture along the ridgelines between its components.

Every mode and saddle of two Gaussians with precisions P and Q and means a and b lies on the curve

    x(t) = ((1 - t) P + t Q)^-1 ((1 - t) P a + t Q b),    0 <= t <= 1    (Ray and Lindsay 2005).
"""

from libc.math cimport INFINITY, exp, fabs, log

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale, choice_kernels
from fastbayes.core._matrix cimport (
    Ellipse,
    MatrixKernels,
    bias_of,
    ellipse_size,
    matrix_kernels,
    whitener_of,
)
from fastbayes.core._tile cimport TILE, padded

cdef enum:
    N_POINTS = 16  # on a ridgeline, evenly spaced in logit t

cdef double WIDEST_LOGIT = 4.5

cdef const MatrixKernels *ops = matrix_kernels()


cdef class Landscape:
    cdef int d
    cdef int count
    cdef const double[::1] log_weights
    cdef const double[:, ::1] means
    cdef double[:, :, ::1] precisions
    cdef double[:, ::1] pulls
    cdef Buffer ellipses
    cdef Buffer listed
    cdef Buffer matrix
    cdef Buffer whitener
    cdef Buffer vectors
    cdef Buffer points
    cdef Buffer scores

    def __init__(self, log_weights, means, const double[:, :, :] covariances):
        self.count, self.d = means.shape
        cdef int i, j, k, d = self.d, stride = padded(self.d), size = ellipse_size(self.d)
        self.log_weights = np.ascontiguousarray(log_weights)
        self.means = np.ascontiguousarray(means)
        self.ellipses, self.listed = Buffer(<Py_ssize_t>self.count * size), Buffer(self.count)
        self.matrix, self.whitener = Buffer(d * stride), Buffer(d * stride)
        self.vectors, self.points = Buffer(2 * stride), Buffer(d * TILE)
        self.scores = Buffer(self.count * TILE)
        cdef Ellipse *ellipse
        for k in range(self.count):
            self.listed.records()[k] = self.ellipses.data + <Py_ssize_t>k * size
            ellipse = <Ellipse *>self.listed.records()[k]
            for i in range(d):
                for j in range(i, d):
                    self.matrix.data[i * stride + j] = covariances[k, i, j]
            ellipse.offset = -0.5 * ops.factor(self.matrix.data, d, whitener_of(ellipse, d))
            ellipse.slope = -0.5
            ops.apply(whitener_of(ellipse, d), d, &self.means[k, 0], bias_of(ellipse))
        records = np.asarray(<double[:self.count, :size]>self.ellipses.data)
        whiteners = records[:, size - d * stride:].reshape(self.count, d, stride)[:, :, :d]
        precisions = whiteners.swapaxes(1, 2) @ whiteners
        self.precisions, self.pulls = precisions, np.einsum("kij,kj->ki", precisions, means)

    cdef void _heights(self, double *out) noexcept nogil:
        """The log density at the tile of points, up to a constant."""
        cdef Scale scale
        cdef int at
        ops.score_normal(
            self.points.data, self.d, self.listed.records(), self.count, self.scores.data
        )
        choice_kernels().exponentiate(
            self.scores.data, &self.log_weights[0], self.count, self.scores.data, &scale
        )
        for at in range(TILE):
            out[at] = scale.peak[at] + log(scale.total[at])

    def peaks(self):
        """Return the log density at each component's mean."""
        result = np.empty(self.count + TILE)
        cdef double[::1] out = result
        cdef int first, k, j
        for first in range(0, self.count, TILE):
            for k in range(first, min(first + TILE, self.count)):
                for j in range(self.d):
                    self.points.data[j * TILE + k - first] = self.means[k, j]
            self._heights(&out[first])
        return result[:self.count]

    def saddles(self, const Py_ssize_t[:] firsts, const Py_ssize_t[:] seconds):
        """Return the lowest log density on each pair's ridgeline."""
        result = np.full(firsts.shape[0], INFINITY)
        cdef double[::1] out = result
        cdef double heights[TILE]
        cdef double logit, middle
        cdef Py_ssize_t pair
        cdef int at
        with nogil:
            for pair in range(firsts.shape[0]):
                middle = self._middle(firsts[pair], seconds[pair])
                for at in range(N_POINTS):
                    logit = middle + WIDEST_LOGIT * (2.0 * at / (N_POINTS - 1) - 1.0)
                    self._place(firsts[pair], seconds[pair], 1.0 / (1.0 + exp(-logit)), at)
                self._heights(heights)
                for at in range(N_POINTS):
                    out[pair] = min(out[pair], heights[at])
        return result

    cdef double _middle(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """The logit of t at which the curve is about half way. At t = 1/2 it has hardly left a
        component that is much the narrower, and points around there would miss the valley."""
        cdef double product, first = 1e-300, second = 1e-300
        cdef int i, j
        for i in range(self.d):
            for j in range(self.d):
                product = (
                    (self.means[a, i] - self.means[b, i]) * (self.means[a, j] - self.means[b, j])
                )
                first += self.precisions[a, i, j] * product
                second += self.precisions[b, i, j] * product
        return log(fabs(first / second))

    cdef void _place(self, Py_ssize_t a, Py_ssize_t b, double t, int lane) noexcept nogil:
        cdef int i, j, d = self.d, stride = padded(self.d)
        cdef double *point = self.vectors.data
        cdef double *white = point + stride
        cdef double *line
        cdef const double *first
        cdef const double *second
        for i in range(d):
            line = self.matrix.data + i * stride
            first, second = &self.precisions[a, i, 0], &self.precisions[b, i, 0]
            point[i] = (1.0 - t) * self.pulls[a, i] + t * self.pulls[b, i]
            for j in range(i, d):
                line[j] = (1.0 - t) * first[j] + t * second[j]
        ops.factor(self.matrix.data, d, self.whitener.data)
        ops.apply(self.whitener.data, d, point, white)
        for i in range(d):
            line, point[i] = self.whitener.data + i * stride, 0.0
            for j in range(i + 1):
                point[j] += white[i] * line[j]
        for j in range(d):
            self.points.data[j * TILE + lane] = point[j]
