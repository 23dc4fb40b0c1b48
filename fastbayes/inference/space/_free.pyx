"""A posterior density in free coordinates u, with the common priors in closed form.

A bounded value is a function of u, as in `Bounds`. The prior is written in terms of the logs of
its distances from the bounds, which u gives exactly. So it stays right where the value itself has
rounded to a bound, as half of the draws from Gamma(0.001) do. The likelihood is given the nearest
value in [least, most].
"""

from libc.math cimport INFINITY, exp, fabs, floor, log, log1p

from fastbayes.sampling._bounds cimport Bounded, Bounds, Unconstrained
from fastbayes.sampling._density cimport Density

import numpy as np


# Past this the value stands still, so the Jacobian must not go on growing by itself.
cdef double LOG_LARGEST = log(1e100)


cdef struct Axis:
    # With a = x - low and b = high - x, the log prior is the constant
    #   + above_power log a + below_power log b + power log x - rate a - inverse_rate / a
    # and a bell in (x - loc) / scale, or in (log a - loc) / scale where `logged`.
    double low, high, least, most, log_width, integer
    double constant, above_power, below_power, power, rate, inverse_rate
    double loc, scale, dof, logged, laplace


cdef inline double place(
    const Axis *axis, double u, Bounded bounded, double *x, bint jacobian
) noexcept nogil:
    """Bring x into range, and return the log prior."""
    cdef double log_above = bounded.log_above, log_below = bounded.log_below, z
    cdef double total = axis.constant + jacobian * bounded.log_jacobian
    x[0] = floor(u + 0.5) if axis.integer else min(max(bounded.value, axis.least), axis.most)
    total += axis.above_power * log_above + axis.below_power * log_below
    if axis.log_width == INFINITY and not (axis.above_power or axis.rate):
        total -= 2 * jacobian * max(log_above + log_below - LOG_LARGEST, 0.0)
    if axis.power:
        total += axis.power * log(x[0])
    if axis.rate:
        total -= axis.rate * exp(log_above)
    if axis.inverse_rate:
        total -= axis.inverse_rate * exp(-log_above)
    if axis.scale:
        z = ((log_above if axis.logged else x[0]) - axis.loc) / axis.scale
        if axis.laplace:
            total -= fabs(z)
        else:
            total -= (axis.dof + 1) / 2 * log1p(z * z / axis.dof) if axis.dof else z * z / 2
    return total if total < INFINITY and fabs(u) < INFINITY else -INFINITY


cdef class FreeDensity(Unconstrained):
    """The axes' prior and Jacobian, plus a density of the bounded values, or None."""

    cdef Axis[::1] axes

    def __init__(self, axes, Density density=None):
        bounds = Bounds(np.column_stack([axes["low"], axes["high"]]), len(axes))
        Unconstrained.__init__(self, density, bounds)
        self.axes = np.array(axes)

    cdef double log_prior(self, const double *free, double *point, bint jacobian) noexcept nogil:
        cdef double total = 0.0
        cdef Bounded bounded
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            bounded = self.bounds.constrain_value(dim, free[dim])
            total += place(&self.axes[dim], free[dim], bounded, point + dim, jacobian)
        return total

    cdef double constrain_point(self, const double *free, double *point) noexcept nogil:
        return self.log_prior(free, point, True)

    def bounded(self, free):
        """Return the rows' bounded values, and the axes' log prior without the Jacobian."""
        cdef const double[:, ::1] rows = np.ascontiguousarray(free, float).reshape(-1, self.n_dims)
        result = np.empty((rows.shape[0], self.n_dims)), np.empty(rows.shape[0])
        cdef double[:, ::1] points = result[0]
        cdef double[::1] logs = result[1]
        cdef Py_ssize_t row
        for row in range(rows.shape[0]):
            logs[row] = self.log_prior(&rows[row, 0], &points[row, 0], False)
        return result

    def suits_threads(self, points):
        return self.density is None or self.density.suits_threads(self.bounded(points)[0])


cdef class Batched(Density):
    """``function(points, strict)``, which answers for its own errors."""

    cdef object function

    def __init__(self, function, Py_ssize_t n_dims):
        self.function, self.n_dims, self.vectorized = function, n_dims, True

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        with gil:
            rows = np.array(<double[:n_points, :self.n_dims]><double *>points)
            np.asarray(<double[:n_points]>values)[:] = self.function(rows, strict)
        return 0
