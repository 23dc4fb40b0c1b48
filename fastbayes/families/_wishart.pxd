from fastbayes.core._buffer cimport Buffer
from fastbayes.core._matrix cimport Ellipse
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
    cdef bint _rounded
    cdef Buffer _rounding

    cdef double _posterior(self, Record stats, double extra_rows, Ellipse *out) noexcept nogil
    cdef double _log_gain(self, double count, double weight) noexcept nogil
    cdef void _set_student(self, Record stats, double log_det, Ellipse *out) noexcept nogil
    cdef void _add_precisions(self, Record parameters, double *diagonal) noexcept nogil
