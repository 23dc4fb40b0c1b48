from libc.stdint cimport int32_t

from fastbayes.core._random cimport Stream

ctypedef struct PriorMeans:
    double concentration
    double stickiness
    double top_concentration


cdef class Transitions:
    cdef PriorMeans _means
    cdef readonly int n_states
    cdef public double concentration, stickiness, top_concentration
    cdef readonly bint hierarchical
    cdef public double held_top
    cdef bint _learns_concentration, _learns_stickiness
    cdef public double[::1] weights
    cdef readonly double[:, ::1] counts, table
    cdef double[::1] _totals, _tables, _entries
    cdef int32_t[256] reachable
    cdef int n_reachable
    cdef double _n_tables

    cdef void update(self, Stream *stream) noexcept nogil
    cdef void _update_hierarchy(self, Stream *stream) noexcept nogil
    cdef double _base(self, int k) noexcept nogil
    cdef double _log_stickiness(self, double value) noexcept nogil
    cdef double _log_concentration(self, double value) noexcept nogil
    cdef double _log_top(self, double value) noexcept nogil
