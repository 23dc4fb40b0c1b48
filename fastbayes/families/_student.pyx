"""Student's t with v degrees of freedom, as a Gaussian whose rows each have a weight.

    w ~ Gamma(v / 2, rate v / 2)        x ~ N(mean, covariance / w)

Given the weights, the normal-inverse-Wishart prior of _wishart.pyx is conjugate. Scores integrate
them out. Rounding adds trace(D covariance^-1) to a row's squared distance.
"""

from libc.math cimport fmax, log, log1p
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._matrix cimport Ellipse, Moments
from fastbayes.core._random cimport Stream
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport TILE, Record, Tile
from fastbayes.families._holes cimport fill_holes, log_filling
from fastbayes.families._logs cimport LOG_PI
from fastbayes.families._wishart cimport WishartKernel

# The header of the statistics.
ctypedef struct Weighed:
    double count
    double weight
    double log_weights


cdef class StudentKernel(WishartKernel):
    cdef double tail_dof
    cdef double[::1] weights

    def __init__(self, double tail_dof, resolution, scale=None, kappa=1.0, dof=0.0):
        super().__init__(resolution, scale, kappa, dof)
        self.tail_dof, self.weights = tail_dof, np.ones(0)
        self.collapsible = self.bounded = False
        self.has_latents = True

    def use_rows(self, rows):
        super().use_rows(rows)
        self.weights = np.ones(rows.source_count)

    cdef inline double _weight(self, const Tile *tile, int row) noexcept nogil:
        return self.weights[tile.index[row]] if self.weights.shape[0] else 1.0

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        cdef double weights[TILE]
        cdef int row
        for row in range(TILE):
            weights[row] = self._weight(tile, row) if row < tile.count else 1.0
        self._accumulate(tile, labels, weights, table)
        choice_kernels().log(weights, TILE)
        for row in range(tile.count):
            (<Weighed *>(table + self.stats_at(labels[row]))).log_weights += weights[row]

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        self._add_row(tile, row, sign, sign * self._weight(tile, row), stats)
        (<Weighed *>stats).log_weights += sign * log(self._weight(tile, row))

    cdef void merge(self, double *into, Record other) noexcept nogil:
        cdef double pooled = (<Weighed *>into).log_weights + (<const Weighed *>other).log_weights
        WishartKernel.merge(self, into, other)
        (<Weighed *>into).log_weights = pooled

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        WishartKernel.temper(self, stats, factor)
        (<Weighed *>stats).log_weights *= factor

    cdef void _set_tails(self, Ellipse *ellipse, double rounding) noexcept nogil:
        cdef double v = self.tail_dof, power = 0.5 * (v + self.n_columns)
        ellipse.slope, ellipse.curvature = -power, 1.0 / (v + rounding)
        ellipse.spread = v / fmax(v - 2.0, 1.0)
        ellipse.offset = (
            log_gamma(power) - log_gamma(0.5 * v) - power * log1p(rounding / v)
            + 0.5 * (ellipse.log_det - self.n_columns * (log(v) + LOG_PI))
        )

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        WishartKernel.draw(self, stats, parameters, stream)
        self._set_tails(<Ellipse *>parameters, self._rounding_trace(parameters))

    cdef void normalise(self, double *parameters) noexcept nogil:
        self._set_tails(<Ellipse *>parameters, 0.0)

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        self._score(tile, parameters, count, True, out)

    cdef void draw_latents(
        self, Tile *tile, const int32_t *labels, Record parameters, Stream *stream
    ) noexcept nogil:
        cdef int row
        for row in range(tile.count if self.weights.shape[0] else 0):
            self.weights[tile.index[row]] = fill_holes(
                tile.rows + row * tile.stride, self.n_columns,
                <const Ellipse *>(parameters + self.parameters_at(labels[row])),
                True, stream, tile.scratch, tile.scratch + self.stride,
            )
            if self.holes is not None and self.holes.in_row(tile, row):
                self.holes.keep(tile, row, tile.scratch)

    cdef double log_latents(
        self, Tile *tile, const int32_t *labels, Record parameters
    ) noexcept nogil:
        cdef double total = 0.0
        cdef int row
        for row in range(tile.count):
            total += log_filling(
                tile, row, self.n_columns, self.holes,
                <const Ellipse *>(parameters + self.parameters_at(labels[row])),
                self._weight(tile, row),
            )
        return total

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        """Of the rows and their weights."""
        cdef const Weighed *seen = <const Weighed *>stats
        cdef double half = 0.5 * self.tail_dof
        return (
            WishartKernel.log_marginal(self, stats, parameters)
            + (0.5 * self.n_columns + half - 1.0) * seen.log_weights - half * seen.weight
            + seen.count * (half * log(half) - log_gamma(half))
        )

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        """The density under the parameters. A prior draw can lie anywhere, so for no rows it is
        the predictive of a row of weight 1."""
        if parameters == NULL or (<const Moments *>stats).count == 0:
            WishartKernel.predict(self, stats, parameters, predictive)
        else:
            memcpy(predictive, parameters, self.parameters_size * sizeof(double))
            self.normalise(predictive)
