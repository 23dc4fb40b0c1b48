"""The components of one chain, in numbered slots.

A row's label is its component's slot. A component keeps its slot while it lives, so that births
and deaths relabel no rows. Slots below `span` may be empty; those above it all are.
"""

from libc.string cimport memcpy, memset

import numpy as np

cdef double MOST_BYTES = 4e9


cdef class Components:
    def __init__(self, Kernel kernel):
        self.kernel = kernel
        self._stats, self._parameters = Buffer(), Buffer()
        self._log_weights, self._sticks = Buffer(), Buffer()

    def counts(self):
        """Return the rows in each slot."""
        return np.array([self.count(slot) for slot in range(self.span)])

    def arrays(self):
        """Return each slot's statistics, parameters, log weight and stick, as views."""
        # Under Cython's shared runtime, casts compile only in a module that declares some view.
        cdef int32_t[::1] sticks = <int32_t[:self.span]>self.sticks
        return (
            np.asarray(<double[:self.span, :self.kernel.stats_size]>self._stats.data),
            np.asarray(<double[:self.span, :self.kernel.parameters_size]>self._parameters.data),
            np.asarray(<double[:self.span]>self.log_weights),
            np.asarray(sticks),
        )

    def load(self, stats, parameters, log_weights, sticks):
        """Take the arrays that `arrays` returned."""
        for slot in range(self.span):
            self.clear(slot)
        self.span = 0
        self.extend(len(stats))
        for own, given in zip(self.arrays(), (stats, parameters, log_weights, sticks)):
            own[:] = given

    cdef int extend(self, int span) except -1 nogil:
        """Raise the span to at least this. The records may move."""
        if span <= self.span:
            return 0
        if 8.0 * span * (self.kernel.stats_size + self.kernel.parameters_size) > MOST_BYTES:
            raise ValueError(
                f"A chain needs {span:,} components, past the limit of {MOST_BYTES / 1e9:g} GB. "
                "Lower alpha or discount, or set a truncation."
            )
        self._stats.reserve(<Py_ssize_t>span * self.kernel.stats_size)
        self._parameters.reserve(<Py_ssize_t>span * self.kernel.parameters_size)
        self._log_weights.reserve(span)
        self._sticks.reserve(span)
        self.log_weights, self.sticks = self._log_weights.data, self._sticks.integers()
        self.span = span
        return 0

    cdef int free_slot(self, int start) except -1 nogil:
        """The first empty slot from `start` on."""
        while start < self.span and self.count(start) > 0:
            start += 1
        self.extend(start + 1)
        return start

    cdef void clear(self, int slot) noexcept nogil:
        memset(self.stats(slot), 0, self.kernel.stats_size * sizeof(double))

    cdef void move(self, int source, int slot) noexcept nogil:
        memcpy(self.stats(slot), self.stats(source), self.kernel.stats_size * sizeof(double))
        memcpy(
            self.parameters(slot), self.parameters(source),
            self.kernel.parameters_size * sizeof(double),
        )
        self.log_weights[slot], self.sticks[slot] = self.log_weights[source], self.sticks[source]
        self.clear(source)

    cdef void trim(self) noexcept nogil:
        while self.span > 1 and self.count(self.span - 1) == 0:
            self.span -= 1

    cdef int n_occupied(self) noexcept nogil:
        cdef int slot, total = 0
        for slot in range(self.span):
            total += self.count(slot) > 0
        return total
