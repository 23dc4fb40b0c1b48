cdef struct Term:
    Py_ssize_t source
    double linear, square  # of the mean
    double slope, low_bend, high_bend  # of the log scale


cdef struct Row:
    Py_ssize_t target, n_terms
    double mean, log_scale


cdef class Warp:
    cdef readonly Py_ssize_t n_dims
    cdef readonly bint spreads
    cdef const double[::1] centres, scales
    cdef const double[:, ::1] turn, turn_back
    cdef bint turned
    cdef double log_volume
    cdef const Row[::1] rows
    cdef const Term[::1] terms

    # Returns log |d z / d x|.
    cdef double forward(self, const double *x, double *z) noexcept nogil

    # Returns the most standard deviations by which a coordinate of the result is off centre.
    cdef double invert(self, double *point) noexcept nogil
    cdef void multiply(self, const double *matrix, double *point) noexcept nogil
    cdef void condition(
        self, const Row *row, const Term *terms, const double *u, double *mean, double *log_scale
    ) noexcept nogil
