"""Parallel tempering: each walker is the cold end of a ladder of hotter copies.

Rung r holds p^beta_r q^(1 - beta_r), where q is a wide proper density, so every rung is proper
even when p has heavy tails. The rung at beta = 0 is drawn exactly. Swaps alternate between even
and odd pairs, which carries points along the ladder without turning back (Syed, Bouchard-Cote,
Deligiannidis and Doucet 2022).
"""

from libc.math cimport INFINITY, exp, fmin, pow
from libc.string cimport memcpy

from ..core._random cimport Stream, exponential, uniform
from ._student cimport Factors, StudentMixture, padded
from ._walkers cimport Move, Walkers

import numpy as np


cdef class Rungs:
    """The hot points of each walker, which outlive any one tuning of the ladder."""

    cdef readonly object log_steps
    cdef StudentMixture reference
    cdef double[:, :, ::1] points
    cdef double[:, ::1] values, reference_values, _log_steps

    def __init__(self, Walkers walkers, StudentMixture reference not None, log_steps):
        n_rungs = len(log_steps)
        self.reference = reference
        self.points = np.repeat(walkers.points[:, None], n_rungs, axis=1)
        self.values = np.repeat(walkers.log_densities[:, None], n_rungs, axis=1)
        self.reference_values = np.repeat(
            reference.score(walkers.points)[0][:, None], n_rungs, axis=1
        )
        self._log_steps = self.log_steps = np.full((walkers.n_walkers, n_rungs), log_steps, float)


cdef class Ladder(Move):
    """A random-walk step on every hot rung, then swaps. ``betas`` rise from 0, and stop short of 1.

    ``rejections`` adds up the chance that each rung's swap with the next one fails.
    """

    cdef readonly object rejections
    cdef Rungs rungs
    cdef Factors factor
    cdef Py_ssize_t n_rungs
    cdef const double[::1] betas
    cdef double[:, :, ::1] proposals
    cdef double[:, ::1] proposed_values, _rejections, parts

    def __init__(self, Walkers walkers, Rungs rungs not None, betas, factor):
        Move.__init__(self, walkers)
        self.rungs, self.factor, self.n_rungs = rungs, Factors([factor]), len(betas)
        shape = (walkers.n_walkers, self.n_rungs)
        if np.shape(rungs.points) != (*shape, walkers.n_dims) or len(factor) != walkers.n_dims:
            raise ValueError("The rungs, betas and factor must fit the walkers.")
        self.betas = np.append(betas, 1.0)
        self.proposals, self.proposed_values = np.empty((*shape, walkers.n_dims)), np.empty(shape)
        self._rejections = self.rejections = np.zeros(shape)
        self.parts = np.zeros((2, padded(rungs.reference.n_components)))

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t walker, rung
        for walker in range(self.walkers.n_walkers):
            self.propose(walker)
        # Hot points go where a density was never meant to be computed, so failure there is -inf.
        self.walkers.evaluate(
            &self.proposals[0, 0, 0],
            self.walkers.n_walkers * self.n_rungs,
            &self.proposed_values[0, 0],
            False,
        )
        for walker in range(self.walkers.n_walkers):
            self.walkers.accepted[walker] = False
            for rung in range(self.n_rungs):
                self.decide(walker, rung)
            for rung in range(self.n_steps % 2, self.n_rungs, 2):
                self.swap(walker, rung)
        return 0

    cdef inline double reference_at(self, const double *point) noexcept nogil:
        return self.rungs.reference.log_density(point, &self.parts[0, 0], &self.parts[1, 0])

    cdef void propose(self, Py_ssize_t walker) noexcept nogil:
        cdef Stream *stream = self.walkers.stream(walker)
        cdef double *work = &self.walkers.work[0]
        cdef Py_ssize_t rung, dim
        cdef double size
        self.rungs.reference.draw(stream, work, &self.proposals[walker, 0, 0])
        for rung in range(1, self.n_rungs):
            size = exp(self.rungs._log_steps[walker, rung] + 2 * uniform(stream) - 1)
            self.factor.draw(0, stream, work)
            for dim in range(self.walkers.n_dims):
                self.proposals[walker, rung, dim] = (
                    self.rungs.points[walker, rung, dim] + size * work[dim]
                )

    cdef void decide(self, Py_ssize_t walker, Py_ssize_t rung) noexcept nogil:
        cdef const double *point = &self.proposals[walker, rung, 0]
        cdef double beta = self.betas[rung], value = self.proposed_values[walker, rung]
        cdef double reference = self.reference_at(point)
        cdef bint accepted = rung == 0 or (
            beta * (value - self.rungs.values[walker, rung])
            + (1 - beta) * (reference - self.rungs.reference_values[walker, rung])
            > -exponential(self.walkers.stream(walker))
        )
        if accepted:
            self.put(walker, rung, point, value, reference)
        if self.walkers.tuning and rung > 0:
            self.rungs._log_steps[walker, rung] += (accepted - 0.3) * pow(4.0 + self.n_steps, -0.6)

    cdef inline void put(
        self, Py_ssize_t walker, Py_ssize_t rung, const double *x, double value, double reference
    ) noexcept nogil:
        memcpy(&self.rungs.points[walker, rung, 0], x, self.walkers.n_dims * sizeof(double))
        self.rungs.values[walker, rung] = value
        self.rungs.reference_values[walker, rung] = reference

    cdef int swap(self, Py_ssize_t walker, Py_ssize_t rung) except -1 nogil:
        cdef bint coldest = rung + 1 == self.n_rungs
        cdef double *hot = &self.rungs.points[walker, rung, 0]
        cdef double hot_value = self.rungs.values[walker, rung]
        cdef double hot_reference = self.rungs.reference_values[walker, rung]
        cdef double value, reference, log_ratio
        cdef double *cold
        cdef double *held = &self.walkers.work[0]
        if coldest:
            cold, value = &self.walkers.current[walker, 0], self.walkers.current_values[walker]
            reference = self.reference_at(cold)
        else:
            cold = &self.rungs.points[walker, rung + 1, 0]
            value = self.rungs.values[walker, rung + 1]
            reference = self.rungs.reference_values[walker, rung + 1]
        log_ratio = (self.betas[rung + 1] - self.betas[rung]) * (
            (hot_value - hot_reference) - (value - reference)
        )
        # A draw outside the support can never climb, and closer rungs would not help it.
        if hot_value > -INFINITY:
            self._rejections[walker, rung] += 1 - exp(fmin(0.0, log_ratio))
        if log_ratio > -exponential(self.walkers.stream(walker)):
            memcpy(held, cold, self.walkers.n_dims * sizeof(double))
            if coldest:
                self.walkers.place(walker, hot, hot_value)
            else:
                self.put(walker, rung + 1, hot, hot_value, hot_reference)
            self.put(walker, rung, held, value, reference)
        return 0
