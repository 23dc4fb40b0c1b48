"""A Gibbs sweep by slice sampling (Neal 2003), one coordinate after another.

Draw a level under the density at x, place an interval at random around x, step its ends out until
they are below the level, then draw from it, shrinking it towards x after each miss. The walkers
keep in step, so that a vectorized density sees them together.

Given a centre c and a reach r, all this happens in y = r asinh((x - c) / r). Near c that is x - c,
and far out its steps grow with the distance, so a heavy tail is entered and left in a sweep or two.
"""

from libc.math cimport asinh, expm1, fabs, log, pow
from libc.string cimport memcpy

from ..core._random cimport Stream, below, exponential, uniform
from ._walkers cimport Move, Walkers

import numpy as np

cdef int MOST_STEPS = 32
cdef int MOST_MISSES = 200
cdef double WIDTH_PER_JUMP = 4.5
cdef double MOST_LOG_REACHES = 300.0  # past where a walker counts as having run off

cdef enum Phase:
    LEFT, RIGHT, SHRINK, DONE


cdef struct Search:
    Phase phase
    double level, origin, left, right, tried, log_jacobian
    int left_steps, right_steps, misses


cdef class SliceSweep(Move):
    """Tuning steers each walker's ``widths`` towards a multiple of its jumps."""

    cdef readonly object widths
    cdef double[:, ::1] _widths
    cdef const double[::1] centres, reaches
    cdef bint stretched
    cdef unsigned char[::1] storage
    cdef Search *searches
    cdef Py_ssize_t[::1] active

    def __init__(self, Walkers walkers, widths, centres=None, reaches=None):
        Move.__init__(self, walkers)
        self.stretched = centres is not None
        if self.stretched:
            self.centres, self.reaches = (np.full(walkers.n_dims, x) for x in (centres, reaches))
        self._widths = self.widths = np.full(walkers.points.shape, widths, dtype=float)
        self.storage = np.zeros(walkers.n_walkers * sizeof(Search), np.uint8)
        self.searches = <Search *>&self.storage[0]
        self.active = np.empty(walkers.n_walkers, np.intp)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t dim, walker, row, n_active
        for dim in range(self.walkers.n_dims):
            for walker in range(self.walkers.n_walkers):
                self.begin(walker, dim)
                self.active[walker] = walker
            n_active = self.walkers.n_walkers
            while n_active:
                for row in range(n_active):
                    self.propose(self.active[row], dim, &self.walkers.proposals[row, 0])
                self.walkers.evaluate(
                    &self.walkers.proposals[0, 0],
                    n_active,
                    &self.walkers.proposed_values[0],
                    True,
                )
                n_active = self.learn(dim, n_active)
        return 0

    cdef void begin(self, Py_ssize_t walker, Py_ssize_t dim) noexcept nogil:
        cdef Stream *stream = self.walkers.stream(walker)
        cdef Search *search = self.searches + walker
        cdef double width = self._widths[walker, dim]
        search.phase, search.misses = LEFT, 0
        search.origin, search.log_jacobian = self.walkers.current[walker, dim], 0.0
        if self.stretched:
            search.tried = search.origin = self.reaches[dim] * asinh(
                (search.origin - self.centres[dim]) / self.reaches[dim]
            )
            self.unstretch(search, dim)
        search.level = (
            self.walkers.current_values[walker] + search.log_jacobian - exponential(stream)
        )
        search.left = search.origin - width * uniform(stream)
        search.right = search.left + width
        search.left_steps = below(stream, MOST_STEPS)
        search.right_steps = MOST_STEPS - 1 - search.left_steps

    cdef void propose(self, Py_ssize_t walker, Py_ssize_t dim, double *point) noexcept nogil:
        cdef Search *search = self.searches + walker
        if search.phase == LEFT and search.left_steps == 0:
            search.phase = RIGHT
        if search.phase == RIGHT and search.right_steps == 0:
            search.phase = SHRINK
        memcpy(point, &self.walkers.current[walker, 0], self.walkers.n_dims * sizeof(double))
        search.tried = search.right if search.phase == RIGHT else search.left
        if search.phase == SHRINK:
            search.tried += (search.right - search.left) * uniform(self.walkers.stream(walker))
        point[dim] = self.unstretch(search, dim) if self.stretched else search.tried

    cdef double unstretch(self, Search *search, Py_ssize_t dim) noexcept nogil:
        """Return x at the tried y, and set log dx / dy."""
        cdef double rise = expm1(min(fabs(search.tried) / self.reaches[dim], MOST_LOG_REACHES))
        cdef double offset = self.reaches[dim] * rise * (1 + 1 / (1 + rise)) / 2
        search.log_jacobian = log((1 + rise + 1 / (1 + rise)) / 2)
        return self.centres[dim] + (offset if search.tried > 0 else -offset)

    cdef Py_ssize_t learn(self, Py_ssize_t dim, Py_ssize_t n_active) except -1 nogil:
        """Advance each search by the value at its proposal, and return how many go on."""
        cdef Py_ssize_t row, walker, n_left = 0
        cdef Search *search
        cdef double jump
        cdef bint inside
        for row in range(n_active):
            walker = self.active[row]
            search = self.searches + walker
            jump = search.tried - search.origin
            inside = self.walkers.proposed_values[row] + search.log_jacobian >= search.level
            if search.phase == SHRINK and inside:
                search.phase = DONE
                self.walkers.place(
                    walker, &self.walkers.proposals[row, 0], self.walkers.proposed_values[row]
                )
                if self.walkers.tuning:
                    self.tune(walker, dim, fabs(jump))
            elif search.phase == SHRINK:
                if jump < 0:
                    search.left = search.tried
                else:
                    search.right = search.tried
                search.misses += 1
                if search.misses == MOST_MISSES:  # only a noisy density misses x itself
                    search.phase = DONE
            elif not inside:
                search.phase = RIGHT if search.phase == LEFT else SHRINK
            elif search.phase == LEFT:
                search.left -= self._widths[walker, dim]
                search.left_steps -= 1
            else:
                search.right += self._widths[walker, dim]
                search.right_steps -= 1
            if search.phase != DONE:
                self.active[n_left] = walker
                n_left += 1
        return n_left

    cdef void tune(self, Py_ssize_t walker, Py_ssize_t dim, double jump) noexcept nogil:
        cdef double gain = pow(2.0 + self.n_steps, -0.6), width = self._widths[walker, dim]
        if jump > 0:
            self._widths[walker, dim] = width * pow(WIDTH_PER_JUMP * jump / width, gain)
