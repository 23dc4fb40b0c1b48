cdef inline double hermite(const double *table, double position, double *slope) noexcept nogil:
    """Interpolate a table of (value, slope) pairs at 0, 1, 2, ... by a cubic in each cell."""
    cdef Py_ssize_t cell = <Py_ssize_t>position
    cdef const double *ends = table + 2 * cell
    cdef double along = position - cell, rise = ends[2] - ends[0]
    cdef double square = 3 * rise - 2 * ends[1] - ends[3], cube = ends[1] + ends[3] - 2 * rise
    slope[0] = ends[1] + along * (2 * square + 3 * along * cube)
    return ends[0] + along * (ends[1] + along * (square + along * cube))
