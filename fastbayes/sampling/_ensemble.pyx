"""Moves that take their shape from the other walkers.

The walkers are dealt into groups, and each group moves in turn while the rest (its helpers) stand
still. So a whole group can be evaluated at once, and each update is plain Metropolis-Hastings.
"""

from libc.math cimport INFINITY, exp, fabs, fmax, log, sqrt
from libc.string cimport memcpy

from ..core._random cimport Stream, below, normal, uniform
from ._walkers cimport Move, Walkers

import numpy as np


cdef class EnsembleMove(Move):
    cdef Py_ssize_t n_groups, n_helpers, n_dims
    cdef bint shuffle
    cdef Py_ssize_t[::1] order, helpers
    cdef Stream *stream
    cdef double *points

    def __init__(self, Walkers walkers, Py_ssize_t n_groups, bint shuffle, Py_ssize_t needed):
        Move.__init__(self, walkers)
        if n_groups < 2:
            raise ValueError(f"The walkers must be split into at least 2 groups; got {n_groups}.")
        largest = (walkers.n_walkers + n_groups - 1) // n_groups
        if walkers.n_walkers - largest < needed:
            raise ValueError(
                f"The {type(self).__name__} move needs {needed} walkers outside each group, but "
                f"{walkers.n_walkers} walkers in {n_groups} groups leave "
                f"{walkers.n_walkers - largest}. Use more walkers."
            )
        self.n_groups, self.shuffle, self.n_dims = n_groups, shuffle, walkers.n_dims
        self.order, self.helpers = np.empty((2, walkers.n_walkers), np.intp)
        self.stream, self.points = walkers.stream(0), &walkers.current[0, 0]

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t group, walker, other, size, first = 0, n_walkers = self.walkers.n_walkers
        cdef Py_ssize_t *order = &self.order[0]
        for group in range(self.n_groups):
            walker = group
            while walker < n_walkers:
                other = below(self.stream, first + 1) if self.shuffle else first
                order[first] = order[other]
                order[other] = walker
                first, walker = first + 1, walker + self.n_groups
        first = 0
        for group in range(min(self.n_groups, n_walkers)):
            size = (n_walkers - group + self.n_groups - 1) // self.n_groups
            self.propose_group(first, size)
            self.walkers.settle(order + first, size, NULL)
            first += size
        return 0

    def propose_first(self, Py_ssize_t size):
        """Return proposals for the first walkers, with the rest as helpers, and their ratios."""
        self.order = np.arange(self.walkers.n_walkers, dtype=np.intp)
        if not 0 < size <= (self.walkers.n_walkers + self.n_groups - 1) // self.n_groups:
            raise ValueError("size must be that of a group.")
        self.propose_group(0, size)
        return np.array(self.walkers.proposals[:size]), np.array(self.walkers.log_ratios[:size])

    cdef void propose_group(self, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t row
        self.n_helpers = self.walkers.n_walkers - size
        for row in range(self.n_helpers):
            self.helpers[row] = self.order[row if row < first else row + size]
        for row in range(size):
            self.walkers.log_ratios[row] = self.propose(
                self.points + self.order[first + row] * self.n_dims, &self.walkers.proposals[row, 0]
            )
        self.finish(&self.order[first], size)

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        """Write a proposal from x, and return log q(x | point) - log q(point | x)."""
        return -INFINITY

    cdef void finish(self, const Py_ssize_t *group, Py_ssize_t size) noexcept nogil:
        pass

    cdef inline const double *helper(self, Py_ssize_t place) noexcept nogil:
        return self.points + self.helpers[place] * self.n_dims

    cdef inline const double *pick(self, Py_ssize_t n_picked) noexcept nogil:
        """A random helper that is not among those picked, which gather at the front."""
        cdef Py_ssize_t place = n_picked + below(self.stream, self.n_helpers - n_picked)
        self.helpers[n_picked], self.helpers[place] = self.helpers[place], self.helpers[n_picked]
        return self.helper(n_picked)

    cdef void scatter(
        self, const double *centre, Py_ssize_t count, double scale, double *point
    ) noexcept nogil:
        """A Gaussian draw whose covariance is scale^2 times that of the first helpers."""
        cdef double *weights = &self.walkers.proposed_values[0]
        cdef double mean = 0.0, weight
        cdef const double *origin = self.helper(0)
        cdef const double *other
        cdef Py_ssize_t place, dim
        for place in range(count):
            weights[place] = normal(self.stream)
            mean += weights[place]
        mean, scale = mean / count, scale / sqrt(count - 1.0)
        memcpy(point, centre, self.n_dims * sizeof(double))
        # The weights sum to zero, so any origin will do; a near one keeps the digits.
        for place in range(1, count):
            weight, other = scale * (weights[place] - mean), self.helper(place)
            for dim in range(self.n_dims):
                point[dim] += weight * (other[dim] - origin[dim])


cdef class Stretch(EnsembleMove):
    """c + z (x - c), with z on (1/a, a) of density 1 / sqrt(z) (Goodman and Weare 2010)."""

    cdef double a

    def __init__(self, Walkers walkers, double a=2.0, n_groups=2, shuffle=True):
        EnsembleMove.__init__(self, walkers, n_groups, shuffle, 1)
        self.a = a

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        cdef const double *centre = self.helper(below(self.stream, self.n_helpers))
        cdef double root = 1 + (self.a - 1) * uniform(self.stream), z = root * root / self.a
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            point[dim] = centre[dim] + z * (x[dim] - centre[dim])
        return (self.n_dims - 1) * log(z)


cdef class Walk(EnsembleMove):
    """A Gaussian step with the covariance of some helpers, or of all (Goodman and Weare 2010)."""

    cdef Py_ssize_t count

    def __init__(self, Walkers walkers, count=None, n_groups=2, shuffle=True):
        self.count = 0 if count is None else max(2, count)
        EnsembleMove.__init__(self, walkers, n_groups, shuffle, max(2, self.count))

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(self.count):
            self.pick(place)
        self.scatter(x, self.count or self.n_helpers, 1.0, point)
        return 0.0


cdef class Differential(EnsembleMove):
    """x + gamma (a - b) for two helpers (ter Braak 2006). gamma varies by a relative sigma."""

    cdef double gamma, sigma

    def __init__(self, Walkers walkers, gamma=None, double sigma=0.0, n_groups=2, shuffle=True):
        EnsembleMove.__init__(self, walkers, n_groups, shuffle, 2)
        self.gamma = 2.38 / sqrt(2.0 * walkers.n_dims) if gamma is None else gamma
        self.sigma = sigma

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        cdef const double *a = self.pick(0)
        cdef const double *b = self.pick(1)
        cdef double gamma = self.gamma * (1 + self.sigma * normal(self.stream))
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            point[dim] = x[dim] + gamma * (a[dim] - b[dim])
        return 0.0


cdef class Snooker(EnsembleMove):
    """Along the line from a helper c through x, by gamma times the projection of a - b onto it
    (ter Braak and Vrugt 2008).

    The step is symmetric on that line, and volume around c grows as distance^(d - 1).
    """

    cdef double gamma

    def __init__(self, Walkers walkers, double gamma=1.7, n_groups=2, shuffle=True):
        EnsembleMove.__init__(self, walkers, n_groups, shuffle, 3)
        self.gamma = gamma

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        cdef const double *centre = self.pick(0)
        cdef const double *a = self.pick(1)
        cdef const double *b = self.pick(2)
        cdef double along = 0.0, length = 0.0, growth
        cdef Py_ssize_t dim
        for dim in range(self.n_dims):
            along += (x[dim] - centre[dim]) * (a[dim] - b[dim])
            length += (x[dim] - centre[dim]) * (x[dim] - centre[dim])
        growth = self.gamma * along / length if length > 0 else 0.0
        for dim in range(self.n_dims):
            point[dim] = x[dim] + growth * (x[dim] - centre[dim])
        return (self.n_dims - 1) * log(fabs(1 + growth))


cdef class KernelDensity(EnsembleMove):
    """An independent draw from a Gaussian kernel density estimate of the helpers.

    ``bandwidths[n]`` multiplies the standard deviation of n helpers.
    """

    cdef const double[::1] bandwidths
    cdef double[:, ::1] white  # coordinate by point: the helpers, the group, its proposals
    cdef double[::1] squares

    def __init__(self, Walkers walkers, bandwidths, n_groups=2, shuffle=True):
        EnsembleMove.__init__(self, walkers, n_groups, shuffle, walkers.n_dims + 1)
        self.bandwidths = np.broadcast_to(bandwidths, walkers.n_walkers).astype(float)
        self.white = np.empty((walkers.n_dims, 2 * walkers.n_walkers))
        self.squares = np.empty(walkers.n_walkers)

    cdef double propose(self, const double *x, double *point) noexcept nogil:
        cdef const double *centre = self.helper(below(self.stream, self.n_helpers))
        self.scatter(centre, self.n_helpers, self.bandwidths[self.n_helpers], point)
        return 0.0

    cdef void finish(self, const Py_ssize_t *group, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t row, dim, count = self.n_helpers
        for dim in range(self.n_dims):
            for row in range(count):
                self.white[dim, row] = self.helper(row)[dim]
            for row in range(size):
                self.white[dim, count + row] = self.points[group[row] * self.n_dims + dim]
                self.white[dim, count + size + row] = self.walkers.proposals[row, dim]
            self.whiten(dim, count + 2 * size)
        for row in range(size):
            self.walkers.log_ratios[row] = (
                self.log_estimate(count + row) - self.log_estimate(count + size + row)
            )

    cdef void whiten(self, Py_ssize_t dim, Py_ssize_t n_points) noexcept nogil:
        """A Gram-Schmidt step, with inner products over the helpers alone."""
        cdef double *values = &self.white[dim, 0]
        cdef double total = 0.0
        cdef Py_ssize_t row, earlier
        for row in range(self.n_helpers):
            total += values[row]
        for row in range(n_points):
            values[row] -= total / self.n_helpers
        for earlier in range(dim):
            total = self.inner(dim, earlier)
            for row in range(n_points):
                values[row] -= total * self.white[earlier, row]
        total = 1 / sqrt(self.inner(dim, dim))
        for row in range(n_points):
            values[row] *= total

    cdef inline double inner(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t row
        for row in range(self.n_helpers):
            total += self.white[first, row] * self.white[second, row]
        return total

    cdef double log_estimate(self, Py_ssize_t point) noexcept nogil:
        cdef Py_ssize_t row, dim, count = self.n_helpers
        cdef double scale = -0.5 * (count - 1) / self.bandwidths[count] ** 2
        cdef double peak = -INFINITY, total = 0.0, value
        cdef double *squares = &self.squares[0]
        cdef const double *values
        for row in range(count):
            squares[row] = 0.0
        for dim in range(self.n_dims):
            values, value = &self.white[dim, 0], self.white[dim, point]
            for row in range(count):
                squares[row] += (values[row] - value) * (values[row] - value)
        for row in range(count):
            peak = fmax(peak, scale * squares[row])
        for row in range(count):
            total += exp(scale * squares[row] - peak)
        return peak + log(total)
