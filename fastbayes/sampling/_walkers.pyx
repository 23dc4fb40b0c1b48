"""Points that move in step, the moves that take them, and the loop that records them.

A walker with a stream of its own is a chain: what it does is independent of which other walkers
share its batch, so chains can be dealt to any number of threads.
"""

from cpython.object cimport PyObject
from libc.math cimport fabs, fmin
from libc.string cimport memcpy

from ..core._random cimport exponential, seed

import numpy as np

from ..chains.run import offer_gil

# Squares of coordinates must stay finite, and no proper model lives this far out.
FARTHEST = 1e100
cdef double farthest = FARTHEST
cdef double LONGEST_JUMP = 4.0

IMPROPER = (
    "The chains ran off towards infinity, so the density is probably improper (it has no finite "
    "integral). Add a proper prior, or bounds."
)


class Interrupted(Exception):
    """The run was cancelled, or its warm-up is out of time."""


cdef class Walkers:
    """Points with their log densities, and one key for each or one for all.

    ``origins`` numbers the evaluation that gave each point, under moves that use `settle`.
    """

    def __init__(self, Density density not None, points, log_densities, keys):
        self.density, self.n_dims = density, density.n_dims
        self.current = self.points = np.array(points, dtype=float, order="C")
        self.current_values = self.log_densities = np.array(log_densities, dtype=float)
        self.n_walkers = len(self.log_densities)
        if self.points.shape != (self.n_walkers, self.n_dims) or not self.n_walkers:
            raise ValueError(f"points must have shape {(self.n_walkers, self.n_dims)}.")
        if len(keys) not in (1, self.n_walkers):
            raise ValueError("keys must hold one key, or one for each walker.")
        self._origins = self.origins = np.arange(self.n_walkers, dtype=np.int64)
        self.n_evaluations = self.n_walkers
        self.proposals, self.work = np.empty_like(self.points), np.zeros(2 * self.n_dims + 16)
        self.proposed_values, self.log_ratios = np.zeros((2, self.n_walkers))
        self.n_moves = np.zeros(self.n_walkers, np.int64)
        self.accepted = np.zeros(self.n_walkers, np.uint8)
        self.streams, self.stream_spacing = np.empty((len(keys), 4), np.uint64), len(keys) > 1
        for walker, key in enumerate(keys):
            seed(self.stream(walker), key)
        self.control = Control()

    def refresh(self):
        """Evaluate the points again, because the density has changed."""
        self.evaluate(&self.current[0, 0], self.n_walkers, &self.current_values[0], True)

    cdef int evaluate(
        self, const double *points, Py_ssize_t n_points, double *values, bint strict
    ) except -1 nogil:
        cdef Py_ssize_t row = 0, batch = n_points if self.density.vectorized else 1
        while row < n_points:
            if self.control.is_hurried() if self.tuning else self.control.is_cancelled():
                with gil:
                    raise Interrupted
            self.density.evaluate(points + row * self.n_dims, batch, values + row, strict)
            row += batch
        self.n_evaluations += n_points
        return 0

    cdef int evaluate_proposals(
        self, const double *points, Py_ssize_t n_points, double *values, const unsigned char *far
    ) except -1 nogil:
        """A density that fails at a point marked as far counts as zero there. NULL marks none.

        While a fit is being tuned, its idea of what is far cannot be trusted, so all may fail.
        """
        cdef Py_ssize_t first = 0, end
        if far == NULL or self.tuning:
            return self.evaluate(points, n_points, values, far == NULL)
        while first < n_points:
            end = first + 1
            while end < n_points and far[end] == far[first]:
                end += 1
            self.evaluate(points + first * self.n_dims, end - first, values + first, not far[first])
            first = end
        return 0

    cdef int place(self, Py_ssize_t walker, const double *point, double value) except -1 nogil:
        cdef Py_ssize_t dim
        cdef bint near = True
        for dim in range(self.n_dims):
            near &= fabs(point[dim]) < farthest
        if not near:
            with gil:
                raise ValueError(IMPROPER)
        memcpy(&self.current[walker, 0], point, self.n_dims * sizeof(double))
        self.current_values[walker], self.accepted[walker] = value, True
        self.n_moves[walker] += 1
        return 1

    cdef int decide(
        self, Py_ssize_t walker, const double *point, double value, double log_ratio
    ) except -1 nogil:
        """The Metropolis-Hastings test, where log_ratio = log q(old | new) - log q(new | old)."""
        if value - self.current_values[walker] + log_ratio > -exponential(self.stream(walker)):
            return self.place(walker, point, value)
        self.accepted[walker] = False
        return 0

    cdef int settle(
        self, const Py_ssize_t *walkers, Py_ssize_t n_proposals, const unsigned char *far
    ) except -1 nogil:
        """Evaluate and test the first proposals, made for these walkers (NULL: for all)."""
        cdef Py_ssize_t row, walker
        cdef int64_t first = self.n_evaluations
        self.evaluate_proposals(&self.proposals[0, 0], n_proposals, &self.proposed_values[0], far)
        for row in range(n_proposals):
            walker = row if walkers == NULL else walkers[row]
            if self.decide(
                walker, &self.proposals[row, 0], self.proposed_values[row], self.log_ratios[row]
            ):
                self._origins[walker] = first + row
        return 0


cdef class Move:
    """One update of every walker that leaves the density invariant, unless it is being tuned."""

    def __init__(self, Walkers walkers not None):
        self.walkers = walkers
        self._n_accepted = self.n_accepted = np.zeros(walkers.n_walkers, np.int64)
        self._jumps = self.jumps = np.zeros_like(walkers.points)

    cdef int step(self) except -1 nogil:
        with gil:
            raise NotImplementedError

    def apply(self, Py_ssize_t n_steps=1):
        """Take steps with the GIL held, and record nothing."""
        for _ in range(n_steps):
            self.step()
            self.n_steps += 1


