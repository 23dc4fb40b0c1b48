# A Cython user subclasses Density, calls Density.__init__(self, n_dims), overrides log_density
# and hands an instance to fb.sample.

cdef class Density:
    cdef readonly Py_ssize_t n_dims
    cdef readonly bint compiled
    cdef readonly bint vectorized

    # -inf outside the support, NaN on failure. Several threads may call it at once.
    cdef double log_density(self, const double *point) noexcept nogil

    # Points are the rows of a C-ordered array. NaN and +inf are errors when strict, else -inf.
    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil

    # Adds to the values, and skips every point whose value is already -inf.
    cdef int add_to(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil
