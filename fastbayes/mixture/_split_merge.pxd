from libc.stdint cimport int32_t, uint8_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._weights cimport WeightPrior

# How `allocate` settles each member's side.
cdef enum Sides:
    DRAWN
    LIKELIEST
    GIVEN


cdef class SplitMerge:
    cdef Labelling data
    cdef Components components
    cdef Kernel kernel
    cdef WeightPrior prior
    cdef int32_t *members
    cdef uint8_t *sides
    cdef Py_ssize_t n_members
    cdef double *halves
    cdef double *whole
    cdef double *proposals
    cdef double *predictives
    cdef double log_weights[2]
    cdef Buffer _members
    cdef Buffer _sides
    cdef Buffer _records

    cdef int attempt(self, Stream *stream) except -1 nogil
    cdef int gather(self, int first, int second, Py_ssize_t start, double size) except -1 nogil
    cdef void shuffle(self, Py_ssize_t start, Py_ssize_t stop, Stream *stream) noexcept nogil
    cdef void read_sides(self, Py_ssize_t start, Py_ssize_t stop, int second) noexcept nogil
    cdef void freeze(self, const double *first, const double *second) noexcept nogil
    cdef double allocate(
        self, Py_ssize_t start, Py_ssize_t stop, Sides rule, Stream *stream
    ) noexcept nogil
    cdef void plant(self) noexcept nogil
    cdef double grow(
        self, Py_ssize_t start, Py_ssize_t stop, int second, Stream *stream
    ) noexcept nogil
    cdef double log_halves(self, Stream *stream) noexcept nogil
    cdef double log_union(
        self, const double *first, const double *second, Stream *stream
    ) noexcept nogil
    cdef double log_merge_bound(self, int kept, int other, Stream *stream) noexcept nogil
    cdef void commit_split(self, int kept, int other) noexcept nogil
    cdef void commit_merge(self, int kept, int other) noexcept nogil
