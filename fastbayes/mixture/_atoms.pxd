from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._weights cimport WeightPrior


cdef class Atoms:
    cdef public double small
    cdef public double most_visible
    cdef Components components
    cdef int count
    cdef int n_large
    cdef bint predictive
    cdef bint sliced
    cdef int32_t *slots
    cdef Record *records
    cdef double *log_weights
    cdef double *visibility
    cdef Buffer _slots
    cdef Buffer _records
    cdef Buffer _log_weights
    cdef Buffer _visibility
    cdef Buffer _predictives

    cdef int draw(self, WeightPrior prior, Stream *stream) except -1 nogil
    cdef int predict(self, double log_new, double discount) except -1 nogil
    cdef int arrange(self, int count) except -1 nogil
    cdef int _reserve(self) except -1 nogil
