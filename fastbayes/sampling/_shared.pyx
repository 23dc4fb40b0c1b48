"""A compiled density whose batches of points are shared between threads."""

from libc.math cimport INFINITY

from ..core._team cimport Team
from ._density cimport Density


cdef struct Batch:
    void *density
    const double *points
    double *values


cdef void evaluate_row(void *context, int row, int _worker) noexcept nogil:
    cdef Batch *batch = <Batch *>context
    cdef Py_ssize_t n_dims = (<Density>batch.density).n_dims
    batch.values[row] = (<Density>batch.density).log_density(batch.points + row * n_dims)


cdef class Shared(Density):
    """Gives the same values, and the same first error, with or without a running ``team``."""

    cdef readonly Density density
    cdef public Team team

    def __init__(self, Density density not None):
        Density.__init__(self, density.n_dims)
        self.density, self.vectorized = density, True

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        if self.team is None:
            return self.density.evaluate(points, n_points, values, strict)
        cdef Batch batch = Batch(<void *>self.density, points, values)
        cdef Py_ssize_t row
        self.team.run(evaluate_row, &batch, <int>n_points)
        for row in range(n_points):
            if not values[row] < INFINITY:
                self.density.evaluate(points + row * self.n_dims, 1, values + row, strict)
        return 0