cdef class Kernel:
    """Applies moves in a cycle, and records the walkers after every ``spacing`` steps.

    With ``scales``, each move also adds up its squared jumps by coordinate, in those units.
    """

    cdef readonly Walkers walkers
    cdef readonly list moves
    cdef readonly Py_ssize_t n_recorded
    cdef readonly object n_accepted
    cdef int64_t[::1] _n_accepted
    cdef size_t[::1] addresses
    cdef const Py_ssize_t[::1] cycle
    cdef const uint64_t[::1] keys
    cdef Py_ssize_t position
    cdef const double[::1] inverse_scales
    cdef double[:, ::1] before
    cdef bint measuring, keyed

    def __init__(self, moves, cycle, scales=None):
        self.moves = list(moves)
        self.walkers = (<Move?>self.moves[0]).walkers
        self.addresses = np.array([<size_t><PyObject *>move for move in self.moves], np.uintp)
        if any((<Move?>move).walkers is not self.walkers for move in self.moves):
            raise ValueError("The moves must share their walkers.")
        self._n_accepted = self.n_accepted = np.zeros(self.walkers.n_walkers, np.int64)
        self.measuring = scales is not None
        if self.measuring:
            self.inverse_scales = 1 / np.broadcast_to(scales, self.walkers.n_dims)
            self.before = np.empty_like(self.walkers.points)
        self.follow(cycle)

    def follow(self, cycle, keys=None):
        """Start a cycle of indices into the moves. Keys restart the stream before each step."""
        self.cycle, self.position, self.keyed = np.asarray(cycle, np.intp), 0, keys is not None
        cdef Py_ssize_t place, n_moves = len(self.moves)
        for place in range(self.cycle.shape[0]):
            if not 0 <= self.cycle[place] < n_moves:
                raise ValueError("cycle must hold indices into the moves.")
        if self.keyed:
            self.keys = keys
        if self.cycle.shape[0] == 0 or (self.keyed and len(keys) != self.cycle.shape[0]):
            raise ValueError("cycle must not be empty, and keys must be as long.")

    def run(
        self,
        double[:, :, :] points not None,
        double[:, :] log_densities not None,
        Py_ssize_t spacing=1,
        int64_t[:, :] origins=None,
    ):
        """Fill arrays of shape (draw, walker, ...). After an error, ``n_recorded`` are valid."""
        cdef Walkers walkers = self.walkers
        cdef Py_ssize_t n_draws = points.shape[0], n_walkers = walkers.n_walkers
        if (
            (points.shape[1], points.shape[2]) != (n_walkers, walkers.n_dims)
            or (walkers.n_dims > 1 and n_draws and points.strides[2] != sizeof(double))
            or (log_densities.shape[0], log_densities.shape[1]) != (n_draws, n_walkers)
            or (origins is not None and np.shape(origins) != (n_draws, n_walkers))
        ):
            raise ValueError("The records do not fit the walkers.")
        self.n_recorded = 0
        while self.n_recorded < n_draws:
            if walkers.density.compiled:
                with nogil:
                    self.advance(points, log_densities, spacing, origins)
            else:
                self.advance(points, log_densities, spacing, origins)
                offer_gil()

    cdef int advance(
        self,
        double[:, :, :] points,
        double[:, :] log_densities,
        Py_ssize_t spacing,
        int64_t[:, :] origins,
    ) except -1 nogil:
        cdef Py_ssize_t draw, walker, _, first = self.n_recorded
        cdef Py_ssize_t end = min(points.shape[0], first + 256)
        cdef Py_ssize_t n_bytes = self.walkers.n_dims * sizeof(double)
        for draw in range(first, end):
            for _ in range(spacing):
                self.step(<Move><PyObject *>self.addresses[self.cycle[self.position]])
            for walker in range(self.walkers.n_walkers):
                memcpy(&points[draw, walker, 0], &self.walkers.current[walker, 0], n_bytes)
                log_densities[draw, walker] = self.walkers.current_values[walker]
                self._n_accepted[walker] += self.walkers.accepted[walker]
                if origins is not None:
                    origins[draw, walker] = self.walkers._origins[walker]
            self.n_recorded = draw + 1
            if draw % 16 == 15:  # not every time, as threads share the counter
                self.walkers.control.report(16 * self.walkers.n_walkers)
        self.walkers.control.report(end % 16 * self.walkers.n_walkers)
        return 0

    cdef int step(self, Move move) except -1 nogil:
        cdef Py_ssize_t walker, dim
        cdef int64_t n_evaluations = self.walkers.n_evaluations
        cdef double jump
        if self.keyed:
            seed(self.walkers.stream(0), self.keys[self.position])
        if self.measuring:
            memcpy(
                &self.before[0, 0],
                &self.walkers.current[0, 0],
                self.walkers.n_walkers * self.walkers.n_dims * sizeof(double),
            )
        move.step()
        move.n_steps += 1
        move.n_evaluations += self.walkers.n_evaluations - n_evaluations
        self.position = 0 if self.position + 1 == self.cycle.shape[0] else self.position + 1
        for walker in range(self.walkers.n_walkers):
            move._n_accepted[walker] += self.walkers.accepted[walker]
            if self.measuring and self.walkers.accepted[walker]:
                for dim in range(self.walkers.n_dims):
                    jump = self.walkers.current[walker, dim] - self.before[walker, dim]
                    jump *= self.inverse_scales[dim]
                    move._jumps[walker, dim] += fmin(jump * jump, LONGEST_JUMP)
        return 0
