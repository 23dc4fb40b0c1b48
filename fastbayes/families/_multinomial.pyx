"""Rows of counts over all the columns, under the Dirichlet prior of _dirichlet.pyx.

The counts stay in a CSR matrix, and a row's cells in the tile say where: see csrc/bag_kernels.h.
"""

from libc.math cimport exp, fmin
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memset

import numpy as np

from fastbayes.core._random cimport Stream, binomial, log_beta_variate
from fastbayes.core._special cimport log_gamma
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, Record, Tile
from fastbayes.families._counts cimport Tally, log_factorial
from fastbayes.families._dirichlet cimport DirichletKernel
from fastbayes.families._logs cimport Product, log_of, multiply_rising
from fastbayes.rows._source cimport Rows


cdef extern from * nogil:
    """
    #define FB_KERNELS "bag_kernels.h"
    #include "each_target.h"
    #define fb_score_bags(target, ...) (*FB_PICK(score_bags, target))(__VA_ARGS__)
    """
    ctypedef struct Bag "fb_bag":
        double outcomes
        double counts
        double length
        double trials
        double log_base

    const Bag *_bag "fb_bag_at"(const Tile *tile, int row)
    const int32_t *_outcomes "fb_outcomes"(const Bag *bag)
    const double *_counts "fb_counts"(const Bag *bag)
    void fb_score_bags(
        int target, const Tile *tile, Record *predictives, int count, double *out
    )


cdef inline double _log_factorial(double x) noexcept nogil:
    return log_factorial(x) if x < 1e9 and x == <int>x else log_gamma(x + 1.0)


def bags(const int64_t[::1] starts, const int32_t[::1] outcomes, const double[::1] counts):
    """Return the rows of a CSR matrix that has been checked."""
    cells = np.empty((len(starts) - 1, sizeof(Bag) // sizeof(double)))
    cdef double[:, ::1] lines = cells
    cdef const int32_t *outcomes_at = &outcomes[0] if len(outcomes) else NULL
    cdef const double *counts_at = &counts[0] if len(counts) else NULL
    cdef double trials, log_ways
    cdef Py_ssize_t row, at
    with nogil:
        for row in range(lines.shape[0]):
            trials = log_ways = 0.0
            for at in range(starts[row], starts[row + 1]):
                trials += counts[at]
                log_ways -= _log_factorial(counts[at])
            (<Bag *>&lines[row, 0])[0] = Bag(
                <uintptr_t>outcomes_at + starts[row] * sizeof(int32_t),
                <uintptr_t>counts_at + starts[row] * sizeof(double),
                starts[row + 1] - starts[row], trials, log_ways + _log_factorial(trials),
            )
    return Rows(tuple(cells.T), owner=(outcomes, counts), gappy=False)


cdef class MultinomialKernel(DirichletKernel):
    """A predictive has no logs, which sparse rows would seldom read. `trials` is the total of a
    row in results."""

    def __init__(self, shares, strength, bint learned, double trials):
        super().__init__([len(shares)], shares, strength, learned)
        self.n_columns, self.trials = self.n_outcomes, trials
        self.score_cost = 40 * min(trials, self.n_outcomes)  # each count is a scattered read
        self.weights_at, self.scratch_size = PAD, TILE
        self.predictive_size = self.seat_size = PAD + self.table_size

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const Bag *bag = _bag(tile, row)
        cdef int at
        for at in range(<int>bag.length):
            stats[PAD + _outcomes(bag)[at]] += sign * _counts(bag)[at]
        (<Tally *>stats).count += sign
        (<Tally *>stats).log_base += sign * bag.log_base

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef const Bag *bag
        cdef const double *logs
        cdef double total
        cdef int k, row, at
        memset(out, 0, count * TILE * sizeof(double))
        for k in range(count):
            logs = parameters[k] + PAD
            for row in range(tile.count):
                bag = _bag(tile, row)
                total = bag.log_base
                for at in range(<int>bag.length):
                    total += _counts(bag)[at] * logs[_outcomes(bag)[at]]
                out[k * TILE + row] = total

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        self._weigh(stats, predictive)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef double *trials = tile.scratch
        cdef int k, row
        for row in range(TILE):
            trials[row] = _bag(tile, row).trials if row < tile.count else 0.0
        # The targets are numbered by the log of their lanes, and idle lanes are not free.
        cdef int narrowest = min(target(), (count > 1) + (count > 2) + (count > 4))
        fb_score_bags(narrowest, tile, predictives, count, out)
        for k in range(count):
            self.ops.add_rising(
                out + k * TILE, predictives[k][PAD + self.outcomes_size], trials, -1.0
            )

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const Bag *bag = _bag(tile, row)
        cdef Product above = Product(1.0, bag.log_base), below = Product(1.0, 0.0)
        cdef double others
        cdef int at, outcome
        for at in range(<int>bag.length):
            outcome = _outcomes(bag)[at]
            others = max(stats[PAD + outcome] - _counts(bag)[at], 0.0)
            multiply_rising(&above, others + self.prior.data[outcome], _counts(bag)[at])
        multiply_rising(&below, seat[PAD + self.outcomes_size] - bag.trials, bag.trials)
        return log_of(&above) - log_of(&below)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        """Each outcome takes a beta-binomial share of the trials that remain."""
        cdef const double *weights = predictive + PAD
        cdef double rest = weights[self.outcomes_size], log_p, log_rest
        cdef int64_t trials = <int64_t>self.trials
        cdef int at, last = self.n_outcomes - 1
        memset(row, 0, self.n_outcomes * sizeof(double))
        for at in range(last):
            if trials == 0:
                break
            rest = max(rest - weights[at], weights[last])
            log_p = log_beta_variate(stream, weights[at], rest, &log_rest)
            row[at] = binomial(stream, trials, fmin(exp(log_p), 1.0))
            trials -= <int64_t>row[at]
        row[last] = trials
