"""Greedy splits and merges. They do not leave the posterior invariant, so only warm-up uses them.

Both go by p(split) / (p(merged) q), which estimates the posterior odds of two components over one
with the members' sides summed out.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, seed
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._split_merge cimport DRAWN, GIVEN, LIKELIEST, Sides, SplitMerge
from fastbayes.mixture._weights cimport WeightPrior

cdef enum:
    N_TRIALS = 4
    N_ROUND_SCANS = 3
    N_SCANS = 5
    LARGEST_PILOT = 4096
    PATIENT_ROWS = 8192

# So few rows leave a component with the prior's shape, as in k-means.
cdef double ROUND_ROWS = 4.0


cdef class Greedy(SplitMerge):
    cdef Stream stream
    cdef Buffer _best

    def __init__(self, Labelling data, WeightPrior prior, uint64_t key):
        super().__init__(data, prior)
        self._best = Buffer(2 * self.kernel.stats_size)
        seed(&self.stream, key)

    def split(self, int slot):
        """Split a component if that pays, and return the new one's slot, or None."""
        cdef int other = self.components.free_slot(0)
        cdef bint done = False
        with nogil:
            if self.components.count(slot) >= 2 and self.prior.place(other, &self.stream):
                self.gather(slot, slot, 0, self.components.count(slot))
                done = self._find_split(slot, other)
            if done:
                self.commit_split(slot, other)
        return other if done else None

    def merge(self, int kept, int other, bint forced=False):
        """Merge two components if that pays, and return whether it did."""
        with nogil:
            self.gather(kept, other, 0, self.components.count(kept) + self.components.count(other))
            if not forced:
                self.read_sides(0, self.n_members, other)
                self.freeze(self.components.stats(kept), self.components.stats(other))
                forced = self._scan(self.n_members, GIVEN) > -self.log_merge_bound(
                    kept, other, &self.stream
                )
            if forced:
                self.log_merge_bound(kept, other, &self.stream)
                self.commit_merge(kept, other)
        return forced

    def merge_bounds(self, int slot, const Py_ssize_t[::1] others):
        """Return upper bounds on the log odds of merging a component with each of the others."""
        result = np.empty(others.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t at
        with nogil:
            for at in range(others.shape[0]):
                out[at] = self.log_merge_bound(slot, others[at], &self.stream)
        return result

    cdef inline double *_half(self, int side) noexcept nogil:
        return self.halves + side * self.kernel.stats_size

    cdef double _scan(self, Py_ssize_t stop, Sides rule) noexcept nogil:
        memset(self.halves, 0, 2 * self.kernel.stats_size * sizeof(double))
        return self.allocate(0, stop, rule, &self.stream)

    cdef double _log_odds(self, int slot, int other, double log_q) noexcept nogil:
        cdef double n_first = self._half(0)[0], n_second = self._half(1)[0]
        if n_first == 0 or n_second == 0:
            return -INFINITY
        return (
            self.log_halves(&self.stream) - log_q
            - self.log_union(self._half(0), self._half(1), &self.stream)
            + self.prior.log_split(slot, other, n_first, n_second)
        )

    cdef void _start_round(self, Py_ssize_t pilot) noexcept nogil:
        cdef int side
        for _ in range(N_ROUND_SCANS):
            self.freeze(self._half(0), self._half(1))
            self._scan(pilot, LIKELIEST)
            for side in range(2):
                if self._half(side)[0] > ROUND_ROWS:
                    self.kernel.temper(self._half(side), ROUND_ROWS / self._half(side)[0])

    cdef double _trial(self, Py_ssize_t pilot, bint round_start) noexcept nogil:
        """Fit two halves to the pilot rows from a random start, and return the last log q."""
        cdef Py_ssize_t n_members = self.n_members
        cdef double log_q = 0.0
        self.n_members = pilot
        self.shuffle(0, 2, &self.stream)
        self.plant()
        if round_start:
            self._start_round(pilot)
        else:
            self.grow(2, pilot, -1, &self.stream)
        for _ in range(N_SCANS):
            self.freeze(self._half(0), self._half(1))
            log_q = self._scan(pilot, DRAWN)
        self.n_members = n_members
        return log_q

    cdef bint _find_split(self, int slot, int other) noexcept nogil:
        """Take the best of a few fits to a pilot sample, and extend it while there is hope."""
        cdef Py_ssize_t size = self.kernel.stats_size, stop
        cdef Py_ssize_t done = max(
            min(self.n_members // 16, <Py_ssize_t>LARGEST_PILOT), 256 + 24 * self.kernel.n_columns
        )
        cdef double log_q, before, odds, best = -INFINITY
        cdef int trial
        done = min(done, self.n_members)
        self.shuffle(0, done, &self.stream)
        for trial in range(N_TRIALS):
            odds = self._log_odds(slot, other, self._trial(done, trial % 2 == 0))
            if odds > best:
                best = odds
                memcpy(self._best.data, self.halves, 2 * size * sizeof(double))
        if best == -INFINITY:
            return False
        self.freeze(self._best.data, self._best.data + size)
        log_q = self._scan(done, DRAWN)
        odds = self._log_odds(slot, other, log_q)
        while done < self.n_members:
            stop = min(2 * done, self.n_members)
            log_q += self.grow(done, stop, -1, &self.stream)
            before, odds, done = odds, self._log_odds(slot, other, log_q), stop
            if done >= PATIENT_ROWS and odds < min(before, 0.0):
                return False
        return odds > 0


def round_predictives(Kernel kernel, stats):
    """Return the predictives of the statistics that are not empty, as if each had a few rows."""
    cdef double[:, ::1] lines = stats[stats[:, 0] > 0]
    result = np.zeros((lines.shape[0], kernel.predictive_size))
    cdef double[:, ::1] out = result
    for line in range(lines.shape[0]):
        kernel.temper(&lines[line, 0], 2 * ROUND_ROWS / lines[line, 0])
        kernel.predict(&lines[line, 0], NULL, &out[line, 0])
    return result
