"""Bounds by a change of variables: a bounded x is a smooth function of a free y.

    one bound:   x = low + exp(y)  or  x = high - exp(y)
    two bounds:  x = low + (high - low) / (1 + exp(-y))
"""

from libc.math cimport INFINITY, exp, fabs, log1p, tanh
from libc.stdlib cimport free as release
from libc.stdlib cimport malloc

from ._density cimport Density

import numpy as np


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

    cdef double constrain_one(self, const double *free, double *point) noexcept nogil:
        cdef double log_jacobian = 0.0, low, high, y, odds, gap
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            low, high, y = self._low[dim], self._high[dim], free[dim]
            if low == -INFINITY and high == INFINITY:
                point[dim] = y
            elif low == -INFINITY or high == INFINITY:
                point[dim] = low + exp(y) if high == INFINITY else high - exp(y)
                log_jacobian += y
            else:
                # Measured from the nearest of both ends and the middle, which keeps most digits.
                odds = exp(-fabs(y))
                if fabs(y) < 1:
                    point[dim] = low / 2 + high / 2 + (high / 2 - low / 2) * tanh(y / 2)
                else:
                    gap = (high / 2 - low / 2) * (2 * odds / (1 + odds))
                    point[dim] = low + gap if y < 0 else high - gap
                log_jacobian += self._log_width[dim] - fabs(y) - 2 * log1p(odds)
            if not low < point[dim] < high:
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
                logs[row] = self.constrain_one(&rows[row, 0], &bounded[row, 0])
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
    for dim in np.flatnonzero(~(low < high)):
        raise ValueError(f"bounds[{dim}] must have low < high; got ({low[dim]}, {high[dim]}).")
    return low, high


cdef class Unconstrained(Density):
    """The density of the free coordinates, Jacobian included."""

    cdef readonly Density density
    cdef readonly Bounds bounds

    def __init__(self, Density density not None, Bounds bounds not None):
        if bounds.n_dims != density.n_dims:
            raise ValueError(f"bounds has {bounds.n_dims} pairs for {density.n_dims} parameters.")
        self.density, self.bounds, self.n_dims = density, bounds, density.n_dims
        self.compiled, self.vectorized = density.compiled, density.vectorized

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row, n_dims = self.n_dims
        cdef double *bounded = <double *>malloc(n_points * n_dims * sizeof(double))
        if bounded == NULL:
            raise MemoryError()
        for row in range(n_points):
            values[row] = self.bounds.constrain_one(points + row * n_dims, bounded + row * n_dims)
        try:
            self.density.add_to(bounded, n_points, values, strict)
        finally:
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
