"""Columns of names, each with its own probabilities under the Dirichlet prior of _dirichlet.pyx."""

from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._random cimport Stream, uniform
from fastbayes.core._tile cimport PAD, TILE, Record, Tile, padded
from fastbayes.families._dirichlet cimport DirichletKernel
from fastbayes.families._logs cimport Product, log_of, multiply


cdef class CategoricalKernel(DirichletKernel):
    """A cell is the position of its category, and any other number is an unseen one. That scores
    as an outcome without rows whose share is `unseen`. Results have a column per category."""

    cdef const double[::1] unseen

    def __init__(self, sizes, shares, strength, bint learned, unseen):
        super().__init__(sizes, shares, strength, learned)
        self.unseen, self.trials = np.array(unseen, dtype=float), 1.0
        self.n_columns, self.score_cost = self.n_outcomes, 8 * self.n_groups
        self.scratch_size = TILE * self.n_groups // 2

    cdef inline int _outcome(self, double cell, int j) noexcept nogil:
        """Negative for a missing cell or an unseen category."""
        if 0 <= cell < self.starts[j + 1] - self.starts[j] and cell == <int>cell:
            return self.starts[j] + <int>cell
        return -1

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef int j, at
        stats[0] += sign
        for j in range(self.n_groups):
            at = self._outcome(cells[j], j)
            if at >= 0:
                stats[PAD + at] += sign

    cdef void _score_unseen(self, const double *totals, double *record) noexcept nogil:
        cdef double *logs = record + PAD + self.outcomes_size
        cdef int j
        for j in range(self.n_groups):
            logs[j] = self.unseen[j] * self.prior.data[self.outcomes_size + j] / totals[j]
        choice_kernels().log(logs, padded(self.n_groups))

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double *totals = self._work.data + self.outcomes_size
        cdef int j
        DirichletKernel.draw(self, stats, parameters, stream)
        self._sum_groups(stats + PAD, totals)
        for j in range(self.n_groups):
            totals[j] += self.prior.data[self.outcomes_size + j]
        self._score_unseen(totals, parameters)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        DirichletKernel.predict(self, stats, parameters, predictive)
        self._score_unseen(predictive + self.weights_at + self.outcomes_size, predictive)

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef int32_t *places = <int32_t *>tile.scratch
        cdef int d = self.n_groups
        self.ops.place(tile.columns, d, &self.starts[0], PAD + self.outcomes_size, places)
        self.ops.look_up(places, d, tile.count, parameters, count, out)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        self.score(tile, predictives, count, out)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef const double *totals = seat + self.weights_at + self.outcomes_size
        cdef Product product = Product(1.0, 0.0)
        cdef int j, at
        for j in range(self.n_groups):
            at = self._outcome(cells[j], j)
            if at >= 0:
                multiply(&product, (stats[PAD + at] - 1 + self.prior.data[at]) / (totals[j] - 1))
        return log_of(&product)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef const double *weights = predictive + self.weights_at
        cdef double rest
        cdef int j, at
        memset(row, 0, self.n_outcomes * sizeof(double))
        for j in range(self.n_groups):
            at, rest = self.starts[j], uniform(stream) * weights[self.outcomes_size + j]
            while at < self.starts[j + 1] - 1 and rest > weights[at]:
                rest -= weights[at]
                at += 1
            row[at] = 1.0
