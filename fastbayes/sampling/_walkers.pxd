from libc.stdint cimport int64_t, uint64_t

from ..chains._control cimport Control
from ..core._random cimport Stream
from ._density cimport Density


cdef class Walkers:
    cdef readonly Density density
    cdef readonly Py_ssize_t n_walkers, n_dims
    cdef readonly object points, log_densities, origins
    cdef readonly int64_t n_evaluations
    cdef public Control control
    cdef public bint tuning

    cdef double[:, ::1] current, proposals
    cdef double[::1] current_values, proposed_values, log_ratios, work
    cdef int64_t[::1] _origins, n_moves
    cdef unsigned char[::1] accepted
    cdef uint64_t[:, ::1] streams
    cdef Py_ssize_t stream_spacing

    cdef inline Stream *stream(self, Py_ssize_t walker) noexcept nogil:
        return <Stream *>&self.streams[walker * self.stream_spacing, 0]

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil
    cdef int evaluate_proposals(
        self, const double *points, Py_ssize_t n_points, double *values, const unsigned char *far
    ) except -1 nogil
    cdef int place(self, Py_ssize_t walker, const double *point, double value) except -1 nogil
    cdef int decide(
        self, Py_ssize_t walker, const double *point, double value, double log_ratio
    ) except -1 nogil
    cdef int settle(
        self, const Py_ssize_t *walkers, Py_ssize_t n_proposals, const unsigned char *far
    ) except -1 nogil


cdef class Move:
    cdef readonly Walkers walkers
    cdef readonly object n_accepted, jumps
    cdef readonly int64_t n_steps, n_evaluations
    cdef int64_t[::1] _n_accepted
    cdef double[:, ::1] _jumps

    cdef int step(self) except -1 nogil
