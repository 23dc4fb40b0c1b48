"""Metropolis-Hastings moves of single walkers.

Two of them are reversible with respect to a Student-t mixture q that is fitted to the target p.
They accept with probability min(1, w(new) / w(old)), where w = p / q. Given a warp, the
mixture lives in the warped coordinates.
"""

from libc.math cimport NAN, exp, fmax, fmin, isnan, pow, sqrt
from libc.stdint cimport int64_t

from ..core._random cimport Stream, below, gamma, uniform
from ._student cimport Factors, StudentMixture, padded
from ._walkers cimport Move, Walkers
from ._warp cimport Warp

import numpy as np

from ..chains.arrays import real_array

cdef double MOST_LOG_STEP = 100.0
# Heavy tails and warps now and then propose a point hundreds of standard deviations out, where an
# ordinary density overflows. Its failure beyond this random scale, or this distance, is not the
# user's mistake.
cdef double FAR_SPREAD = 4.0
cdef double FAR_DEVIATIONS = 10.0
cdef Py_ssize_t VECTORIZED_BATCH = 64


cdef class LocalMove(Move):
    """A move with a step size for each walker, which tuning steers to a rate of acceptance.

    Each step's size is multiplied by a factor whose log is uniform on (-jitter, jitter).
    """

    cdef readonly object log_steps
    cdef double[::1] _log_steps
    cdef double jitter, goal, most_log_step

    def __init__(self, Walkers walkers, log_step, double jitter):
        Move.__init__(self, walkers)
        self._log_steps = self.log_steps = np.full(walkers.n_walkers, log_step, dtype=float)
        self.jitter, self.goal = jitter, 0.234 + 0.206 / walkers.n_dims
        self.most_log_step = MOST_LOG_STEP

    cdef double step_size(self, Py_ssize_t walker, Stream *stream) noexcept nogil:
        return exp(self._log_steps[walker] + self.jitter * (2 * uniform(stream) - 1))

    cdef void tune(self) noexcept nogil:
        cdef Py_ssize_t walker
        cdef double gain, log_step
        if not self.walkers.tuning:
            return
        gain = pow(1.0 + self.n_steps / 8.0, -0.6)
        for walker in range(self.walkers.n_walkers):
            log_step = self._log_steps[walker] + gain * (self.walkers.accepted[walker] - self.goal)
            self._log_steps[walker] = fmax(-MOST_LOG_STEP, fmin(log_step, self.most_log_step))


cdef class RandomWalk(LocalMove):
    """x + step L z, for a lower-triangular or diagonal factor L and standard normal z."""

    cdef Factors factor

    def __init__(self, Walkers walkers, factor, log_step=0.0, double jitter=0.0):
        LocalMove.__init__(self, walkers, log_step, jitter)
        self.factor = Factors([factor])
        if self.factor.n_dims != walkers.n_dims:
            raise ValueError(f"factor must be for {walkers.n_dims} parameters.")

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t walker, dim
        cdef double size
        cdef double *work = &self.walkers.work[0]
        for walker in range(self.walkers.n_walkers):
            size = self.step_size(walker, self.walkers.stream(walker))
            self.factor.draw(0, self.walkers.stream(walker), work)
            self.keep_some(walker, work)
            for dim in range(self.walkers.n_dims):
                self.walkers.proposals[walker, dim] = (
                    self.walkers.current[walker, dim] + size * work[dim]
                )
            self.walkers.log_ratios[walker] = 0.0
        self.walkers.settle(NULL, self.walkers.n_walkers, NULL)
        self.tune()
        return 0

    cdef void keep_some(self, Py_ssize_t walker, double *shift) noexcept nogil:
        pass


cdef class CoordinateWalk(RandomWalk):
    """A random walk in one coordinate: a random one, or each in turn from ``first``."""

    cdef Py_ssize_t first

    def __init__(self, Walkers walkers, scales, double jitter=0.0, first=None):
        RandomWalk.__init__(self, walkers, scales, 0.0, jitter)
        self.first = -1 if first is None else first

    cdef void keep_some(self, Py_ssize_t walker, double *shift) noexcept nogil:
        cdef Py_ssize_t dim, kept = (self.first + self.n_steps) % self.walkers.n_dims
        if self.first < 0:
            kept = below(self.walkers.stream(walker), self.walkers.n_dims)
        for dim in range(self.walkers.n_dims):
            shift[dim] *= dim == kept


