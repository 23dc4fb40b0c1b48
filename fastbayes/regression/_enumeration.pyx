"""Every subset of columns, by a depth-first walk over triangular factors.

A node holds R of [columns still to decide, y], after the chosen columns are projected out. Taking
its first column leaves the block R[1:, 1:]. Leaving it out needs a Givens rotation for each later
column. Most nodes are near the leaves, so a subset costs a constant on average. Coefficients come
by back substitution, which is linear and so applies to a whole subtree's weighted sum at once.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from fastbayes.core._random cimport Stream, exponential, seed

from ._scores cimport Scores

import numpy as np


cdef enum:
    WIDTH = 32  # at most 31 columns and y

cdef double HEADROOM = 200.0


cdef struct Subtree:
    # Sums over subsets of the weight, the weight * shrinkage, and that times each coefficient.
    double weight
    double shrunk
    double coefficients[WIDTH]


cdef class Enumeration:
    """``factor`` is square with unit columns, y last. A pivot under its floor is dependence."""

    cdef Scores scores
    cdef Py_ssize_t n_columns
    cdef double[:, :, ::1] factors
    cdef const double[::1] floors
    cdef Subtree subtrees[WIDTH + 1]
    cdef double[::1] included
    cdef double reference, total, best_log_weight
    cdef int64_t best, n_visited
    cdef Stream stream
    cdef double[::1] thresholds
    cdef int64_t[::1] drawn
    cdef double next_threshold

    def __init__(self, factor, floors, Scores scores, Py_ssize_t n_draws, uint64_t key):
        self.scores, self.floors, self.n_columns = scores, floors, len(factor) - 1
        factors = np.zeros((self.n_columns + 2, WIDTH, WIDTH))
        factors[0, :len(factor), :len(factor)] = factor
        self.factors, self.included = factors, np.zeros(self.n_columns)
        self.thresholds, self.drawn = np.zeros(n_draws), np.zeros(n_draws, np.int64)
        seed(&self.stream, key)

    def run(self):
        """Return log total weight, inclusion, coefficients, the best subset and drawn ones."""
        cdef Py_ssize_t column, size = self.n_columns
        self.scores.prepare(size)
        self.reference = self.best_log_weight = self.scores.log_weight(0, 1.0, NULL)
        with nogil:
            self.visit(0, 0, 0, 1.0)
        coefficients = [self.subtrees[0].coefficients[column] for column in range(size)]
        return (
            self.reference + log(self.total),
            np.minimum(np.asarray(self.included) / self.total, 1.0),
            np.array(coefficients) / self.total,
            self.best,
            np.asarray(self.drawn),
        )

    cdef int visit(
        self, Py_ssize_t size, Py_ssize_t first, int64_t subset, double unexplained
    ) except -1 nogil:
        """Sum over this subset and all that add columns from ``first`` on to it."""
        cdef Py_ssize_t last = self.n_columns, column, row, later
        cdef Subtree *own = &self.subtrees[size]
        cdef Subtree *child = own + 1
        cdef double *factor = &self.factors[size, 0, 0]
        cdef double *next_factor = factor + WIDTH * WIDTH
        cdef double *top
        cdef double shrinkage, rest, value
        own.weight = self.count(subset, self.scores.log_weight(size, unexplained, &shrinkage))
        own.shrunk = own.weight * shrinkage
        for column in range(first, last):
            own.coefficients[column] = 0.0
        if size == self.scores.largest:
            return 0
        for column in range(first, last):
            top = factor + column * WIDTH
            if fabs(top[column]) > self.floors[column]:
                rest = 0.0
                for row in range(column + 1, last + 1):
                    for later in range(row, last + 1):
                        next_factor[row * WIDTH + later] = factor[row * WIDTH + later]
                    rest += factor[row * WIDTH + last] * factor[row * WIDTH + last]
                self.visit(size + 1, column + 1, subset | (<int64_t>1 << column), rest)
                value = top[last] * child.shrunk
                for later in range(column + 1, last):
                    value -= top[later] * child.coefficients[later]
                    own.coefficients[later] += child.coefficients[later]
                own.coefficients[column] += value / top[column]
                own.weight += child.weight
                own.shrunk += child.shrunk
                self.included[column] += child.weight
            if column + 1 < last:
                absorb_row(factor, column, last)
        return 0

    cdef inline double count(self, int64_t subset, double log_weight) except -1 nogil:
        """Record one subset, and return its weight relative to the reference."""
        self.n_visited += 1
        if self.n_visited & 0xFFFFF == 0:
            with gil:
                PyErr_CheckSignals()
        if log_weight > self.best_log_weight:
            self.best, self.best_log_weight = subset, log_weight
            if log_weight > self.reference + HEADROOM:
                self.rescale(log_weight)
        if log_weight < self.best_log_weight - 60:
            return 0.0
        cdef double weight = exp(log_weight - self.reference)
        self.total += weight
        if self.total > self.next_threshold:
            self.draw(subset)
        return weight

    cdef void rescale(self, double reference) noexcept nogil:
        cdef double ratio = exp(self.reference - reference)
        cdef Py_ssize_t depth, column
        self.reference = reference
        self.total *= ratio
        self.next_threshold *= ratio
        for depth in range(self.thresholds.shape[0]):
            self.thresholds[depth] *= ratio
        for column in range(self.n_columns):
            self.included[column] *= ratio
        for depth in range(self.n_columns + 1):
            self.subtrees[depth].weight *= ratio
            self.subtrees[depth].shrunk *= ratio
            for column in range(self.n_columns):
                self.subtrees[depth].coefficients[column] *= ratio

    cdef void draw(self, int64_t subset) noexcept nogil:
        """Independent reservoirs: one filled at total W is next refilled at W / uniform."""
        cdef Py_ssize_t slot
        self.next_threshold = 1e308
        for slot in range(self.drawn.shape[0]):
            if self.thresholds[slot] < self.total:
                self.drawn[slot] = subset
                self.thresholds[slot] = self.total * exp(exponential(&self.stream))
            self.next_threshold = min(self.next_threshold, self.thresholds[slot])


cdef inline void absorb_row(double *factor, Py_ssize_t gone, Py_ssize_t last) noexcept nogil:
    """Rotate the row of a column that is left out into the triangle below it."""
    cdef double *spare = factor + gone * WIDTH
    cdef double *row
    cdef double length, cosine, sine, upper
    cdef Py_ssize_t pivot, later
    for pivot in range(gone + 1, last + 1):
        row = factor + pivot * WIDTH
        length = sqrt(row[pivot] * row[pivot] + spare[pivot] * spare[pivot])
        if pivot < last and length > 0:
            cosine, sine = row[pivot] / length, spare[pivot] / length
            for later in range(pivot + 1, last + 1):
                upper = row[later]
                row[later] = cosine * upper + sine * spare[later]
                spare[later] = cosine * spare[later] - sine * upper
        row[pivot] = length
