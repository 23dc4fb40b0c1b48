from ._density cimport Density


# A bounded value x. The logs of x - low and high - x come from the free coordinate, so they stay
# exact where x has rounded to a bound. Each is 0 where there is no such bound.
cdef struct Bounded:
    double value, log_above, log_below, log_jacobian


cdef class Bounds:
    cdef readonly object low, high
    cdef readonly Py_ssize_t n_dims
    cdef const double[::1] _low, _high, _log_width

    cdef Bounded constrain_value(self, Py_ssize_t dim, double free) noexcept nogil

    # Writes the bounded point and returns log |d point / d free|, or -inf if it rounds to a bound.
    cdef double constrain_point(self, const double *free, double *point) noexcept nogil


cdef class Unconstrained(Density):
    cdef readonly Density density
    cdef readonly Bounds bounds

    # Writes the bounded point and returns every term of the log density but `density`'s own.
    cdef double constrain_point(self, const double *free, double *point) noexcept nogil
