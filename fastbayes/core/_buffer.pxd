from libc.stdint cimport int32_t

from fastbayes.core._tile cimport Record


cdef class Buffer:
    cdef double *data
    cdef Py_ssize_t size
    cdef object _memory

    cdef int _grow(self, Py_ssize_t size) except -1

    cdef inline int reserve(self, Py_ssize_t size) except -1 nogil:
        """Make room for this many doubles or smaller items. The data may move."""
        if size > self.size:
            with gil:
                self._grow(size)
        return 0

    cdef inline int32_t *integers(self) noexcept nogil:
        return <int32_t *>self.data

    cdef inline Record *records(self) noexcept nogil:
        return <Record *>self.data
