"""Gibbs sampling of subsets of columns, on the swept Gram matrix.

With G the Gram matrix of [X, y] and A the chosen columns, sweeping gives -inv(G_AA) within A,
inv(G_AA) G_Aj between A and another column j, and residual products elsewhere. Only the rows of A
are kept, with the diagonal and y's column. The effect of adding, dropping or exchanging a column
is then a few operations, and making the change costs |A| rows.
"""

from libc.math cimport INFINITY, exp
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream, below, seed, uniform

from ._scores cimport Scores

import numpy as np


cdef double LEAST_PIVOT = 1e-10
cdef Py_ssize_t CHANGES_PER_REFRESH = 2000


cdef inline void add_multiple(
    double *to, const double *row, double factor, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(length):
        to[place] += factor * row[place]


cdef class Subset:
    """One chain's state. ``gram`` may be None: its rows are then computed from ``root``."""

    cdef Scores scores
    cdef const double[:, ::1] root, gram
    cdef double[:, ::1] rows
    cdef double[::1] diagonal, with_y, first_with_y, odds
    cdef Py_ssize_t[::1] chosen, slot_of, former
    cdef Py_ssize_t size, n_columns, n_changes
    cdef Stream stream

    def __init__(self, root, gram, Scores scores, uint64_t key):
        self.root, self.gram, self.scores = root, gram, scores
        self.n_columns = root.shape[1] - 1
        self.first_with_y = root[:, self.n_columns] @ root
        self.diagonal, self.with_y, self.odds = np.empty((3, self.n_columns + 1))
        self.rows = np.empty((scores.largest + 1, self.n_columns + 1))
        self.chosen, self.slot_of, self.former = np.empty((3, self.n_columns + 1), np.intp)
        seed(&self.stream, key)
        self.clear()

    cdef void clear(self) noexcept nogil:
        self.size = self.n_changes = 0
        self.diagonal[:] = 1.0
        self.slot_of[:] = -1
        memcpy(&self.with_y[0], &self.first_with_y[0], (self.n_columns + 1) * sizeof(double))

    cdef inline bint can_add(self, Py_ssize_t column) noexcept nogil:
        return self.size < self.scores.largest and self.diagonal[column] > LEAST_PIVOT

    cdef int add(self, Py_ssize_t column) except -1 nogil:
        cdef Py_ssize_t width = self.n_columns + 1, slot, place
        cdef double *row = &self.rows[self.size, 0]
        cdef const double *own
        if self.gram is None:
            self.odds[:] = 0.0
            for place in range(self.root.shape[0]):
                add_multiple(&self.odds[0], &self.root[place, 0], self.root[place, column], width)
            own = &self.odds[0]
        else:
            own = &self.gram[column, 0]
        memcpy(row, own, width * sizeof(double))
        for slot in range(self.size):
            add_multiple(row, &self.rows[slot, 0], -own[self.chosen[slot]], width)
        for slot in range(self.size):
            row[self.chosen[slot]] = self.rows[slot, column]
        self.chosen[self.size], self.slot_of[column] = column, self.size
        self.size += 1
        self.sweep_on(column, 1.0)
        return self.scores.prepare(self.size + 1)

    cdef void drop(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t slot = self.slot_of[column], width = self.n_columns + 1
        self.sweep_on(column, -1.0)
        self.size -= 1
        if slot < self.size:
            memcpy(&self.rows[slot, 0], &self.rows[self.size, 0], width * sizeof(double))
        self.chosen[slot] = self.chosen[self.size]
        self.slot_of[self.chosen[slot]] = slot
        self.slot_of[column] = -1

    cdef void sweep_on(self, Py_ssize_t column, double sign) noexcept nogil:
        cdef Py_ssize_t width = self.n_columns + 1, own = self.slot_of[column], slot, place
        cdef double *row = &self.rows[own, 0]
        cdef double *diagonal = &self.diagonal[0]
        cdef double inverse = 1 / diagonal[column], ratio
        for slot in range(self.size):
            if slot != own:
                ratio = self.rows[slot, column] * inverse
                add_multiple(&self.rows[slot, 0], row, -ratio, width)
                self.rows[slot, column] = sign * ratio
        ratio = self.with_y[column] * inverse
        add_multiple(&self.with_y[0], row, -ratio, width)
        for place in range(width):
            diagonal[place] -= row[place] * row[place] * inverse
            row[place] *= sign * inverse
        self.with_y[column] = sign * ratio
        diagonal[column] = row[column] = -inverse
        self.n_changes += 1

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t slot, size = self.size
        memcpy(&self.former[0], &self.chosen[0], size * sizeof(Py_ssize_t))
        self.clear()
        for slot in range(size):
            if self.can_add(self.former[slot]):
                self.add(self.former[slot])
        return 0

    cdef inline double score(self, double *shrinkage) noexcept nogil:
        return self.scores.log_weight(self.size, self.with_y[self.n_columns], shrinkage)

    cdef int scan(self, double *inclusion) except -1 nogil:
        """Redraw each column in turn, and add its chance of inclusion to ``inclusion``."""
        cdef Py_ssize_t column
        cdef double current = self.score(NULL), other, change, chance
        cdef bint inside
        for column in range(self.n_columns):
            inside = self.slot_of[column] >= 0
            if not inside and not self.can_add(column):
                continue
            change = self.with_y[column] * self.with_y[column] / self.diagonal[column]
            other = self.scores.log_weight(
                self.size + (-1 if inside else 1), self.with_y[self.n_columns] - change, NULL
            )
            chance = 1 / (1 + exp(min(current - other, 600.0)))
            inclusion[column] += 1 - chance if inside else chance
            if uniform(&self.stream) < chance:
                current = other
                if inside:
                    self.drop(column)
                else:
                    self.add(column)
        return 0

    cdef int exchange(self) except -1 nogil:
        """Redraw one chosen column from all that could take its place."""
        if self.size == 0:
            return 0
        cdef Py_ssize_t slot = below(&self.stream, self.size), leaving = self.chosen[slot], column
        cdef const double *row = &self.rows[slot, 0]
        cdef double inverse = 1 / self.diagonal[leaving], top = -INFINITY, total = 0.0, pivot, along
        cdef double ratio = self.with_y[leaving] * inverse
        cdef double without = self.with_y[self.n_columns] - self.with_y[leaving] * ratio
        for column in range(self.n_columns):
            pivot = self.diagonal[column] - row[column] * row[column] * inverse
            along = self.with_y[column] - row[column] * ratio
            if column == leaving:
                self.odds[column] = self.score(NULL)
            elif self.slot_of[column] < 0 and pivot > LEAST_PIVOT:
                along = without - along * along / pivot
                self.odds[column] = self.scores.log_weight(self.size, along, NULL)
            else:
                self.odds[column] = -INFINITY
            top = max(top, self.odds[column])
        for column in range(self.n_columns):
            if self.odds[column] > top - 40:
                total += exp(self.odds[column] - top)
            self.odds[column] = total
        total *= uniform(&self.stream)
        column = 0
        while column < self.n_columns - 1 and self.odds[column] <= total:
            column += 1
        if column != leaving:
            self.drop(leaving)
            if self.can_add(column):
                self.add(column)
        return 0

    def run(self, Py_ssize_t n_sweeps, Control control, bint scans=True, bint exchanges=True):
        """Return each sweep's subset as bits and its log weight, and two sums over the sweeps.

        The sums are of the chances of inclusion and of the posterior mean coefficients.
        """
        result = np.zeros((n_sweeps, (self.n_columns + 7) // 8), np.uint8), np.empty(n_sweeps)
        sums = np.zeros((2, self.n_columns))
        cdef uint8_t[:, ::1] subsets = result[0]
        cdef double[::1] log_weights = result[1], inclusion = sums[0], coefficients = sums[1]
        cdef Py_ssize_t sweep, slot, column
        cdef double shrinkage
        with nogil:
            self.scores.prepare(self.size + 1)
            for sweep in range(n_sweeps):
                if control.is_cancelled():
                    break
                if self.n_changes > CHANGES_PER_REFRESH + self.size:
                    self.refresh()
                if scans:
                    self.scan(&inclusion[0])
                if exchanges:
                    self.exchange()
                log_weights[sweep] = self.score(&shrinkage)
                for slot in range(self.size):
                    column = self.chosen[slot]
                    subsets[sweep, column // 8] |= 1 << (column % 8)
                    coefficients[column] += shrinkage * self.with_y[column]
                control.report(1)
        return (*result, *sums)

    def move_to(self, const uint8_t[::1] wanted):
        """Take the subset with these flags, and return its log weight; -inf if it has none."""
        cdef Py_ssize_t column
        cdef bint valid = True
        with nogil:
            if self.n_changes > CHANGES_PER_REFRESH + self.size:
                self.clear()
            self.scores.prepare(0)
            for column in range(self.n_columns):
                if self.slot_of[column] >= 0 and not wanted[column]:
                    self.drop(column)
            for column in range(self.n_columns):
                if self.slot_of[column] < 0 and wanted[column]:
                    if self.can_add(column):
                        self.add(column)
                    else:
                        valid = False
        return self.score(NULL) if valid else -INFINITY
