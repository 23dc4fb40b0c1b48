from libc.stdint cimport int32_t, int64_t, uint8_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace


cdef extern from "markov.h" nogil:
    const double RAREST "FB_RAREST"
    const double LOG_PADDING "FB_LOG_PADDING"

    ctypedef struct Square "fb_square":
        int n_states
        int stride
        double *lines

    ctypedef struct MarkovKernels "fb_markov_kernels":
        double spread(
            const double *scores, int count, const Square *shape, int as_logs, double *lines
        ) nogil
        double filter(const Square *matrix, double *predicted, double *odds, int n_steps) nogil
        void filter_both_ways(
            const Square *matrix, const Square *transposed, double *predicted, double *later,
            const double *odds, int n_steps, double *before, double *after,
        ) nogil
        double draw_path(
            const Square *matrix, const Square *transposed, double *predicted, double *odds,
            int n_steps, int after, Stream *stream, uint8_t *origins, int32_t *path,
            int64_t *counts,
        ) nogil
        void add_products(
            const Square *shape, const double *a, const double *b, int n_steps,
            const int32_t *columns, int width, double *out,
        ) nogil
        void maximise(
            const Square *log_matrix, double *predicted, const double *log_odds, int n_steps,
            uint8_t *origins, double *scores,
        ) nogil


cdef class Sequences:
    cdef readonly Rows rows
    cdef readonly object bounds
    cdef const int64_t[::1] _bounds

    cdef Py_ssize_t sequence_at(self, Py_ssize_t step) noexcept nogil

    cdef inline Py_ssize_t start(self, Py_ssize_t sequence) noexcept nogil:
        return self._bounds[sequence]


cdef class Markov:
    cdef int n_states, stride, window, _target
    cdef const MarkovKernels *ops
    cdef const MarkovKernels *_widest
    cdef Square forward, backward
    cdef double *start
    cdef double *odds
    cdef Kernel kernel
    cdef Workspace space
    cdef bint predictive
    cdef Buffer _matrices, _odds, _records

    cdef void load(
        self, const double[:, ::1] table, const double[:, ::1] records, const int32_t *states,
        int n_states,
    ) noexcept nogil
    cdef void _resize(self, int n_states) noexcept nogil
    cdef double emit(
        self, Rows rows, Py_ssize_t first, Py_ssize_t stop, bint as_logs, float *fits
    ) noexcept nogil
