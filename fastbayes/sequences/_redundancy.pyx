"""Which states of a draw are copies of another.

The HDP lets a regime spread over several states that emit alike and lead to the same places. They
are one state to the user. A state is a copy of the larger one for which the Bayes factor of "same
emissions, same exits" is highest, if that is above 1. This only describes a draw; it moves nothing.
"""

from libc.math cimport log
from libc.string cimport memcpy

import numpy as np

from fastbayes.processes._pitman_yor cimport log_rising
from fastbayes.sequences._emissions cimport log_evidence


cdef double _log_odds_of_same_exits(
    const double *first, const double *second, int j, int k, int n_states
) noexcept nogil:
    """Under Jeffreys priors on the exits that either took, with states j and k as one exit."""
    cdef double a, b, total_a = 0.0, total_b = 0.0, prior = 0.0, odds = 0.0
    cdef int to
    for to in range(n_states):
        a = first[to] + (first[j] if to == k else 0.0)
        b = second[to] + (second[j] if to == k else 0.0)
        if to != j and a + b > 0:
            odds += log_rising(0.5 + a, b) - log_rising(0.5, b)
            total_a, total_b, prior = total_a + a, total_b + b, prior + 0.5
    if prior == 0:
        return 0.0
    return odds - log_rising(prior + total_a, total_b) + log_rising(prior, total_b)


cdef class Redundancy:
    """``roots`` names the state that each is a copy of, or itself. A root's entry in ``sizes``
    counts its copies' steps too."""

    def __init__(self, Kernel kernel, int n_states):
        self._kernel = kernel
        self._pooled, self._parameters = Buffer(kernel.stats_size), Buffer(kernel.parameters_size)
        self._alone = Buffer(n_states)
        self.roots, self.sizes = np.arange(n_states, dtype=np.int32), np.zeros(n_states)

    cdef void find(
        self, const double[:, ::1] stats, const double[:, ::1] counts, Stream *stream
    ) noexcept nogil:
        cdef int j, k, n_states = stats.shape[0]
        cdef double *alone = self._alone.data
        cdef double *scratch = self._parameters.data
        cdef double best, odds
        for j in range(n_states):
            if stats[j, 0] > 0:
                alone[j] = log_evidence(self._kernel, &stats[j, 0], scratch, stream)
        for j in range(n_states):
            self.roots[j], self.sizes[j], best = j, 0.0, 0.0
            for k in range(n_states if stats[j, 0] > 0 else 0):
                if stats[k, 0] > stats[j, 0] or (stats[k, 0] == stats[j, 0] and k < j):
                    memcpy(self._pooled.data, &stats[k, 0], stats.shape[1] * sizeof(double))
                    self._kernel.merge(self._pooled.data, &stats[j, 0])
                    odds = log_evidence(self._kernel, self._pooled.data, scratch, stream)
                    odds -= alone[j] + alone[k]
                    # The exits cannot make up more than their Occam factor.
                    if odds + n_states * log(stats[j, 0] + n_states) > best:
                        odds += _log_odds_of_same_exits(
                            &counts[j, 0], &counts[k, 0], j, k, n_states
                        )
                        if odds > best:
                            self.roots[j], best = k, odds
        for j in range(n_states):
            while self.roots[j] != self.roots[self.roots[j]]:
                self.roots[j] = self.roots[self.roots[j]]
            self.sizes[self.roots[j]] += stats[j, 0]
