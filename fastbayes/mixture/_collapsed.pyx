"""Collapsed Gibbs: each row in turn is reseated with weights and parameters integrated out.

    p(z_i = k | the rest) is proportional to (n_k - discount) p(x_i | the other rows of k),

or to V(K + 1) / V(K) p(x_i) for a new component. Most rows stay, so a whole tile is scored
against every component in vectors, and a move rescores only the two components that it changed.
A row meets its own component through the closed form for leaving it out.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t

from fastbayes.core._choice cimport ChoiceKernels, Scale, choice_kernels
from fastbayes.core._random cimport uniform
from fastbayes.core._tile cimport PAD, TILE, Tile

cdef const ChoiceKernels *choice = choice_kernels()


cdef class CollapsedGibbs:
    """Line 0 of its tables is the new component, and line slot + 1 is that slot's."""

    def __init__(self, Labelling data, WeightPrior prior):
        self.data, self.prior = data, prior
        self.components, self.kernel = data.components, data.kernel
        self._empty = Buffer(self.kernel.stats_size)
        self._seats, self._listed = Buffer(), Buffer()
        self._log_weights, self._member_log_weights = Buffer(), Buffer()
        self._scores, self._odds = Buffer(), Buffer()

    cdef int sweep(self, Stream *stream) except -1 nogil:
        """Return the number of rows that moved."""
        cdef Py_ssize_t first = 0
        cdef int slot, n_moves = 0
        self.data.compact()
        self.n_occupied = self.components.span
        self._add_lines()
        self.kernel.seat(self._empty.data, self._seats.data)
        self._log_weights.data[0] = self.prior.log_open(self.n_occupied)
        for slot in range(self.components.span):
            self._reseat(slot)
        while first < self.data.rows.count:
            if self.data.control.is_cancelled():
                raise InterruptedError
            n_moves += self._visit_tile(first, stream)
            first += TILE
        self.components.trim()
        return n_moves

    cdef int _add_lines(self) except -1 nogil:
        cdef Py_ssize_t line, n_lines = self.components.span + 1
        self.n_lines = n_lines
        self._seats.reserve(n_lines * self.kernel.seat_size)
        self._listed.reserve(n_lines)
        self._log_weights.reserve(n_lines)
        self._member_log_weights.reserve(n_lines)
        self._scores.reserve(n_lines * TILE)
        self._odds.reserve(n_lines * TILE)
        for line in range(n_lines):
            self._listed.records()[line] = self._seats.data + line * self.kernel.seat_size
        return 0

    cdef void _reseat(self, int slot) noexcept nogil:
        cdef double size = self.components.count(slot) - self.prior.discount
        cdef int line = slot + 1
        if self.components.count(slot) == 0:
            self._log_weights.data[line] = -INFINITY
            return
        self.kernel.seat(self.components.stats(slot), <double *>self._listed.records()[line])
        self._log_weights.data[line] = log(size)
        if self.components.count(slot) > 1:
            self._member_log_weights.data[line] = log(size - 1)

    cdef int _visit_tile(self, Py_ssize_t first, Stream *stream) except -1 nogil:
        cdef Tile *tile = self.data.desks.tile
        cdef int32_t *labels = self.data.labels + first
        cdef int row, slot, line, lowest_line, weighed_until = 0, n_moves = 0
        cdef double log_stay, others, threshold
        cdef const double *odds
        cdef Scale scale
        self.data.rows.load(tile, first, self.data.rows.count)
        self.kernel.score_predictive(tile, self._listed.records(), self.n_lines, self._scores.data)
        for row in range(tile.count):
            self._scores.data[(labels[row] + 1) * TILE + row] = -INFINITY
        for row in range(tile.count):
            if row >= weighed_until:
                weighed_until = row // PAD * PAD + PAD
                choice.exponentiate_part(
                    self._scores.data, self._log_weights.data, self.n_lines, weighed_until - PAD,
                    self._odds.data, &scale,
                )
            slot, odds = labels[row], self._odds.data + row
            if self.components.count(slot) > 1:
                lowest_line, others = 0, scale.total[row]
                log_stay = self._member_log_weights.data[slot + 1] + self.kernel.score_member(
                    tile, row, self.components.stats(slot), self._listed.records()[slot + 1]
                )
            else:  # for a row alone, to stay is to open a component
                lowest_line, others = 1, 0.0
                for line in range(1, self.n_lines):
                    others += odds[line * TILE]
                log_stay = self._scores.data[row] + self.prior.log_open(self.n_occupied - 1)
            threshold = uniform(stream) * (others + exp(log_stay - scale.peak[row]))
            if not threshold < others:
                continue
            for line in range(lowest_line, self.n_lines):
                threshold -= odds[line * TILE]
                if threshold < 0:
                    self._move(first, row, line)
                    weighed_until, n_moves = 0, n_moves + 1
                    break
        return n_moves

    cdef int _move(self, Py_ssize_t first, int row, int line) except -1 nogil:
        cdef Tile *tile = self.data.desks.tile
        cdef int32_t *labels = self.data.labels + first
        cdef int later, old = labels[row], new = line - 1, n_before = self.n_occupied
        if line == 0:
            new = self.components.free_slot(0)
            self._add_lines()
            self.n_occupied += 1
        labels[row] = new
        self.kernel.add_row(tile, row, 1.0, self.components.stats(new))
        if self.components.count(old) > 1:
            self.kernel.add_row(tile, row, -1.0, self.components.stats(old))
        else:
            self.components.clear(old)
            self.n_occupied -= 1
        if self.n_occupied != n_before:
            self._log_weights.data[0] = self.prior.log_open(self.n_occupied)
        self._rescore(old)
        self._rescore(new)
        for later in range(row + 1, tile.count):
            self._scores.data[(labels[later] + 1) * TILE + later] = -INFINITY
        return 0

    cdef void _rescore(self, int slot) noexcept nogil:
        self._reseat(slot)
        self.kernel.score_predictive(
            self.data.desks.tile, self._listed.records() + slot + 1, 1,
            self._scores.data + (slot + 1) * TILE,
        )
