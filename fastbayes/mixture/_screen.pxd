from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Drift, Kernel
from fastbayes.mixture._atoms cimport Atoms
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Desk, Labelling

# One large atom at the reference point.
ctypedef struct Anchor:
    int slot
    double log_weight
    double peak
    double slack
    Drift tolerance

# Rows waiting to be scored.
ctypedef struct Queue:
    int count
    int32_t *rows
    double *slices
    double *chances


cdef class Screen:
    cdef public double slack
    cdef readonly long long n_builds
    cdef readonly long long n_sweeps
    cdef readonly double share
    cdef Labelling data
    cdef Atoms atoms
    cdef Components components
    cdef Kernel kernel
    cdef readonly bint forced
    cdef bint violated
    cdef int n_anchors
    cdef int span
    cdef int age
    cdef int pause
    cdef int next_pause
    cdef uint64_t key
    cdef Anchor *anchors
    cdef uint8_t *levels
    cdef uint16_t *homes
    cdef Buffer _anchors
    cdef Buffer _reference
    cdef Buffer _listed
    cdef Buffer _zeros
    cdef Buffer _places
    cdef Buffer _cache
    cdef Buffer _departed
    cdef Buffer _trial
    cdef Buffer _slacks
    cdef Buffer _levels
    cdef Buffer _homes

    cdef int _reserve_anchors(self, int count) except -1 nogil
    cdef int _reserve_rows(self) except -1 nogil
    cdef int assign(self, uint64_t key, Stream *stream) except -1 nogil
    cdef bint _holds(self) noexcept nogil
    cdef int _choose_reference(self, Stream *stream) except -1 nogil
    cdef void _bound_tile(
        self, Desk *desk, Py_ssize_t first, uint8_t *levels, int32_t *homes
    ) noexcept nogil
    cdef double _estimate_share(self) noexcept nogil
    cdef int _build(self) except -1 nogil
    cdef void _build_block(self, int block, Desk *desk) noexcept nogil
    cdef void _sweep_block(self, int block, Desk *desk) noexcept nogil
    cdef void _serve(self, Queue *queue, Desk *desk, double *table, Stream *stream) noexcept nogil
