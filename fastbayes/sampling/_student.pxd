from ..core._random cimport Stream


cdef extern from "student.h":
    enum: PAD "FB_STUDENT_PAD"

    ctypedef struct Components "fb_student_mixture":
        int n_components, n_dims, stride
        const double *means
        const double *inverses
        const double *log_constants
        const double *inverse_dofs
        const double *exponents


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + PAD - 1) // PAD * PAD


cdef class Factors:
    cdef readonly Py_ssize_t n_dims
    cdef const double[:, :, ::1] columns
    cdef bint diagonal

    # work[:n_dims] becomes L z for standard normal z. It holds 2 * padded(n_dims) values.
    cdef void draw(self, Py_ssize_t which, Stream *stream, double *work) noexcept nogil


cdef class StudentMixture:
    cdef readonly object weights, means, factors, dofs, inverses
    cdef readonly Py_ssize_t n_components, n_dims
    cdef Factors scales
    cdef Components components
    cdef const double[::1] _weights, _dofs
    cdef tuple storage

    cdef double log_density(
        self, const double *point, double *distances, double *shares
    ) noexcept nogil
    cdef Py_ssize_t pick(self, const double *shares, Stream *stream) noexcept nogil

    # Returns the random scale that turned a Gaussian draw into this one.
    cdef double draw(self, Stream *stream, double *work, double *point) noexcept nogil
