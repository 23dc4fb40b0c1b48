from libc.stdint cimport int64_t

from fastbayes.core._random cimport Stream
from fastbayes.latent._allocation cimport Allocation
from fastbayes.latent._loadings cimport Loadings


cdef class Moves:
    cdef Allocation allocation
    cdef Loadings loadings
    cdef double alpha, harmonic
    cdef Allocation _trial
    cdef double _log_joint
    cdef int _most_fitted
    cdef int64_t *_members
    cdef double *_residuals
    cdef double *_shares
    cdef double *_centre
    cdef double *_direction
    cdef double *_terms
    cdef double *_values
    cdef list _memory

    cdef double begin(self, double alpha) noexcept nogil
    cdef void recode(self, Stream *stream) noexcept nogil
    cdef void jump_by_prior(self, Stream *stream) noexcept nogil
    cdef void jump_by_data(self, Stream *stream) noexcept nogil
    cdef bint split(self, int parent, Stream *stream) noexcept nogil
    cdef double _trial_log_joint(self) noexcept nogil
    cdef void _decide(self, double log_joint, double log_hastings, Stream *stream) noexcept nogil
    cdef double _add_guided(self, int parent, Stream *stream) noexcept nogil
    cdef double _guide(
        self, Allocation source, int parent, Allocation holder, int k, bint draw, Stream *stream
    ) noexcept nogil
    cdef double _fit_halves(self, Allocation source, int parent, Stream *stream) noexcept nogil