cdef class Scores:
    """The mixture's log density, distances and shares at each walker, kept until it moves."""

    cdef StudentMixture mixture
    cdef Warp warp
    cdef double[:, ::1] warped
    cdef double[:, :, ::1] parts  # walker and slot; distances or shares; component
    cdef double[::1] logs
    cdef Py_ssize_t[::1] slots
    cdef int64_t[::1] n_moves

    def __init__(self, Walkers walkers, StudentMixture mixture not None, Warp warp):
        if mixture.n_dims != walkers.n_dims or (warp is not None and warp.n_dims != walkers.n_dims):
            raise ValueError(f"mixture and warp must be for {walkers.n_dims} parameters.")
        self.mixture, self.warp = mixture, warp
        self.warped = np.zeros((2 * walkers.n_walkers, walkers.n_dims))
        self.parts = np.zeros((2 * walkers.n_walkers, 2, padded(mixture.n_components)))
        self.logs = np.zeros(2 * walkers.n_walkers)
        self.slots = np.arange(0, 2 * walkers.n_walkers, 2, dtype=np.intp)
        self.n_moves = np.full(walkers.n_walkers, -1, np.int64)

    cdef inline double fill(self, Py_ssize_t slot, const double *point) noexcept nogil:
        cdef double log_jacobian = 0.0
        if self.warp is not None:
            log_jacobian = self.warp.forward(point, &self.warped[slot, 0])
            point = &self.warped[slot, 0]
        self.logs[slot] = log_jacobian + self.mixture.log_density(
            point, &self.parts[slot, 0, 0], &self.parts[slot, 1, 0]
        )
        return self.logs[slot]

    cdef inline bint unwarp(self, double *point) noexcept nogil:
        """Return whether the warp threw the point far out."""
        return self.warp is not None and self.warp.invert(point) > FAR_DEVIATIONS

    cdef inline Py_ssize_t current(self, Walkers walkers, Py_ssize_t walker) noexcept nogil:
        if self.n_moves[walker] != walkers.n_moves[walker]:
            self.n_moves[walker] = walkers.n_moves[walker]
            self.fill(self.slots[walker], &walkers.current[walker, 0])
        return self.slots[walker]

    cdef inline double log_ratio(
        self, Walkers walkers, Py_ssize_t walker, const double *proposal
    ) noexcept nogil:
        cdef Py_ssize_t slot = self.current(walkers, walker)
        return self.logs[slot] - self.fill(slot ^ 1, proposal)

    cdef inline void follow(self, Walkers walkers) noexcept nogil:
        """Adopt the scores of the proposals that were just accepted."""
        cdef Py_ssize_t walker
        for walker in range(walkers.n_walkers):
            self.slots[walker] ^= walkers.accepted[walker]
            self.n_moves[walker] = walkers.n_moves[walker]


cdef class Independence(Move):
    """Proposes a fresh draw from the mixture. A vectorized density gets many steps' at once."""

    cdef Scores scores
    cdef double[:, :, ::1] queue
    cdef double[:, ::1] values
    cdef unsigned char[:, ::1] far
    cdef Py_ssize_t position

    def __init__(self, Walkers walkers, StudentMixture mixture, Warp warp=None):
        Move.__init__(self, walkers)
        self.scores = Scores(walkers, mixture, warp)
        depth = VECTORIZED_BATCH if walkers.density.vectorized else 1
        self.queue = np.empty((depth, walkers.n_walkers, walkers.n_dims))
        self.values = np.empty((depth, walkers.n_walkers))
        self.far = np.zeros((depth, walkers.n_walkers), np.uint8)
        self.position = depth

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t walker
        cdef double *point
        if self.position == self.queue.shape[0]:
            self.refill()
        for walker in range(self.walkers.n_walkers):
            point = &self.queue[self.position, walker, 0]
            self.walkers.decide(
                walker,
                point,
                self.values[self.position, walker],
                self.scores.log_ratio(self.walkers, walker, point),
            )
        self.scores.follow(self.walkers)
        self.position += 1
        return 0

    cdef int refill(self) except -1 nogil:
        cdef Py_ssize_t step, walker, depth = self.queue.shape[0]
        cdef Py_ssize_t n_points = depth * self.walkers.n_walkers
        for step in range(depth):
            for walker in range(self.walkers.n_walkers):
                self.far[step, walker] = FAR_SPREAD < self.scores.mixture.draw(
                    self.walkers.stream(walker), &self.walkers.work[0], &self.queue[step, walker, 0]
                )
                self.far[step, walker] |= self.scores.unwarp(&self.queue[step, walker, 0])
        self.walkers.evaluate_proposals(
            &self.queue[0, 0, 0], n_points, &self.values[0, 0], &self.far[0, 0]
        )
        self.position = 0
        return 0


