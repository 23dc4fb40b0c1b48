from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.families._kernel cimport Kernel


cdef class Components:
    cdef readonly Kernel kernel
    cdef readonly int span
    cdef Buffer _stats
    cdef Buffer _parameters
    cdef Buffer _log_weights
    cdef Buffer _sticks
    cdef double *log_weights
    cdef int32_t *sticks

    cdef int extend(self, int span) except -1 nogil
    cdef int free_slot(self, int start) except -1 nogil
    cdef void clear(self, int slot) noexcept nogil
    cdef void move(self, int source, int slot) noexcept nogil
    cdef void trim(self) noexcept nogil
    cdef int n_occupied(self) noexcept nogil

    cdef inline double *stats(self, int slot) noexcept nogil:
        return self._stats.data + <Py_ssize_t>slot * self.kernel.stats_size

    cdef inline double *parameters(self, int slot) noexcept nogil:
        return self._parameters.data + <Py_ssize_t>slot * self.kernel.parameters_size

    cdef inline double count(self, int slot) noexcept nogil:
        return self.stats(slot)[0]
