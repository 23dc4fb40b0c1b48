"""The priors on transitions, and their Gibbs update from the counts of a path.

With a given number of states, line j is Dirichlet(concentration + stickiness [k = j]).

Otherwise it is the sticky HDP of Fox et al. (2011) in its weak limit with L states:

    weights ~ Dirichlet(top_concentration / L),
    line j ~ Dirichlet(concentration weights + stickiness [k = j]).

The start is a line without stickiness. The three scalars are exponential a priori. With the lines
integrated out, the i-th transition from j to k (from 0) is credited to the weights with probability
a / (a + stickiness [k = j] + i), for a = concentration weights_k; given those credits, the weights
are Dirichlet again.
"""

from libc.math cimport INFINITY, exp, floor, fmax, log, log1p

import numpy as np

from fastbayes.core._random cimport exponential, log_gamma_variate, uniform
from fastbayes.core._slice cimport slice_step
from fastbayes.processes._pitman_yor cimport log_rising
from fastbayes.sequences._markov cimport RAREST

# The small top concentration asks evidence of a new state (Fruhwirth-Schnatter and Malsiner-Walli
# 2019). It costs a real state a few nats, and keeps spurious ones rare.
PRIOR_MEANS = {"concentration": 5.0, "stickiness": 50.0, "top_concentration": 0.05}

cdef double SMALLEST_SHAPE = 1e-200


cdef double _credits(double count, double base, double own, Stream *stream) noexcept nogil:
    """The successes in trials with chances base / (base + own + i). The chances fall, so each
    bounds the rest, and geometric skips pass over the failures."""
    cdef double found = 0.0, trial = 0.0, bound
    while trial < count:
        bound = base / (base + own + trial)
        if bound < 0.5:
            trial += floor(exponential(stream) / -log1p(-bound))
        else:
            bound = 1.0
        if trial < count and uniform(stream) * bound * (base + own + trial) < base:
            found += 1.0
        trial += 1.0
    return found


cdef void _normalise_logs(double *values, int count) noexcept nogil:
    cdef double peak = -INFINITY, total = 0.0
    cdef int k
    for k in range(count):
        peak = fmax(peak, values[k])
    for k in range(count):
        values[k] = exp(values[k] - peak) if values[k] > peak - 600.0 else 0.0
        total += values[k]
    for k in range(count):
        values[k] /= total


cdef double _stickiness_density(double point, void *owner) noexcept nogil:
    return (<Transitions>owner)._log_stickiness(exp(point)) + point


cdef double _concentration_density(double point, void *owner) noexcept nogil:
    return (<Transitions>owner)._log_concentration(exp(point)) + point


cdef double _top_density(double point, void *owner) noexcept nogil:
    return (<Transitions>owner)._log_top(exp(point)) + point


cdef class Transitions:
    """None learns a value under the HDP, and otherwise means concentration 1 or stickiness 0.

    A warm-up may set ``held_top``, which then stands in for the top concentration.
    """

    def __init__(
        self, int n_states, bint hierarchical, concentration=None, stickiness=None,
        prior_means=PRIOR_MEANS,
    ):
        if not 1 <= n_states <= 256:
            raise ValueError("A model has between 1 and 256 states.")
        self._means = prior_means
        self.n_states, self.hierarchical = n_states, hierarchical
        self._learns_concentration = concentration is None
        self._learns_stickiness = stickiness is None
        self.concentration = 1.0 if concentration is None else concentration
        self.stickiness = hierarchical if stickiness is None else stickiness
        self.top_concentration = self._means.top_concentration
        self.weights = np.full(n_states, 1.0 / n_states if hierarchical else 1.0)
        self.counts, self.table = np.zeros((2, n_states + 1, n_states))
        self._totals, self._tables, self._entries = np.zeros((3, n_states + 1))

    cdef void update(self, Stream *stream) noexcept nogil:
        """Draw the table, and whatever lies above it, given the counts. List in `reachable` the
        states that a path can visit: the lines of the others are not needed, and not drawn."""
        cdef int j, k, done = 0, n = self.n_states
        cdef bint[256] is_listed
        if self.hierarchical:
            self._update_hierarchy(stream)
        self.n_reachable = 0
        for k in range(n):
            is_listed[k] = not self.hierarchical or self._entries[k] > 0
            self.reachable[self.n_reachable] = k
            self.n_reachable += is_listed[k]
        j = n
        while True:
            for k in range(n):
                self.table[j, k] = log_gamma_variate(
                    stream, self._base(k) + self.stickiness * (j == k) + self.counts[j, k]
                )
            _normalise_logs(&self.table[j, 0], n)
            for k in range(n):
                if not is_listed[k] and self.table[j, k] > RAREST:
                    is_listed[k], self.reachable[self.n_reachable] = True, k
                    self.n_reachable += 1
            if done == self.n_reachable:
                return
            j, done = self.reachable[done], done + 1

    cdef void _update_hierarchy(self, Stream *stream) noexcept nogil:
        cdef int j, k, n = self.n_states
        for j in range(n + 1):
            self._totals[j] = 0.0
            for k in range(n):
                self._totals[j] += self.counts[j, k]
        if self._learns_stickiness:
            self.stickiness = exp(
                slice_step(_stickiness_density, <void *>self, log(self.stickiness), 2.0, stream)
            )
        self._n_tables = 0.0
        for k in range(n):
            self._tables[k] = self._entries[k] = 0.0
            for j in range(n + 1):
                self._entries[k] += self.counts[j, k]
                self._tables[k] += _credits(
                    self.counts[j, k], self._base(k), self.stickiness * (j == k), stream
                )
            self._n_tables += self._tables[k]
        if self._learns_concentration:
            self.concentration = exp(
                slice_step(_concentration_density, <void *>self, log(self.concentration), 1, stream)
            )
        if self.held_top:
            self.top_concentration = self.held_top
        else:
            self.top_concentration = exp(
                slice_step(_top_density, <void *>self, log(self.top_concentration), 2.0, stream)
            )
        for k in range(n):
            self.weights[k] = log_gamma_variate(
                stream, self.top_concentration / n + self._tables[k]
            )
        _normalise_logs(&self.weights[0], n)

    cdef double _base(self, int k) noexcept nogil:
        return fmax(self.concentration * self.weights[k], SMALLEST_SHAPE)

    cdef double _log_stickiness(self, double value) noexcept nogil:
        """The credits are summed out: given them, the stickiness could hardly move."""
        cdef double total = -value / self._means.stickiness
        cdef int j
        for j in range(self.n_states):
            if self._totals[j]:
                total += log_rising(self._base(j) + value, self.counts[j, j])
                total -= log_rising(self.concentration + value, self._totals[j])
        return total

    cdef double _log_concentration(self, double value) noexcept nogil:
        cdef double total = self._n_tables * log(value) - value / self._means.concentration
        cdef int j
        for j in range(self.n_states + 1):
            if self._totals[j]:
                total -= log_rising(value + self.stickiness * (j < self.n_states), self._totals[j])
        return total

    cdef double _log_top(self, double value) noexcept nogil:
        cdef double total = -value / self._means.top_concentration
        cdef int k
        total -= log_rising(value, self._n_tables)
        for k in range(self.n_states):
            if self._tables[k]:
                total += log_rising(value / self.n_states, self._tables[k])
        return total