cdef class CrankNicolson(LocalMove):
    """A partial redraw within one component, picked by its share at the current point.

    A Student-t is a Gaussian with a random scale s. Given x, draw s from its conditional, then
    propose mean + sqrt(1 - step^2) (x - mean) + step sqrt(s) L z. Small steps are a random walk
    with the local shape, and a step of 1 forgets x.
    """

    cdef Scores scores
    cdef unsigned char[::1] far

    def __init__(
        self,
        Walkers walkers,
        StudentMixture mixture,
        Warp warp=None,
        log_step=0.0,
        double jitter=0.0,
    ):
        LocalMove.__init__(self, walkers, log_step, jitter)
        self.scores, self.most_log_step = Scores(walkers, mixture, warp), 0.0
        self.far = np.zeros(walkers.n_walkers, np.uint8)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t walker
        for walker in range(self.walkers.n_walkers):
            self.propose(self.scores.mixture, walker, &self.walkers.proposals[walker, 0])
            self.walkers.log_ratios[walker] = self.scores.log_ratio(
                self.walkers, walker, &self.walkers.proposals[walker, 0]
            )
        self.walkers.settle(NULL, self.walkers.n_walkers, &self.far[0])
        self.scores.follow(self.walkers)
        self.tune()
        return 0

    cdef void propose(
        self, StudentMixture mixture, Py_ssize_t walker, double *point
    ) noexcept nogil:
        cdef Stream *stream = self.walkers.stream(walker)
        cdef Py_ssize_t dim, slot = self.scores.current(self.walkers, walker)
        cdef Py_ssize_t component = mixture.pick(&self.scores.parts[slot, 1, 0], stream)
        cdef double size = fmin(1.0, self.step_size(walker, stream)), dof = mixture._dofs[component]
        cdef double pull = size * size / (1 + sqrt(1 - size * size))
        cdef double spread = size * sqrt(
            (dof + self.scores.parts[slot, 0, component])
            / (2 * gamma(stream, (dof + mixture.n_dims) / 2))
        )
        cdef const double *mean = mixture.components.means + component * mixture.components.stride
        cdef const double *x = &self.walkers.current[walker, 0]
        cdef double *work = &self.walkers.work[0]
        if self.scores.warp is not None:
            x = &self.scores.warped[slot, 0]
        mixture.scales.draw(component, stream, work)
        for dim in range(mixture.n_dims):
            point[dim] = x[dim] + pull * (mean[dim] - x[dim]) + spread * work[dim]
        self.far[walker] = self.scores.unwarp(point) or spread > FAR_SPREAD


cdef class UserProposal(Move):
    """``proposal(point, rng) -> (new point, log q(point | new) - log q(new | point))``."""

    cdef object proposal
    cdef list generators

    def __init__(self, Walkers walkers, proposal, generators):
        Move.__init__(self, walkers)
        self.proposal, self.generators = proposal, list(generators)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t walker
        with gil:
            for walker in range(self.walkers.n_walkers):
                self.propose(walker)
        return self.walkers.settle(NULL, self.walkers.n_walkers, NULL)

    cdef int propose(self, Py_ssize_t walker) except -1:
        result = self.proposal(self.walkers.points[walker].copy(), self.generators[walker])
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError(f"proposal must return (new point, log q ratio); got {result!r}.")
        cdef const double[::1] point = real_array("The point of proposal", result[0]).ravel()
        ratios = real_array("The log ratio of proposal", result[1])
        cdef double log_ratio = ratios.item() if ratios.size == 1 else NAN
        if point.shape[0] != self.walkers.n_dims or isnan(log_ratio):
            raise ValueError(
                f"proposal must return a point of {self.walkers.n_dims} values and a log ratio "
                f"that is not NaN; got {result!r}."
            )
        self.walkers.proposals[walker, :] = point
        self.walkers.log_ratios[walker] = log_ratio
        return 0
