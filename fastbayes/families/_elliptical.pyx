"""What the kernels with a full covariance share: statistics as moments, records as ellipses."""

from libc.math cimport M_LN2, exp, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastbayes.core._matrix cimport (
    Moments,
    bias_of,
    ellipse_size,
    matrix_kernels,
    moments_size,
    sum_of,
    unwhiten,
    whitener_of,
)
from fastbayes.core._random cimport log_gamma_variate, normal
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport Record, Tile, padded


cdef double log_multigamma(double dof, int d) noexcept nogil:
    """log Gamma_d(dof / 2) without its constant, two factors at a time by Legendre's formula."""
    cdef double total = log_gamma(0.5 * (dof - d + 1)) if d % 2 else 0.0
    cdef int pair
    for pair in range(d // 2):
        total += log_gamma(dof - 2 * pair - 1) - (dof - 2 * pair - 1) * M_LN2
    return total


cdef class EllipticalKernel(Kernel):
    def __init__(self, int d):
        self.ops = matrix_kernels()
        self.n_columns, self.stride = d, padded(d)
        self.stats_size = moments_size(d)
        self.parameters_size = self.predictive_size = ellipse_size(d)
        self.scratch_size = 4 * self.stride
        self.score_cost = d * (d + 3) / 2.0
        self._work = Buffer((d + 3) * self.stride + ellipse_size(d))
        self._matrix = self._work.data
        self._mean = self._matrix + d * self.stride
        self._vectors = self._mean + self.stride
        self._ellipse = <Ellipse *>(self._vectors + 2 * self.stride)

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        self.ops.accumulate(tile, self.n_columns, labels, NULL, table, self.stats_size)

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        self.ops.add_row(
            tile.rows + row * tile.stride, self.n_columns, sign, sign, <Moments *>stats,
            tile.scratch,
        )

    cdef void merge(self, double *into, Record other) noexcept nogil:
        self.ops.merge(<Moments *>into, <const Moments *>other, self.n_columns, self._vectors)

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        cdef Moments *moments = <Moments *>stats
        cdef double *sums = sum_of(moments, self.n_columns)
        cdef int at
        moments.count *= factor
        moments.weight *= factor
        for at in range((self.n_columns + 1) * self.stride):
            sums[at] *= factor

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        self.ops.score_normal(tile.columns, self.n_columns, parameters, count, out)

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        cdef const Ellipse *ellipse = <const Ellipse *>predictive
        cdef int d = self.n_columns
        memcpy(mean, bias_of(ellipse), d * sizeof(double))
        unwhiten(whitener_of(ellipse, d), d, mean)
        self._covariance(ellipse, covariance, d)

    cdef void _covariance(self, const Ellipse *ellipse, double *out, int stride) noexcept nogil:
        """Add spread (W' W)^-1 to `out`, a column of the inverse of W at a time."""
        cdef int d = self.n_columns, i, j, k
        cdef double *column = self._vectors
        cdef double scaled
        for k in range(d):
            memset(column, 0, d * sizeof(double))
            column[k] = 1.0
            unwhiten(whitener_of(ellipse, d), d, column)
            for i in range(k, d):
                scaled = ellipse.spread * column[i]
                for j in range(k, d):
                    out[i * stride + j] += scaled * column[j]

    cdef double _draw_precision(self, Ellipse *ellipse, double dof, Stream *stream) noexcept nogil:
        """Turn the whitener of a scale matrix into that of an inverse-Wishart draw, keeping the
        mean, and return the rise in log det W' W. Bartlett's factor, in reverse order, is lower
        triangular."""
        cdef int d = self.n_columns, j, k
        cdef double *line
        cdef double log_square, rise = 0.0
        for j in range(d):
            line = self._matrix + j * self.stride
            for k in range(j):
                line[k] = normal(stream)
            log_square = M_LN2 + log_gamma_variate(stream, 0.5 * (dof - d + j + 1))
            line[j] = exp(0.5 * log_square)
            rise += log_square
        self.ops.premultiply(whitener_of(ellipse, d), d, self._matrix)
        self.ops.apply(self._matrix, d, bias_of(ellipse), self._vectors)
        memcpy(bias_of(ellipse), self._vectors, d * sizeof(double))
        return rise

    cdef void _set_normal(self, Ellipse *ellipse, double log_det) noexcept nogil:
        ellipse.log_det, ellipse.slope, ellipse.spread = log_det, -0.5, 1.0
        ellipse.offset = 0.5 * (log_det - self.n_columns * LOG_2PI)

    cdef Drift _ellipse_drift(self, const Ellipse *old, const Ellipse *new) noexcept nogil:
        """A whitened row z becomes A z + e. With E = A' A - I, |z|^2 changes by at most
        |E| |z|^2 + 2 |A| |e| |z| + |e|^2, and 2 |z| <= |z|^2 / r + r at a typical radius r.
        The fourth root of the trace of E^4 bounds |E|."""
        cdef int i, j, k, d = self.n_columns, stride = self.stride
        cdef const double *before = whitener_of(old, d)
        cdef double *change = whitener_of(self._ellipse, d)
        cdef double *line
        cdef double *excess = self._matrix
        cdef double *square = self._vectors
        cdef double cell, shift = 0.0, trace = 0.0
        memcpy(change, whitener_of(new, d), d * stride * sizeof(double))
        memset(excess, 0, d * stride * sizeof(double))
        for i in range(d):
            line = change + i * stride
            for k in range(i, -1, -1):
                cell = line[k] = line[k] / before[k * stride + k]
                for j in range(k):
                    line[j] -= cell * before[k * stride + j]
            for k in range(i + 1):
                cell = line[k]
                for j in range(i + 1):
                    excess[k * stride + j] += cell * line[j]
            excess[i * stride + i] -= 1.0
        self.ops.apply(change, d, bias_of(old), square)
        for j in range(d):
            shift += (square[j] - bias_of(new)[j]) * (square[j] - bias_of(new)[j])
        for i in range(d):
            memset(square, 0, d * sizeof(double))
            for k in range(d):
                cell = excess[i * stride + k]
                for j in range(d):
                    square[j] += cell * excess[k * stride + j]
            for j in range(d):
                trace += square[j] * square[j]
        cdef double norm = sqrt(sqrt(trace)), pull = sqrt((1.0 + norm) * shift)
        cdef double radius = sqrt(d + 12.0)
        return Drift(
            norm + pull / radius, 0.5 * (pull * radius + shift) + fabs(new.offset - old.offset)
        )
