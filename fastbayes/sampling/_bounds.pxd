cdef class Bounds:
    cdef readonly object low, high
    cdef readonly Py_ssize_t n_dims
    cdef const double[::1] _low, _high, _log_width

    # Writes the bounded point and returns log |d point / d free|, or -inf if it rounds to a bound.
    cdef double constrain_one(self, const double *free, double *point) noexcept nogil
