"""A Gaussian with a known standard deviation s, the same in every column.

    mean_j ~ N(0, prior_variance_j)        x_j ~ N(mean_j, s^2)

s is 1, or a per-row value that follows the modelled columns. Rows are weighted by 1 / s^2.
"""

from libc.math cimport log, sqrt
from libc.string cimport memcpy

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._matrix cimport Ellipse, bias_of, matrix_kernels, whitener_of
from fastbayes.core._random cimport Stream, normal
from fastbayes.core._tile cimport PAD, TILE, Record, Tile, padded
from fastbayes.families._elliptical cimport LOG_2PI
from fastbayes.families._kernel cimport Kernel

# Followed by two vectors: an origin (the first row), and the weighted sum of x - origin.
ctypedef struct Sums:
    double count
    double weight
    double log_weights
    double squares


cdef class KnownSdKernel(Kernel):
    """A record is an ellipse with a diagonal whitener for s = 1, then the mean and its variance."""

    cdef bint per_row
    cdef int stride
    cdef Buffer prior_variance

    def __init__(self, prior_variance, bint per_row):
        cdef int j, d = len(prior_variance)
        self.n_columns, self.stride, self.per_row = d, padded(d), per_row
        self.collapsible, self.score_cost = True, 2 * d
        self.stats_size = PAD + 2 * self.stride
        self.parameters_size = self.predictive_size = self.seat_size = PAD + 4 * self.stride
        self.scratch_size = TILE
        self.prior_variance = Buffer(d)
        for j in range(d):
            self.prior_variance.data[j] = prior_variance[j]

    cdef inline double *_mean(self, Record record) noexcept nogil:
        return <double *>record + PAD + 2 * self.stride

    cdef inline double *_variance(self, Record record) noexcept nogil:
        return self._mean(record) + self.stride

    cdef inline double _noise(self, const double *row) noexcept nogil:
        return row[self.n_columns] * row[self.n_columns] if self.per_row else 1.0

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef Sums *sums = <Sums *>stats
        cdef double *origin = stats + PAD
        cdef double *total = origin + self.stride
        cdef double weight = sign / self._noise(cells), delta
        cdef int j
        if sums.count == 0:
            memcpy(origin, cells, self.n_columns * sizeof(double))
        for j in range(self.n_columns):
            delta = cells[j] - origin[j]
            total[j] += weight * delta
            sums.squares += weight * delta * delta
        sums.count += sign
        sums.weight += weight
        if self.per_row:
            sums.log_weights -= sign * log(self._noise(cells))

    cdef void merge(self, double *into, Record other) noexcept nogil:
        cdef Sums *sums = <Sums *>into
        cdef const Sums *added = <const Sums *>other
        cdef double gap, total
        cdef int j
        if sums.count == 0:
            memcpy(into, other, self.stats_size * sizeof(double))
            return
        for j in range(self.n_columns):
            gap, total = other[PAD + j] - into[PAD + j], other[PAD + self.stride + j]
            into[PAD + self.stride + j] += total + added.weight * gap
            sums.squares += gap * (2.0 * total + added.weight * gap)
        sums.count += added.count
        sums.weight += added.weight
        sums.log_weights += added.log_weights
        sums.squares += added.squares

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        cdef int at
        for at in range(PAD):
            stats[at] *= factor
        for at in range(PAD + self.stride, self.stats_size):
            stats[at] *= factor

    cdef void _condition(self, Record stats, double *record) noexcept nogil:
        cdef double weight = (<const Sums *>stats).weight
        cdef double *variance = self._variance(record)
        cdef int j
        for j in range(self.n_columns):
            variance[j] = 1.0 / (1.0 / self.prior_variance.data[j] + weight)
            self._mean(record)[j] = variance[j] * (
                weight * stats[PAD + j] + stats[PAD + self.stride + j]
            )

    cdef void _set_ellipse(self, double *record) noexcept nogil:
        cdef Ellipse *ellipse = <Ellipse *>record
        cdef double *diagonal = whitener_of(ellipse, self.n_columns)
        cdef int j
        ellipse.offset, ellipse.slope = -0.5 * self.n_columns * LOG_2PI, -0.5
        for j in range(self.n_columns):
            diagonal[j] = 1.0 / sqrt(1.0 + self._variance(record)[j])
            bias_of(ellipse)[j] = diagonal[j] * self._mean(record)[j]
            ellipse.offset += log(diagonal[j])

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef int j
        self._condition(stats, parameters)
        for j in range(self.n_columns):
            self._mean(parameters)[j] += sqrt(self._variance(parameters)[j]) * normal(stream)
            self._variance(parameters)[j] = 0.0
        self._set_ellipse(parameters)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        self._condition(stats, predictive)
        self._set_ellipse(predictive)

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef int k, row, d = self.n_columns
        matrix_kernels().score_axes(tile.columns, d, parameters, count, out)
        if not self.per_row:
            return
        cdef double peak = -0.5 * d * LOG_2PI
        cdef double weights[TILE]
        cdef double peaks[TILE]
        for row in range(TILE):
            weights[row] = 1.0 / self._noise(tile.rows + row * tile.stride)
            peaks[row] = weights[row]
        choice_kernels().log(peaks, TILE)
        for k in range(count):
            for row in range(TILE):
                out[row] = peak + 0.5 * d * peaks[row] + (out[row] - peak) * weights[row]
            out += TILE

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef int j, k, row, d = self.n_columns
        if not self.per_row:
            matrix_kernels().score_axes(tile.columns, d, predictives, count, out)
            return
        cdef const double *sd = tile.columns + d * TILE
        cdef double *variances = tile.scratch
        cdef double mean, variance, delta
        for k in range(count):
            for row in range(TILE):
                out[row] = -0.5 * d * LOG_2PI
            for j in range(d):
                mean, variance = self._mean(predictives[k])[j], self._variance(predictives[k])[j]
                for row in range(TILE):
                    variances[row] = variance + sd[row] * sd[row]
                    delta = tile.columns[j * TILE + row] - mean
                    out[row] -= 0.5 * delta * delta / variances[row]
                choice_kernels().log(variances, TILE)
                choice_kernels().add_scaled(out, variances, -0.5)
            out += TILE

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef const Sums *sums = <const Sums *>stats
        cdef int j, d = self.n_columns
        if sums.count == 0:
            return 0.0
        cdef double twice = d * (sums.log_weights - sums.count * LOG_2PI) - sums.squares
        cdef double shift, mean, widening
        for j in range(d):
            shift = stats[PAD + self.stride + j] / sums.weight
            mean, widening = stats[PAD + j] + shift, 1.0 + sums.weight * self.prior_variance.data[j]
            twice += sums.weight * (shift * shift - mean * mean / widening) - log(widening)
        return 0.5 * twice

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        """Leaving a row out scales its residual by s^2 / (s^2 - the mean's variance)."""
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double noise = self._noise(cells), twice = -self.n_columns * LOG_2PI, rest, delta
        cdef int j
        for j in range(self.n_columns):
            rest = max(noise - self._variance(seat)[j], 1e-16 * noise)
            delta = cells[j] - self._mean(seat)[j]
            twice += log(rest / noise / noise) - delta * delta / rest
        return 0.5 * twice

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        cdef int j, d = self.n_columns
        for j in range(d):
            mean[j] = self._mean(predictive)[j]
            covariance[j * d + j] = 1.0 + self._variance(predictive)[j]

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef int j
        for j in range(self.n_columns):
            row[j] = self._mean(predictive)[j] + normal(stream) * sqrt(
                1.0 + self._variance(predictive)[j]
            )
