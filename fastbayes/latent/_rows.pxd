from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream
from fastbayes.latent._allocation cimport Allocation
from fastbayes.latent._flips cimport RowState
from fastbayes.latent._loadings cimport Loadings


cdef class RowSweep:
    cdef Allocation allocation
    cdef Loadings loadings
    cdef RowState _row
    cdef double log_rare, _until_rare
    cdef double *_logs
    cdef double *_prior_odds
    cdef double *_by_column
    cdef double *_on
    cdef double *_fields
    cdef double *_residuals
    cdef double *_values
    cdef double *_weights
    cdef list _memory

    cdef double run(
        self, double alpha, bint with_entropy, Stream *stream, Control control
    ) noexcept nogil
    cdef int _run_tile(
        self, Py_ssize_t first, double rate, double *entropy, Stream *stream
    ) noexcept nogil
    cdef void _wait(self, Stream *stream) noexcept nogil
    cdef void _measure(self, Py_ssize_t first, int count, double *squares) noexcept nogil
    cdef void _lay_out(self) noexcept nogil
    cdef void _count_odds(self, int k) noexcept nogil
    cdef void _redraw_singletons(
        self, Py_ssize_t row, double rate, double point, Stream *stream
    ) noexcept nogil
    cdef int _singleton_count(self, double square, double rate, double point) noexcept nogil
    cdef void _swap(self, int j, int k) noexcept nogil
    cdef void _fill_gram(self, int k) noexcept nogil
