"""Events in an exposure under gamma priors: the Poisson and exponential kernels.

    rate_j ~ Gamma(shape strength_j, mean rates_j)      likelihood: rate^events exp(-rate exposure)

A Poisson cell is some events in an exposure of 1, and an exponential cell is the exposure up to
one event. Each record has a header and then a pair of values per column:

stats       the events and the exposure.
parameters  their coefficients in the log likelihood, log rate and -rate.
predictive  such coefficients, and after all of them the posterior's shape and rate.
"""

from libc.math cimport exp, fmin, isnan, log, log1p

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, exponential, log_gamma_variate, poisson
from fastbayes.core._tile cimport PAD, TILE, Record, Tile, padded
from fastbayes.families._counts cimport Cells, CountKernel, log_factorial
from fastbayes.families._logs cimport Product, log_of, multiply_rising

ctypedef struct Pair:
    double events
    double exposure


cdef inline Pair *_pairs(Record record) noexcept nogil:
    return <Pair *>(record + PAD)


cdef class GammaKernel(CountKernel):
    cdef const double[::1] rates
    cdef Buffer shapes
    cdef Buffer _work

    def __init__(self, rates, strength, bint learned, settings=0.0):
        cdef int j, d = len(rates)
        super().__init__(strength, learned)
        self.rates = np.array(rates, dtype=float)
        self._use_pairs(settings, False)
        self.stats_size = self.parameters_size = PAD + padded(2 * d)
        self.predictive_size = self.seat_size = PAD + padded(4 * d)
        self.shapes, self._work = Buffer(padded(d)), Buffer(padded(d))
        for j in range(padded(d)):
            self.shapes.data[j] = 1.0
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        cdef int j
        for j in range(self.n_columns):
            self.shapes.data[j] = exp(self._shared[j])

    cdef inline Pair _posterior(self, Pair seen, int j) noexcept nogil:
        cdef double shape = self.shapes.data[j]
        return Pair(shape + max(seen.events, 0.0), shape / self.rates[j] + max(seen.exposure, 0.0))

    cdef inline Pair *_posteriors(self, Record predictive) noexcept nogil:
        return _pairs(predictive) + self.n_columns

    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil:
        cdef const Pair *seen = _pairs(stats)
        cdef double *rises = self._work.data
        cdef double shape
        cdef int j
        for j in range(self.n_columns):
            rises[j] = seen[j].events
        self.ops.rising(self.shapes.data, rises, padded(self.n_columns), rises)
        for j in range(self.n_columns):
            shape = self.shapes.data[j]
            groups[j] += (
                rises[j] - shape * log1p(max(seen[j].exposure, 0.0) * self.rates[j] / shape)
                - seen[j].events * log(self._posterior(seen[j], j).exposure)
            )

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Pair posterior
        cdef double log_rate
        cdef int j
        for j in range(self.n_columns):
            posterior = self._posterior(_pairs(stats)[j], j)
            log_rate = log_gamma_variate(stream, posterior.events) - log(posterior.exposure)
            _pairs(parameters)[j] = Pair(log_rate, -exp(log_rate))


cdef class PoissonKernel(GammaKernel):
    """The predictive is negative binomial."""

    cdef void read(self, Cells cells) noexcept nogil:
        cdef int at
        for at in range(cells.length):
            cells.first[at], cells.second[at] = cells.values[at], 1.0
            cells.log_base[at] = -log_factorial(cells.values[at])

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef Pair posterior
        cdef int j
        for j in range(self.n_columns):
            posterior = self._posteriors(predictive)[j] = self._posterior(_pairs(stats)[j], j)
            _pairs(predictive)[j] = Pair(
                -log1p(posterior.exposure), -posterior.events * log1p(1.0 / posterior.exposure)
            )

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef int j, k
        self.score(tile, predictives, count, out)
        for k in range(count):
            for j in range(self.n_columns):
                self.ops.add_rising(
                    out + k * TILE, self._posteriors(predictives[k])[j].events,
                    tile.scratch + 2 * j * TILE, 1.0,
                )

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef Product product = Product(1.0, 0.0)
        cdef Pair rest
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                rest = _pairs(stats)[j]
                rest = self._posterior(Pair(rest.events - cells[j], rest.exposure - 1.0), j)
                multiply_rising(&product, rest.events, cells[j])
                product.log -= (
                    log_factorial(cells[j]) + cells[j] * log1p(rest.exposure)
                    + rest.events * log1p(1.0 / rest.exposure)
                )
        return log_of(&product)

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef const Pair *posterior = self._posteriors(record)
        cdef int j
        for j in range(self.n_columns):
            if predictive:
                mean[j] = posterior[j].events / posterior[j].exposure
                variance[j] = mean[j] * (1.0 + 1.0 / posterior[j].exposure)
            else:
                mean[j] = variance[j] = -_pairs(record)[j].exposure

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef const Pair *posterior = self._posteriors(predictive)
        cdef double rate
        cdef int j
        for j in range(self.n_columns):
            rate = exp(log_gamma_variate(stream, posterior[j].events)) / posterior[j].exposure
            row[j] = poisson(stream, fmin(rate, 1e18))


cdef class ExponentialKernel(GammaKernel):
    """The predictive is Lomax. A cell counts as at least its column's setting."""

    cdef void read(self, Cells cells) noexcept nogil:
        cdef int at
        for at in range(cells.length):
            cells.first[at], cells.log_base[at] = 1.0, 0.0
            cells.second[at] = max(cells.values[at], cells.settings[at])

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef Pair posterior
        cdef int j
        for j in range(self.n_columns):
            posterior = self._posteriors(predictive)[j] = self._posterior(_pairs(stats)[j], j)
            _pairs(predictive)[j] = Pair(log(posterior.events / posterior.exposure), 0.0)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef Pair posterior
        cdef int j, k
        self.score(tile, predictives, count, out)
        for k in range(count):
            for j in range(self.n_columns):
                posterior = self._posteriors(predictives[k])[j]
                self.ops.add_log1p(
                    out + k * TILE, tile.scratch + (2 * j + 1) * TILE, 1.0 / posterior.exposure,
                    -posterior.events - 1.0,
                )

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double total = 0.0, wait
        cdef Pair rest
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                wait, rest = max(cells[j], self.settings[j]), _pairs(stats)[j]
                rest = self._posterior(Pair(rest.events - 1.0, rest.exposure - wait), j)
                total += log(rest.events / rest.exposure)
                total -= (rest.events + 1.0) * log1p(wait / rest.exposure)
        return total

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        """Where the shape is too small for a moment to exist, the scale stands in."""
        cdef const Pair *posterior = self._posteriors(record)
        cdef double shape
        cdef int j
        for j in range(self.n_columns):
            if predictive:
                shape = posterior[j].events
                mean[j] = posterior[j].exposure / max(shape - 1.0, min(shape, 1.0))
                variance[j] = mean[j] * mean[j] * max(shape, 1.0) / max(shape - 2.0, 1.0)
            else:
                mean[j] = -1.0 / _pairs(record)[j].exposure
                variance[j] = mean[j] * mean[j]

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef const Pair *posterior = self._posteriors(predictive)
        cdef int j
        for j in range(self.n_columns):
            row[j] = exponential(stream) * posterior[j].exposure * exp(
                fmin(-log_gamma_variate(stream, posterior[j].events), 200.0)
            )
