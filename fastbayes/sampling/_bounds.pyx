"""Bounds by a change of variables: a bounded x is a smooth function of a free y.

    one bound:   x = low + exp(y)  or  x = high - exp(y)
    two bounds:  x = low + (high - low) / (1 + exp(-y))
"""

from libc.math cimport INFINITY, exp, fabs, log1p, tanh
from libc.stdlib cimport free as release
from libc.stdlib cimport malloc

import numpy as np

cdef enum:
    STACK_VALUES = 256


cdef class Bounds:
    """A box, from one (low, high) pair for each parameter or one pair for all. None is no bound."""

    def __init__(self, bounds, Py_ssize_t n_dims):
        self.n_dims = n_dims
        self.low, self.high = _limits(bounds, n_dims)
        self._low, self._high = self.low, self.high
        self._log_width = np.log(self.high / 2 - self.low / 2) + np.log(2)

    def __reduce__(self):
        return Bounds, (np.column_stack([self.low, self.high]), self.n_dims)

    @property
    def is_free(self):
        return bool(np.isinf(self.low).all() and np.isinf(self.high).all())

    cdef Bounded constrain_value(self, Py_ssize_t dim, double free) noexcept nogil:
        cdef double low = self._low[dim], high = self._high[dim], odds, value, gap, log_far
        if low == -INFINITY and high == INFINITY:
            return Bounded(free, 0.0, 0.0, 0.0)
        if high == INFINITY:
            return Bounded(low + exp(free), free, 0.0, free)
        if low == -INFINITY:
            return Bounded(high - exp(free), 0.0, free, free)
        # Measured from the nearest of both ends and the middle, which keeps most digits.
        odds = exp(-fabs(free))
        if fabs(free) < 1:
            value = low / 2 + high / 2 + (high / 2 - low / 2) * tanh(free / 2)
        else:
            gap = (high / 2 - low / 2) * (2 * odds / (1 + odds))
            value = low + gap if free < 0 else high - gap
        log_far = self._log_width[dim] - log1p(odds)
        return Bounded(
            value,
            log_far + min(free, 0.0),
            log_far - max(free, 0.0),
            2 * log_far - fabs(free) - self._log_width[dim],
        )

    cdef double constrain_point(self, const double *free, double *point) noexcept nogil:
        cdef double log_jacobian = 0.0
        cdef Bounded x
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            x = self.constrain_value(dim, free[dim])
            point[dim] = x.value
            log_jacobian += x.log_jacobian
            if not self._low[dim] < x.value < self._high[dim]:
                log_jacobian = -INFINITY
        return log_jacobian

    def constrain(self, free):
        """Return the bounded points and log |d point / d free|, for shape (..., n_dims)."""
        shape = np.shape(free)
        cdef const double[:, ::1] rows = np.ascontiguousarray(free, float).reshape(-1, self.n_dims)
        points, log_jacobians = np.empty((rows.shape[0], self.n_dims)), np.empty(rows.shape[0])
        cdef double[:, ::1] bounded = points
        cdef double[::1] logs = log_jacobians
        cdef Py_ssize_t row
        with nogil:
            for row in range(rows.shape[0]):
                logs[row] = self.constrain_point(&rows[row, 0], &bounded[row, 0])
        return points.reshape(shape), log_jacobians.reshape(shape[:len(shape) - 1])

    def unconstrain(self, points):
        """Return the free coordinates of points of shape (..., n_dims); infinite on a bound."""
        points = np.asarray(points, dtype=float)
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        with np.errstate(all="ignore"):
            above, below = np.log(points - self.low), np.log(self.high - points)
            offset = (points - (self.low / 2 + self.high / 2)) / (self.high / 2 - self.low / 2)
            both = np.where(abs(offset) < 0.5, 2 * np.arctanh(offset), above - below)
        return np.select([has_low & has_high, has_low, has_high], [both, above, below], points)


def _limits(bounds, n_dims):
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        bounds = bounds[0] if len(bounds) == 1 else bounds
    try:
        pairs = [None] * n_dims if bounds is None else list(bounds)
        if len(pairs) == 2 and not any(np.ndim(end) for end in pairs):
            pairs = [pairs] * n_dims
        low, high = np.array(
            [
                (-INFINITY if low is None else low, INFINITY if high is None else high)
                for low, high in [(None, None) if pair is None else pair for pair in pairs]
            ],
            dtype=float,
        ).T.copy()
    except (TypeError, ValueError):
        low = high = np.empty(0)
    if low.shape != (n_dims,):
        raise ValueError(
            f"bounds must hold one (low, high) pair for each of the {n_dims} parameters, or one "
            f"pair for all; got {bounds!r}."
        )
    for dim in np.flatnonzero(~(low / 2 < high / 2)):
        raise ValueError(f"bounds[{dim}] must have low < high; got ({low[dim]}, {high[dim]}).")
    return low, high


cdef class Unconstrained(Density):
    """The density of the free coordinates, Jacobian included. A density of None is flat."""

    def __init__(self, Density density, Bounds bounds not None):
        Density.__init__(self, bounds.n_dims)
        self.density, self.bounds = density, bounds
        if density is None:
            return
        if bounds.n_dims != density.n_dims:
            raise ValueError(f"bounds has {bounds.n_dims} pairs for {density.n_dims} parameters.")
        self.compiled, self.vectorized = density.compiled, density.vectorized

    cdef double constrain_point(self, const double *free, double *point) noexcept nogil:
        return self.bounds.constrain_point(free, point)

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row, n_dims = self.n_dims
        cdef double on_stack[STACK_VALUES]
        cdef double *bounded = on_stack
        if n_points * n_dims > STACK_VALUES:
            bounded = <double *>malloc(n_points * n_dims * sizeof(double))
            if bounded == NULL:
                raise MemoryError()
        for row in range(n_points):
            values[row] = self.constrain_point(points + row * n_dims, bounded + row * n_dims)
        try:
            if self.density is not None:
                self.density.add_to(bounded, n_points, values, strict)
        finally:
            if bounded != on_stack:
                release(bounded)
        return 0


cdef class Inside(Density):
    """0 within the closed box and -inf outside, for moves in the user's own coordinates."""

    cdef Bounds bounds

    def __init__(self, Bounds bounds not None):
        Density.__init__(self, bounds.n_dims)
        self.bounds = bounds

    cdef double log_density(self, const double *point) noexcept nogil:
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            if not self.bounds._low[dim] <= point[dim] <= self.bounds._high[dim]:
                return -INFINITY
        return 0.0
