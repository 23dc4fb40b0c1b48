"""Gaussians that share one covariance, under the priors of _wishart.pyx.

    covariance ~ InvWishart(dof, scale)     mean_k ~ N(0, covariance / kappa)

The covariance is a shared parameter, kept as an ellipse after the prior, and every other move
conditions on it. It is drawn with the means integrated out, and they are then drawn afresh.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse, Moments, bias_of, moments_size, scatter_of, whitener_of
from fastbayes.core._random cimport Stream, normal
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, Record, Tile
from fastbayes.families._wishart cimport WishartKernel


cdef extern from * nogil:
    """
    #define FB_KERNELS "tied_kernels.h"
    #include "each_target.h"
    #define fb_score_tied(target, ...) (*FB_PICK(score_tied, target))(__VA_ARGS__)
    #define fb_add_products(target, ...) (*FB_PICK(add_products, target))(__VA_ARGS__)
    #define fb_defer(target, ...) (*FB_PICK(accumulate_deferred, target))(__VA_ARGS__)
    """
    void fb_score_tied(
        int target, const double *columns, int d, Record *ellipses, int count, double *white,
        double *out,
    )
    void fb_add_products(int target, const double *vectors, int rank, int d, double *matrix)
    void fb_defer(
        int target, const Tile *tile, int d, const int32_t *labels, double *table, int size
    )

# The header of the statistics. A large scatter matrix is slow to pass over, so rows wait after it
# and enter it several at a time.
ctypedef struct Deferred:
    double count
    double weight
    double n_waiting


cdef class TiedKernel(WishartKernel):
    cdef Ellipse *common
    cdef double _rounding_penalty
    cdef Buffer _precision
    cdef Buffer _zeros

    def __init__(self, resolution, scale=None, kappa=1.0, dof=0.0):
        super().__init__(resolution, scale, kappa, dof)
        cdef int d = self.n_columns
        self.student_predictive, self.seat_size = False, self.predictive_size
        self.stats_size += PAD * self.stride
        self.score_cost = 2 * d + d * d / 16.0
        self.scratch_size = max(self.scratch_size, d * TILE)
        self._precision, self._zeros = Buffer(d * self.stride), Buffer(d * self.stride)
        prior, size = self.shared, len(self.shared)
        self._allocate_prior(self.parameters_size)
        self.shared[:size] = prior
        self.common = <Ellipse *>(self._shared + <Py_ssize_t>size)
        self._start_common(self.common, self.scale, self.prior.dof)
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        WishartKernel.refresh(self)
        if self.common != NULL:
            self._write_precision(self.common, self._precision.data)
            self._rounding_penalty = 0.5 * self._rounding_trace(<Record>self.common)

    cdef void _accumulate_whole(
        self, Tile *tile, const int32_t *labels, const double *weights, double *table
    ) noexcept nogil:
        fb_defer(target(), tile, self.n_columns, labels, table, self.stats_at(1))

    cdef void _add_waiting(self, Record stats, double *matrix) noexcept nogil:
        cdef int rank = <int>(<const Deferred *>stats).n_waiting, d = self.n_columns
        fb_add_products(target(), stats + moments_size(d), rank, d, matrix)

    cdef void merge(self, double *into, Record other) noexcept nogil:
        cdef double n_waiting = (<Deferred *>into).n_waiting
        WishartKernel.merge(self, into, other)
        (<Deferred *>into).n_waiting = n_waiting
        self._add_waiting(other, scatter_of(<Moments *>into, self.n_columns))

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        self._add_waiting(stats, scatter_of(<Moments *>stats, self.n_columns))
        (<Deferred *>stats).n_waiting = 0
        WishartKernel.temper(self, stats, factor)

    cdef void _centre(self, Record stats, double *record, double inflation) noexcept nogil:
        """A normal about the posterior mean, with a multiple of the common covariance."""
        cdef const Moments *moments = <const Moments *>stats
        cdef Ellipse *ellipse = <Ellipse *>record
        cdef int j, d = self.n_columns
        cdef double pull = moments.weight / (self.prior.kappa + moments.weight)
        # Until the covariance changes, a record that is reused has it already.
        if not _same_whitener(ellipse, self.common, d):
            memcpy(ellipse, self.common, self.parameters_size * sizeof(double))
        self._mean_of(stats, self._mean)
        for j in range(d):
            self._mean[j] *= pull
        self.ops.apply(whitener_of(self.common, d), d, self._mean, bias_of(ellipse))
        ellipse.offset = self.common.offset - 0.5 * d * log(inflation)
        ellipse.slope, ellipse.spread = -0.5 / inflation, inflation

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double error = 1.0 / sqrt(self.prior.kappa + (<const Moments *>stats).weight)
        cdef int j
        self._centre(stats, parameters, 1.0)
        for j in range(self.n_columns):
            bias_of(<Ellipse *>parameters)[j] += error * normal(stream)
        (<Ellipse *>parameters).offset -= self._rounding_penalty

    cdef void _score_whole(
        self, Tile *tile, Record *ellipses, int count, bint student, double *out
    ) noexcept nogil:
        cdef int first = 0, stop, d = self.n_columns
        while first < count:
            stop = first + 1
            while stop < count and _same_whitener(
                <const Ellipse *>ellipses[first], <const Ellipse *>ellipses[stop], d
            ):
                stop += 1
            fb_score_tied(
                target(), tile.columns, d, ellipses + first, stop - first, tile.scratch,
                out + first * TILE,
            )
            first = stop

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        cdef int i, j, k, d = self.n_columns
        cdef double weight, shrunk, n_rows = 0.0
        memcpy(self._matrix, self.scale, d * self.stride * sizeof(double))
        for k in range(count):
            weight = (<const Moments *>stats[k]).weight
            n_rows += weight
            self.ops.centre(<const Moments *>stats[k], d, self._matrix, self._matrix, self._mean)
            self._add_waiting(stats[k], self._matrix)
            for i in range(d):
                shrunk = self._mean[i] * self.prior.kappa * weight / (self.prior.kappa + weight)
                for j in range(i, d):
                    self._matrix[i * self.stride + j] += shrunk * self._mean[j]
        for j in range(d):
            self._matrix[j * (self.stride + 1)] += n_rows * self._rounding.data[j]
        self._draw_common(self.common, self.prior.dof + n_rows, stream)
        self._rounding_penalty = 0.5 * self._rounding_trace(<Record>self.common)
        for k in range(count):
            self.draw(stats[k], <double *>parameters[k], stream)
        if self.learned:
            self._update_kappa(parameters, count, stream)
            self._update_scale(<Record *>&self.common, 1, stream)
        self.refresh()

    cdef double log_prior_shared(self) noexcept nogil:
        return WishartKernel.log_prior_shared(self) + self._log_inverse_wishart(
            self.common, self._precision.data, self.scale, self._log_det_scale, self.prior.dof
        )

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double weight = (<const Moments *>stats).weight
        cdef double kept = self.prior.kappa / (self.prior.kappa + weight)
        cdef int d = self.n_columns
        self.ops.centre(<const Moments *>stats, d, self._zeros.data, self._matrix, self._mean)
        self._add_waiting(stats, self._matrix)
        self.ops.apply(whitener_of(self.common, d), d, self._mean, self._vectors)
        return weight * (self.common.offset - self._rounding_penalty) + 0.5 * (
            d * log(kept) - self._trace(self._precision.data, self._matrix)
            - kept * weight * _square(self._vectors, d)
        )

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef double kappa = self.prior.kappa + (<const Moments *>stats).weight
        self._centre(stats, predictive, 1.0 + 1.0 / kappa)

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        self.predict(stats, NULL, seat)
        (<Ellipse *>seat).offset -= self._rounding_penalty

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        """Leaving a row out inflates both its residual and the variance by this factor."""
        cdef double inflation = 1.0 + 1.0 / ((<const Moments *>stats).weight - 1 + self.prior.kappa)
        cdef double *white = tile.scratch
        cdef int j, d = self.n_columns
        self.ops.apply(whitener_of(self.common, d), d, tile.rows + row * tile.stride, white)
        for j in range(d):
            white[j] -= bias_of(<const Ellipse *>seat)[j]
        return self.common.offset - self._rounding_penalty - 0.5 * (
            d * log(inflation) + inflation * _square(white, d)
        )


cdef inline bint _same_whitener(const Ellipse *a, const Ellipse *b, int d) noexcept nogil:
    """Two draws never agree in both numbers."""
    return a.log_det == b.log_det and whitener_of(a, d)[0] == whitener_of(b, d)[0]


cdef inline double _square(const double *vector, int d) noexcept nogil:
    cdef double total = 0.0
    cdef int j
    for j in range(d):
        total += vector[j] * vector[j]
    return total
