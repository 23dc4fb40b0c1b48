from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse
from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record
from fastbayes.families._elliptical cimport EllipticalKernel

# The start of `shared`; the scale matrix follows.
ctypedef struct WishartPrior:
    double kappa
    double dof


cdef class WishartKernel(EllipticalKernel):
    cdef readonly bint learned
    cdef WishartPrior *prior
    cdef double *scale
    cdef double _log_det_scale
    cdef double _log_multigamma
    cdef double _rounding_share  # trace(D scale^-1), which bounds that of any scale_n
    cdef bint _rounded
    cdef Buffer _rounding
    cdef Buffer _seating

    cdef int _allocate_prior(self, Py_ssize_t room_after) except -1
    cdef double _rounding_trace(self, Record parameters) noexcept nogil
    cdef void _update_kappa(self, Record *parameters, int count, Stream *stream) noexcept nogil
    cdef void _update_scale(self, Record *parameters, int count, Stream *stream) noexcept nogil
    cdef double _posterior(self, Record stats, Ellipse *out) noexcept nogil
    cdef double _log_gain(self, double count, double weight) noexcept nogil
    cdef void _set_student(self, Record stats, double log_det, Ellipse *out) noexcept nogil
    cdef void _add_precisions(self, Record parameters, double *diagonal) noexcept nogil
