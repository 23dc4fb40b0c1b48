"""Stick-breaking cut off at T sticks (Ishwaran and James 2001), the last taking all that is left.

The prior is not exchangeable, so each component has a stick. With n_k rows on stick k and m_k on
the later ones, the labels have the probability

    product over k < T - 1 of B(a + n_k, b_k + m_k) / B(a, b_k),

where a = 1 - discount and b_k = alpha + (k + 1) discount.
"""

from libc.math cimport INFINITY, exp, expm1, log
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, below, exponential, log_add, log_beta_variate, uniform
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._weights cimport WeightPrior
from fastbayes.processes._pitman_yor cimport log_rising


cdef class TruncatedSticks(WeightPrior):
    cdef Buffer _sizes
    cdef Buffer _owners
    cdef Buffer _log_sticks

    def __init__(self, int truncation, alpha=None, double discount=0.0):
        super().__init__(alpha, discount)
        self.limit = truncation
        self._sizes, self._owners = Buffer(truncation), Buffer(truncation)
        self._log_sticks = Buffer(truncation)

    @property
    def last_weight(self):
        return exp(self._log_sticks.data[self.limit - 1])

    def state(self):
        return [self.alpha, self.log_rest, *[self._log_sticks.data[k] for k in range(self.limit)]]

    def restore(self, state):
        self.alpha, self.log_rest = state[:2]
        for stick in range(self.limit):
            self._log_sticks.data[stick] = state[2 + stick]

    cpdef attach(self, Components components, double n_rows):
        """The components take the first sticks, by falling size."""
        WeightPrior.attach(self, components, n_rows)
        for stick, slot in enumerate(np.argsort(-components.counts(), kind="stable")):
            components.sticks[slot] = min(stick, self.limit - 1)

    cdef void mean_log_weights(
        self, int count, const double *sizes, const double *drawn, double *out
    ) noexcept nogil:
        """The sizes alone do not give them, so the draw stands in."""
        memcpy(out, drawn, (count + 1) * sizeof(double))

    cdef double *_tally(self) noexcept nogil:
        """The rows on each stick. _owners gets the occupied sticks' slots."""
        cdef int slot, stick
        memset(self._sizes.data, 0, self.limit * sizeof(double))
        for slot in range(self.components.span):
            if self.components.count(slot) > 0:
                stick = self.components.sticks[slot]
                self._sizes.data[stick] = self.components.count(slot)
                self._owners.integers()[stick] = slot
        return self._sizes.data

    cdef double _log_factor(self, int stick, double size, double later) noexcept nogil:
        cdef double a = 1.0 - self.discount, b = self.rest_shape(stick + 1)
        if stick == self.limit - 1:
            return 0.0
        return log_rising(a, size) + log_rising(b, later) - log_rising(a + b, size + later)

    cdef double _log_labels(self, const double *sizes) noexcept nogil:
        cdef double later = self.n_rows, total = 0.0
        cdef int stick = 0
        while later > 0 and stick < self.limit:
            later -= sizes[stick]
            total += self._log_factor(stick, sizes[stick], later)
            stick += 1
        return total

    cdef double log_alpha_terms(self) noexcept nogil:
        return self._log_labels(self._tally())

    cdef double log_partition(self) noexcept nogil:
        return self.log_alpha_terms()

    cdef bint place(self, int slot, Stream *stream) noexcept nogil:
        cdef int stick, n_empty = self.limit - self.components.n_occupied()
        if n_empty == 0:
            return False
        cdef const double *sizes = self._tally()
        cdef int skipped = below(stream, n_empty)
        for stick in range(self.limit):
            if sizes[stick] == 0:
                if skipped == 0:
                    self.components.sticks[slot] = stick
                skipped -= 1
        return True

    cdef double log_split(self, int kept, int other, double n_kept, double n_other) noexcept nogil:
        cdef int n_merged = self.components.n_occupied() - (self.components.count(other) > 0)
        cdef int first = self.components.sticks[kept], second = self.components.sticks[other]
        cdef double *sizes = self._tally()
        sizes[first], sizes[second] = n_kept, n_other
        cdef double split = self._log_labels(sizes)
        sizes[first], sizes[second] = n_kept + n_other, 0.0
        return split - self._log_labels(sizes) + log(self.limit - n_merged)

    cdef void _swap(self, int first, int second) noexcept nogil:
        cdef double *sizes = self._sizes.data
        cdef int *owners = <int *>self._owners.integers()
        sizes[first], sizes[second] = sizes[second], sizes[first]
        owners[first], owners[second] = owners[second], owners[first]

    cdef void update(self, Stream *stream) noexcept nogil:
        """Swap one random pair of sticks and then each pair of neighbours, by Metropolis."""
        cdef double *sizes = self._tally()
        cdef int stick, first = below(stream, self.limit), second = below(stream, self.limit)
        cdef double before = self._log_labels(sizes), later = 0.0, this, following
        self._swap(first, second)
        if self._log_labels(sizes) - before < -exponential(stream):
            self._swap(first, second)
        for stick in range(self.limit - 2, -1, -1):
            this, following = sizes[stick], sizes[stick + 1]
            if this != following and -exponential(stream) < (
                self._log_factor(stick, following, later + this)
                + self._log_factor(stick + 1, this, later)
                - self._log_factor(stick, this, later + following)
                - self._log_factor(stick + 1, following, later)
            ):
                self._swap(stick, stick + 1)
            later += sizes[stick + 1]
        for stick in range(self.limit):
            if sizes[stick] > 0:
                self.components.sticks[self._owners.integers()[stick]] = stick
        WeightPrior.update(self, stream)

    cdef void draw_weights(self, Stream *stream) noexcept nogil:
        cdef const double *sizes = self._tally()
        cdef double *log_sticks = self._log_sticks.data
        cdef double later = self.n_rows, log_left = 0.0, log_kept = 0.0
        cdef int stick, slot
        for slot in range(self.components.span):
            self.components.log_weights[slot] = -INFINITY
        self.log_rest = -INFINITY
        for stick in range(self.limit):
            later -= sizes[stick]
            log_sticks[stick] = log_left
            if stick < self.limit - 1:
                log_sticks[stick] += log_beta_variate(
                    stream, 1.0 - self.discount + sizes[stick], self.rest_shape(stick + 1) + later,
                    &log_kept,
                )
                log_left += log_kept
            if sizes[stick] > 0:
                self.components.log_weights[self._owners.integers()[stick]] = log_sticks[stick]
            else:
                self.log_rest = log_add(self.log_rest, log_sticks[stick])

    cdef int open_atoms(self, double n_guests, Buffer slots, Stream *stream) except -1 nogil:
        cdef const double *sizes = self._tally()
        cdef int stick, slot = -1, n_opened = 0
        cdef double log_weight
        slots.reserve(self.limit)
        for stick in range(self.limit):
            log_weight = self._log_sticks.data[stick]
            if sizes[stick] == 0 and uniform(stream) < -expm1(-n_guests * exp(log_weight)):
                slot = self.components.free_slot(slot + 1)
                self.components.log_weights[slot], self.components.sticks[slot] = log_weight, stick
                slots.integers()[n_opened] = slot
                n_opened += 1
        return n_opened
