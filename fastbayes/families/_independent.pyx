"""A Gaussian whose mean and covariance have independent priors, which is not conjugate.

    mean ~ N(0, V)        covariance C ~ InvWishart(dof, scale)        x ~ N(mean, C)

Gibbs draws each given the other. Given n rows with mean m and scatter S, the marginal integrates
out the mean and takes C from the proposal InvWishart(dof + n - 1, scale + S). What remains of
the importance weight is a ratio of Wishart constants times N(m | 0, V + C / n).
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse, Moments, bias_of, unwhiten, whitener_of
from fastbayes.core._random cimport Stream, normal
from fastbayes.core._tile cimport Record
from fastbayes.families._elliptical cimport EllipticalKernel
from fastbayes.families._logs cimport LOG_2PI, LOG_PI, log_multigamma


cdef Buffer _padded(matrix, int stride):
    cdef Buffer copy = Buffer(len(matrix) * stride)
    for (i, j), value in np.ndenumerate(matrix):
        copy.data[i * stride + j] = value
    return copy


cdef class IndependentKernel(EllipticalKernel):
    cdef double dof
    cdef double log_det_scale
    cdef double log_normaliser
    cdef Buffer scale
    cdef Buffer mean_covariance
    cdef Buffer mean_precision
    cdef Buffer _guess

    def __init__(self, mean_covariance, double dof, scale):
        cdef int d = len(scale)
        super().__init__(d)
        self.dof, self.scale = dof, _padded(scale, self.stride)
        self.mean_covariance = _padded(mean_covariance, self.stride)
        self.mean_precision = _padded(np.linalg.inv(mean_covariance), self.stride)
        self.log_det_scale = np.linalg.slogdet(scale)[1]
        self.log_normaliser = 0.5 * dof * self.log_det_scale - log_multigamma(dof, d)
        self._guess = Buffer(self.parameters_size)

    cdef double _whiten_scatter(self, Record stats, Ellipse *out) noexcept nogil:
        """Whiten scale + S and return its log det. The rows' mean is left in _mean."""
        cdef int d = self.n_columns
        self.ops.centre(<const Moments *>stats, d, self.scale.data, self._matrix, self._mean)
        return self.ops.factor(self._matrix, d, whitener_of(out, d))

    cdef void _condition_mean(self, Record stats, const Ellipse *given, double *out) noexcept nogil:
        """With the whitener U of the mean's posterior precision left in _ellipse, write the
        vector that U' takes to its posterior mean."""
        cdef int i, j, k, d = self.n_columns
        cdef double n = stats[0]
        cdef const double *line = whitener_of(given, d)
        cdef double *white = self._vectors
        cdef double *pulled = self._vectors + self.stride
        self.ops.centre(<const Moments *>stats, d, self.scale.data, self._matrix, self._mean)
        memcpy(self._matrix, self.mean_precision.data, d * self.stride * sizeof(double))
        memset(pulled, 0, d * sizeof(double))
        if n > 0:
            self.ops.apply(line, d, self._mean, white)
            for k in range(d):
                for i in range(k + 1):
                    pulled[i] += n * line[i] * white[k]
                    for j in range(i, k + 1):
                        self._matrix[i * self.stride + j] += n * line[i] * line[j]
                line += self.stride
        self.ops.factor(self._matrix, d, whitener_of(self._ellipse, d))
        self.ops.apply(whitener_of(self._ellipse, d), d, pulled, out)

    cdef void _colour(self, double *white) noexcept nogil:
        """Multiply by U' in place."""
        cdef int i, j, d = self.n_columns
        cdef const double *root = whitener_of(self._ellipse, d)
        for j in range(d):
            white[j] *= root[j * self.stride + j]
            for i in range(j + 1, d):
                white[j] += root[i * self.stride + j] * white[i]

    cdef double *_draw_mean(
        self, Record stats, const Ellipse *given, Stream *stream
    ) noexcept nogil:
        cdef double *mean = bias_of(self._ellipse)
        cdef int j
        self._condition_mean(stats, given, mean)
        for j in range(self.n_columns):
            mean[j] += normal(stream)
        self._colour(mean)
        return mean

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Ellipse *ellipse = <Ellipse *>parameters
        cdef int j, d = self.n_columns
        cdef double *mean = self._draw_mean(stats, ellipse, stream)
        cdef double *whitener = whitener_of(ellipse, d)
        cdef double log_det = -self._whiten_scatter(stats, ellipse)
        for j in range(d):
            self._mean[j] -= mean[j]
        log_det -= self.ops.stretch(whitener, d, self._mean, stats[0], self._vectors)
        self.ops.apply(whitener, d, mean, bias_of(ellipse))
        log_det += self._draw_precision(ellipse, self.dof + stats[0], stream)
        self._set_normal(ellipse, log_det)

    cdef void propose(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Ellipse *ellipse = <Ellipse *>parameters
        cdef double log_det = -self._whiten_scatter(stats, ellipse)
        cdef int d = self.n_columns
        self.ops.apply(whitener_of(ellipse, d), d, self._mean, bias_of(ellipse))
        log_det += self._draw_precision(ellipse, self.dof + max(stats[0] - 1, 0.0), stream)
        self._set_normal(ellipse, log_det)

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef int d = self.n_columns
        cdef double n = stats[0], dof = self.dof + n - 1
        if n == 0:
            return 0.0
        cdef double total = self.log_normaliser + log_multigamma(dof, d)
        total -= 0.5 * dof * self._whiten_scatter(stats, self._ellipse)
        return total - 0.5 * d * (n - 1) * LOG_PI + self._log_mean(n, <const Ellipse *>parameters)

    cdef double _log_mean(self, double n, const Ellipse *given) noexcept nogil:
        """log N(sqrt(n) m | 0, n V + C), for the rows' mean m in _mean."""
        cdef int j, d = self.n_columns
        cdef double total = -0.5 * d * LOG_2PI
        for j in range(d * self.stride):
            self._matrix[j] = n * self.mean_covariance.data[j]
        self._covariance(given, self._matrix, self.stride)
        total -= 0.5 * self.ops.factor(self._matrix, d, whitener_of(self._ellipse, d))
        self.ops.apply(whitener_of(self._ellipse, d), d, self._mean, self._vectors)
        for j in range(d):
            total -= 0.5 * n * self._vectors[j] * self._vectors[j]
        return total

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        """N(the mean's posterior mean, C + its posterior covariance), given C."""
        cdef Ellipse *given = <Ellipse *>parameters
        cdef Ellipse *out = <Ellipse *>predictive
        cdef int i, j, k, d = self.n_columns
        cdef double *mean = bias_of(self._ellipse)
        cdef const double *line = whitener_of(self._ellipse, d)
        if given == NULL:
            given = <Ellipse *>self._guess.data
            self._whiten_scatter(stats, given)
            given.spread = 1.0
            for j in range(d * self.stride):
                whitener_of(given, d)[j] *= sqrt(self.dof + stats[0])
        self._condition_mean(stats, given, mean)
        self._colour(mean)
        memset(self._matrix, 0, d * self.stride * sizeof(double))
        self._covariance(given, self._matrix, self.stride)
        for k in range(d):
            for i in range(k + 1):
                for j in range(i, k + 1):
                    self._matrix[i * self.stride + j] += line[i] * line[j]
            line += self.stride
        self._set_normal(out, -self.ops.factor(self._matrix, d, whitener_of(out, d)))
        self.ops.apply(whitener_of(out, d), d, mean, bias_of(out))


cdef class TiedIndependentKernel(IndependentKernel):
    """All components have one covariance, a shared parameter on which the marginals condition."""

    cdef Ellipse *common
    cdef Buffer _precision

    def __init__(self, mean_covariance, double dof, scale):
        super().__init__(mean_covariance, dof, scale)
        self._allocate_shared(self.parameters_size)
        self.common = <Ellipse *>self._shared
        self._precision = Buffer(self.n_columns * self.stride)
        self._start_common(self.common, self.scale.data, dof)
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        self._write_precision(self.common, self._precision.data)

    cdef void _set_mean(self, double *parameters, const double *mean) noexcept nogil:
        cdef int d = self.n_columns
        memcpy(parameters, self.common, self.parameters_size * sizeof(double))
        self.ops.apply(whitener_of(self.common, d), d, mean, bias_of(<Ellipse *>parameters))

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        self._set_mean(parameters, self._draw_mean(stats, self.common, stream))

    cdef void propose(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        pass

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        """The covariance given the means, and then the means given it."""
        cdef int i, j, k, d = self.n_columns
        cdef double *gap = self._vectors
        cdef double n_rows = 0.0
        memcpy(self._matrix, self.scale.data, d * self.stride * sizeof(double))
        for k in range(count):
            self.ops.centre(<const Moments *>stats[k], d, self._matrix, self._matrix, self._mean)
            memcpy(gap, bias_of(<const Ellipse *>parameters[k]), d * sizeof(double))
            unwhiten(whitener_of(self.common, d), d, gap)
            for j in range(d):
                gap[j] -= self._mean[j]
            for i in range(d):
                for j in range(i, d):
                    self._matrix[i * self.stride + j] += stats[k][0] * gap[i] * gap[j]
            n_rows += stats[k][0]
        self._draw_common(self.common, self.dof + n_rows, stream)
        self.refresh()
        for k in range(count):
            self.draw(stats[k], <double *>parameters[k], stream)

    cdef double log_prior_shared(self) noexcept nogil:
        return self._log_inverse_wishart(
            self.common, self._precision.data, self.scale.data, self.log_det_scale, self.dof
        )

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double n = stats[0]
        if n == 0:
            return 0.0
        cdef int d = self.n_columns
        memset(self._matrix, 0, d * self.stride * sizeof(double))
        self.ops.centre(<const Moments *>stats, d, self._matrix, self._matrix, self._mean)
        cdef double scatter = self._trace(self._precision.data, self._matrix)
        return (n - 1) * self.common.offset - 0.5 * scatter + self._log_mean(n, self.common)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        IndependentKernel.predict(self, stats, <Record>self.common, predictive)
