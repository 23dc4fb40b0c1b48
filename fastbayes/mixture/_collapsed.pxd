from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._weights cimport WeightPrior


cdef class CollapsedGibbs:
    cdef Labelling data
    cdef Components components
    cdef Kernel kernel
    cdef WeightPrior prior
    cdef int n_occupied
    cdef int n_lines
    cdef Buffer _empty
    cdef Buffer _seats
    cdef Buffer _listed
    cdef Buffer _log_weights
    cdef Buffer _member_log_weights
    cdef Buffer _scores
    cdef Buffer _odds

    cdef int sweep(self, Stream *stream) except -1 nogil
    cdef int _add_lines(self) except -1 nogil
    cdef void _reseat(self, int slot) noexcept nogil
    cdef int _visit_tile(self, Py_ssize_t first, Stream *stream) except -1 nogil
    cdef int _move(self, Py_ssize_t first, int row, int line) except -1 nogil
    cdef void _rescore(self, int slot) noexcept nogil
