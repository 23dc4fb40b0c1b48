"""Growable memory that NumPy owns, aligned to cache lines and zero until written."""

from libc.string cimport memcpy

import numpy as np

from fastbayes.core._tile cimport PAD


cdef class Buffer:
    def __cinit__(self, Py_ssize_t size=0):
        self._grow(max(size, PAD))

    cdef int _grow(self, Py_ssize_t size) except -1:
        size = max(size, self.size + self.size // 2)
        memory = np.zeros(size + 2 * PAD)
        cdef double[::1] view = memory
        cdef double *start = &view[0]
        start += PAD - <size_t>start // sizeof(double) % PAD
        if self.size:
            memcpy(start, self.data, self.size * sizeof(double))
        self._memory, self.data, self.size = memory, start, size
        return 0
