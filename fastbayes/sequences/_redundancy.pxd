from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Kernel


cdef class Redundancy:
    cdef Kernel _kernel
    cdef Buffer _pooled, _parameters, _alone
    cdef int32_t[::1] roots
    cdef double[::1] sizes

    cdef void find(
        self, const double[:, ::1] stats, const double[:, ::1] counts, Stream *stream
    ) noexcept nogil
