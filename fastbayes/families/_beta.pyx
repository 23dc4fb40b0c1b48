"""Columns whose cells are read as successes and failures, under beta priors.

    p_j ~ Beta(strength_j shares_j)        likelihood: p^successes (1 - p)^failures

The records are those of _dirichlet.pyx, with two outcomes in each group.
"""

from libc.math cimport exp, fmin, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._random cimport binomial, log_beta_variate
from fastbayes.core._tile cimport PAD, TILE, Tile
from fastbayes.families._counts cimport Cells, log_factorial
from fastbayes.families._logs cimport Product, log_of, multiply_rising


cdef class BetaKernel(DirichletKernel):
    """A subclass gives `read`, `describe_columns` and `sample_row`."""

    def __init__(self, shares, strength, bint learned, settings=0.0, bint per_row=False):
        super().__init__(np.full(len(strength), 2), np.ravel(shares), strength, learned)
        self._use_pairs(settings, per_row)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef double *base = self._lay_out(tile)
        cdef double *trials = base + TILE
        cdef const double *line = tile.scratch
        cdef const double *weights
        cdef int j, k, row
        for k in range(count):
            memcpy(out + k * TILE, base, TILE * sizeof(double))
        for j in range(self.n_columns):
            for row in range(TILE):
                trials[row] = line[row] + line[TILE + row]
            for k in range(count):
                weights = predictives[k] + self.weights_at
                self.ops.add_rising(out + k * TILE, weights[2 * j], line, 1.0)
                self.ops.add_rising(out + k * TILE, weights[2 * j + 1], line + TILE, 1.0)
                self.ops.add_rising(out + k * TILE, weights[self.outcomes_size + j], trials, -1.0)
            line += 2 * TILE

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef Cells cells = self._read_row(tile, row)
        cdef Product above = Product(1.0, 0.0), below = Product(1.0, 0.0)
        cdef double a, b
        cdef int j
        for j in range(cells.length):
            if not isnan(cells.values[j]):
                a = max(stats[PAD + 2 * j] - cells.first[j], 0.0) + self.prior.data[2 * j]
                b = max(stats[PAD + 2 * j + 1] - cells.second[j], 0.0) + self.prior.data[2 * j + 1]
                multiply_rising(&above, a, cells.first[j])
                multiply_rising(&above, b, cells.second[j])
                multiply_rising(&below, a + b, cells.first[j] + cells.second[j])
                above.log += cells.log_base[j]
        return log_of(&above) - log_of(&below)

    cdef double draw_p(self, Record predictive, int j, Stream *stream) noexcept nogil:
        cdef const double *weights = self.posterior(predictive, j)
        cdef double log_rest
        return fmin(exp(log_beta_variate(stream, weights[0], weights[1], &log_rest)), 1.0)


cdef class BinomialKernel(BetaKernel):
    """The settings are the trials. With `per_row`, the columns' own serve only for results."""

    cdef bint single

    def __init__(self, shares, strength, bint learned, settings, bint per_row=False):
        super().__init__(shares, strength, learned, settings, per_row)
        self.single = not per_row and np.equal(settings, 1).all()

    cdef void read(self, Cells cells) noexcept nogil:
        cdef int at
        for at in range(cells.length):
            cells.first[at], cells.log_base[at] = cells.values[at], 0.0
            cells.second[at] = cells.settings[at] - cells.values[at]
        for at in range(0 if self.single else cells.length):
            cells.log_base[at] = (
                log_factorial(cells.settings[at])
                - log_factorial(cells.first[at]) - log_factorial(cells.second[at])
            )

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        """One trial's predictive is its likelihood at the posterior mean."""
        if self.single:
            self.score(tile, predictives, count, out)
        else:
            BetaKernel.score_predictive(self, tile, predictives, count, out)

    cdef void _results(
        self, Record record, bint predictive, const double *trials, Stream *stream, double *out,
        double *variance,
    ) noexcept nogil:
        """Write a draw, or without a stream the moments."""
        cdef int j
        for j in range(self.n_columns):
            if stream == NULL:
                self._describe_outcome(
                    record, predictive, j, 2 * j, trials[j], out + j, variance + j
                )
            else:
                out[j] = binomial(stream, <int64_t>trials[j], self.draw_p(record, j, stream))

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        self._results(record, predictive, &self.settings[0], NULL, mean, variance)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        self._results(predictive, True, &self.settings[0], stream, row, NULL)

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        cdef const double *trials = &self.settings[0]
        if self.per_row:
            trials = tile.rows + row * tile.stride + self.n_columns
        self._results(predictive, True, trials, stream, out, out + self.n_columns)
