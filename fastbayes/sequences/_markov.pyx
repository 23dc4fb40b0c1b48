"""What the sampler and the decoders share: sequences, and one set of parameters laid out for the
kernels of csrc/markov.h.

A table of transitions has a line for each state, and then one for the start.
"""

from libc.math cimport fmax
from libc.string cimport memset

import numpy as np

from fastbayes.core._target cimport target
from fastbayes.core._tile cimport TILE, padded


cdef extern from *:
    """
    #define FB_KERNELS "markov_kernels.h"
    #include "each_target.h"
    #define fb_markov_for(target) FB_PICK(markov_kernels, target)
    """
    const MarkovKernels *fb_markov_for(int target) nogil
    enum:
        FB_AVX2
        FB_AVX512

MOST_STATES = 256


cdef class Sequences:
    """Sequence s is the rows from bounds[s] up to bounds[s + 1]."""

    def __init__(self, Rows rows, bounds):
        self.rows = rows
        self._bounds = self.bounds = np.ascontiguousarray(bounds, np.int64)
        if bounds[0] != 0 or bounds[len(bounds) - 1] != rows.count or np.any(np.diff(bounds) < 1):
            raise ValueError("The bounds must rise from 0 to the number of rows.")

    cdef Py_ssize_t sequence_at(self, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t low = 0, high = self._bounds.shape[0] - 1, middle
        while high - low > 1:
            middle = (low + high) // 2
            if self._bounds[middle] <= step:
                low = middle
            else:
                high = middle
        return low


cdef class Markov:
    """Works through the steps a window at a time, so that its lines stay in the cache.

    It has room for ``n_states``, and works with those that were last loaded.
    """

    def __init__(self, Kernel kernel, Rows rows, int n_states, bint predictive, int window):
        if not 1 <= n_states <= MOST_STATES:
            raise ValueError(f"A model has between 1 and {MOST_STATES} states.")
        cdef int widest = padded(n_states)
        self.kernel, self.predictive, self.window = kernel, predictive, min(window, rows.count)
        self._target = target()
        self._widest = fb_markov_for(self._target)
        self._matrices = Buffer((2 * widest + 1) * widest)
        self._odds, self._records = Buffer((self.window + TILE) * widest), Buffer(n_states)
        self.odds = self._odds.data
        self.space = Workspace(rows.width, kernel.scratch_size)
        self.space.scores.reserve(n_states * TILE)

    cdef void load(
        self, const double[:, ::1] table, const double[:, ::1] records, const int32_t *states,
        int n_states,
    ) noexcept nogil:
        """Take the transitions and emissions of these states, which are numbered as listed."""
        cdef int j, k
        if n_states != self.n_states:
            self._resize(n_states)
        for k in range(n_states):
            self._records.records()[k] = &records[states[k], 0]
            self.start[k] = fmax(table[table.shape[1], states[k]], RAREST)
            for j in range(n_states):
                self.forward.lines[j * self.stride + k] = fmax(table[states[j], states[k]], RAREST)
                self.backward.lines[k * self.stride + j] = self.forward.lines[j * self.stride + k]

    cdef void _resize(self, int n_states) noexcept nogil:
        # A line of up to four states would leave half of a 512-bit vector idle.
        cdef int chosen = min(self._target, <int>FB_AVX2) if n_states <= 4 else self._target
        cdef int multiple = 8 if chosen == FB_AVX512 else 4
        cdef int stride = (n_states + multiple - 1) // multiple * multiple
        self.ops, self.n_states, self.stride = fb_markov_for(chosen), n_states, stride
        memset(self._matrices.data, 0, (2 * stride + 1) * stride * sizeof(double))
        self.forward = Square(n_states, stride, self._matrices.data)
        self.backward = Square(n_states, stride, self.forward.lines + stride * stride)
        self.start = self.backward.lines + stride * stride

    cdef double emit(
        self, Rows rows, Py_ssize_t first, Py_ssize_t stop, bint as_logs, float *fits
    ) noexcept nogil:
        """Fill `odds` for a window, and return the sum of each step's best score.

        `fits`, unless NULL, receives that score's mean for each tile.
        """
        cdef double *scores = self.space.scores.data
        cdef double *lines = self.odds
        cdef double total = 0.0, best
        while first < stop:
            rows.load(&self.space.tile, first, stop)
            if self.predictive:
                self.kernel.score_predictive(
                    &self.space.tile, self._records.records(), self.n_states, scores
                )
            else:
                self.kernel.score(&self.space.tile, self._records.records(), self.n_states, scores)
            best = self._widest.spread(scores, self.space.tile.count, &self.forward, as_logs, lines)
            if fits != NULL:
                fits[first // TILE] = fmax(best / self.space.tile.count, -1e30)
            total += best
            lines += TILE * self.stride
            first += TILE
        return total
