"""A Gaussian with a known standard deviation s, the same in every column.

    mean_j ~ N(0, prior_variance_j)        x_j ~ N(mean_j, s^2)

s is 1, or a per-row value that follows the modelled columns. Rows are weighted by 1 / s^2.
"""

from libc.math cimport isnan, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._matrix cimport Ellipse
from fastbayes.core._random cimport Stream, normal
from fastbayes.core._tile cimport PAD, TILE, Record, Tile
from fastbayes.families._axes cimport BIAS, DIAGONAL, TERMS, AxesKernel, Axis
from fastbayes.families._counts cimport Tally
from fastbayes.families._kernel cimport Kernel
from fastbayes.families._logs cimport LOG_2PI

# A record scores as parameters with s = 1, and has these lines too.
cdef enum:
    MEAN = TERMS + 1
    UNCERTAINTY = TERMS + 2  # the variance of the mean


cdef class KnownSdKernel(AxesKernel):
    cdef bint per_row
    cdef const double[::1] prior_variance

    def __init__(self, prior_variance, bint per_row):
        super().__init__(len(prior_variance))
        self.prior_variance = np.array(prior_variance, dtype=float)
        self.per_row, self.bounded, self.scratch_size = per_row, not per_row, 2 * TILE
        self.parameters_size = PAD + (UNCERTAINTY + 1) * self.stride
        self.predictive_size = self.seat_size = self.parameters_size

    cdef inline double _noise(self, const double *row) noexcept nogil:
        return row[self.n_columns] * row[self.n_columns] if self.per_row else 1.0

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        Kernel.accumulate(self, tile, labels, table)

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double noise = self._noise(cells)
        cdef int j, n_seen = 0
        self.ops.add_row(cells, self.n_columns, sign / noise, stats)
        for j in range(self.n_columns):
            n_seen += not isnan(cells[j])
        (<Tally *>stats).count += sign
        (<Tally *>stats).log_base -= 0.5 * sign * n_seen * (
            LOG_2PI + log(noise) if self.per_row else LOG_2PI
        )

    cdef void _condition(self, Record stats, double *record) noexcept nogil:
        cdef double variance
        cdef Axis seen
        cdef int j
        for j in range(self.n_columns):
            seen = self.axis(stats, j)
            variance = 1.0 / (1.0 / self.prior_variance[j] + seen.weight)
            self.line(record, UNCERTAINTY)[j] = variance
            self.line(record, MEAN)[j] = variance * seen.weight * seen.mean

    cdef void _set_axes(self, double *record) noexcept nogil:
        cdef Ellipse *header = <Ellipse *>record
        cdef double root
        cdef int j
        header.offset, header.slope = 0.0, -0.5
        for j in range(self.n_columns):
            root = 1.0 / sqrt(1.0 + self.line(record, UNCERTAINTY)[j])
            self.line(record, DIAGONAL)[j] = root
            self.line(record, BIAS)[j] = root * self.line(record, MEAN)[j]
            self.line(record, TERMS)[j] = log(root) - 0.5 * LOG_2PI
            header.offset += self.line(record, TERMS)[j]

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double *uncertainty = self.line(parameters, UNCERTAINTY)
        cdef int j
        self._condition(stats, parameters)
        for j in range(self.n_columns):
            self.line(parameters, MEAN)[j] += sqrt(uncertainty[j]) * normal(stream)
            uncertainty[j] = 0.0
        self._set_axes(parameters)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        self._condition(stats, predictive)
        self._set_axes(predictive)

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef int j, row, d = self.n_columns
        AxesKernel.score(self, tile, parameters, count, out)
        if not self.per_row:
            return
        cdef double weights[TILE]
        cdef double log_weights[TILE]
        cdef double half_seen[TILE]
        for row in range(TILE):
            weights[row] = log_weights[row] = 1.0 / self._noise(tile.rows + row * tile.stride)
            half_seen[row] = 0.0
        for j in range(d):
            for row in range(TILE):
                half_seen[row] += 0.0 if isnan(tile.columns[j * TILE + row]) else 0.5
        choice_kernels().log(log_weights, TILE)
        for _ in range(count):
            for row in range(TILE):
                out[row] = (out[row] + half_seen[row] * LOG_2PI) * weights[row]
                out[row] += half_seen[row] * (log_weights[row] - LOG_2PI)
            out += TILE

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        if not self.per_row:
            AxesKernel.score(self, tile, predictives, count, out)
            return
        cdef const double *sd = tile.columns + self.n_columns * TILE
        cdef double *variances = tile.scratch
        cdef double *squares = variances + TILE
        cdef double mean, uncertainty, delta, term
        cdef int j, k, row
        memset(out, 0, count * TILE * sizeof(double))
        for k in range(count):
            for j in range(self.n_columns):
                mean = self.line(predictives[k], MEAN)[j]
                uncertainty = self.line(predictives[k], UNCERTAINTY)[j]
                for row in range(TILE):
                    variances[row] = uncertainty + sd[row] * sd[row]
                    delta = tile.columns[j * TILE + row] - mean
                    squares[row] = delta * delta / variances[row]
                choice_kernels().log(variances, TILE)
                for row in range(TILE):
                    term = squares[row] + variances[row] + LOG_2PI
                    out[row] -= 0.0 if isnan(term) else 0.5 * term
            out += TILE

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double widening, total = (<const Tally *>stats).log_base
        cdef Axis seen
        cdef int j
        for j in range(self.n_columns):
            seen = self.axis(stats, j)
            widening = 1.0 + seen.weight * self.prior_variance[j]
            total -= 0.5 * (
                seen.scatter + seen.weight * seen.mean * seen.mean / widening + log(widening)
            )
        return total

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        """Leaving a row out scales its residual by s^2 / (s^2 - the mean's variance)."""
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double noise = self._noise(cells), twice = 0.0, rest, delta
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                rest = max(noise - self.line(seat, UNCERTAINTY)[j], 1e-16 * noise)
                delta = cells[j] - self.line(seat, MEAN)[j]
                twice += log(rest / noise / noise) - delta * delta / rest - LOG_2PI
        return 0.5 * twice

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef int j
        for j in range(self.n_columns):
            mean[j], variance[j] = self.line(record, MEAN)[j], 1 + self.line(record, UNCERTAINTY)[j]

    cdef void _sample(
        self, Record predictive, double noise, Stream *stream, double *row
    ) noexcept nogil:
        cdef int j
        for j in range(self.n_columns):
            row[j] = self.line(predictive, MEAN)[j] + normal(stream) * sqrt(
                noise + self.line(predictive, UNCERTAINTY)[j]
            )

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        self._sample(predictive, 1.0, stream, row)

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        if stream == NULL:
            Kernel.fill(self, tile, row, predictive, stream, out)
        else:
            self._sample(predictive, self._noise(tile.rows + row * tile.stride), stream, out)
