from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.mixture._components cimport Components


cdef class WeightPrior:
    cdef public double alpha
    cdef readonly double discount
    cdef readonly bint learns_alpha
    cdef readonly int limit
    cdef readonly double log_rest
    cdef double n_rows
    cdef Components components

    cpdef attach(self, Components components, double n_rows)
    cdef double log_partition(self) noexcept nogil
    cdef double log_alpha_terms(self) noexcept nogil
    cdef double log_open(self, int n_occupied) noexcept nogil
    cdef bint place(self, int slot, Stream *stream) noexcept nogil
    cdef double log_split(self, int kept, int other, double n_kept, double n_other) noexcept nogil
    cdef void update(self, Stream *stream) noexcept nogil
    cdef void draw_weights(self, Stream *stream) noexcept nogil
    cdef void mean_log_weights(
        self, int count, const double *sizes, const double *drawn, double *out
    ) noexcept nogil
    cdef int open_atoms(self, double n_guests, Buffer slots, Stream *stream) except -1 nogil
    cdef double log_v(self, int n_occupied) noexcept nogil
    cdef double rest_shape(self, int n_occupied) noexcept nogil
