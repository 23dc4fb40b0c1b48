"""The two halves of a blocked sweep, in different processes.

A sweep depends on a row's old label only if that is a small atom. So the rows of small components,
the strays, travel with every sweep, and a shard that has lost its labels needs nothing else.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from collections import namedtuple

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream, seed, subkey
from fastbayes.core._team cimport Team
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._atoms cimport Atoms
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._screen cimport Screen
from fastbayes.rows._source cimport Rows

Message = namedtuple("Message", "shared components slots small most_visible predictive")


cdef class RemoteLabelling(Labelling):
    """`exchange(atoms, key)` runs a sweep on every shard, and returns their statistics in order.
    The local rows serve only to size the work space."""

    cdef object exchange

    def __init__(self, Labelling local, Py_ssize_t n_rows, exchange):
        super().__init__(local.rows, local.components, local.team, local.control)
        self.n_rows, self.exchange = n_rows, exchange

    cdef int assign(self, Atoms atoms, uint64_t key) except -1 nogil:
        if self.control.is_cancelled():
            raise InterruptedError
        with gil:
            self._gather(atoms, key)
        self.components.trim()
        return 0

    cdef int compact(self) except -1 nogil:
        return 0

    def _gather(self, Atoms atoms, key):
        cdef const double[:, ::1] stats
        cdef int slot
        listed = np.array([atoms.slots[at] for at in range(atoms.count)], np.int32)
        message = Message(
            self.kernel.shared, self.components.arrays(), listed, atoms.small, atoms.most_visible,
            atoms.predictive,
        )
        replies = self.exchange(message, key)
        for slot in range(self.components.span):
            self.components.clear(slot)
        for stats in replies:
            for slot in range(min(stats.shape[0], self.components.span)):
                if stats[slot, 0] > 0:
                    self.kernel.merge(self.components.stats(slot), &stats[slot, 0])


cdef class Shard:
    """One chain's labels for the rows on one worker. `screen` is None, or whether it is forced."""

    cdef readonly Screen screen
    cdef Components components
    cdef Atoms atoms
    cdef Labelling data

    def __init__(self, Kernel kernel, Rows rows, screen):
        self.components = Components(kernel)
        self.atoms = Atoms(self.components)
        self.data = Labelling(rows, self.components, Team(), Control())
        if screen is not None and kernel.bounded:
            self.screen = Screen(self.data, self.atoms, screen)

    def reset(self, int largest, positions, slots):
        """Put the strays in their slots, and every other row in the largest component."""
        self.data.array[:] = largest
        self.data.array[positions] = slots

    def sweep(self, message, uint64_t key, Py_ssize_t number):
        """Return the statistics of each slot."""
        self.components.kernel.load_shared(message.shared)
        self.components.load(*message.components)
        self.atoms.small, self.atoms.most_visible = message.small, message.most_visible
        cdef bint screened = self.screen is not None and not message.predictive
        if message.predictive:
            self.atoms.predict(-INFINITY, 0.0)
        else:
            self.atoms._reserve()
            for at, slot in enumerate(message.slots):
                self.atoms.slots[at] = slot
            self.atoms.arrange(len(message.slots))
        cdef Stream stream
        key = subkey(key, number)
        seed(&stream, ~key)
        with nogil:
            if not (screened and self.screen.assign(key, &stream)):
                self.data.assign(self.atoms, key)
        return self.components.arrays()[0].copy()

    def members(self, const unsigned char[::1] wanted, Py_ssize_t count):
        """Return the positions and slots of the `count` rows in the wanted slots."""
        found = np.empty(count + 1, np.int32)
        cdef int32_t[::1] out = found
        cdef const int32_t *labels = self.data.labels
        cdef Py_ssize_t row, at = 0
        with nogil:
            for row in range(self.data.rows.count):
                if at == count:
                    break
                if wanted[labels[row]]:
                    out[at] = row
                    at += 1
        return found[:at], self.data.array[found[:at]]
