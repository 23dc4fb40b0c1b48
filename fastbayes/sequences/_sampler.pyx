"""Blocked Gibbs for a hidden Markov model: the parameters given the path, then the path.

The path is drawn by forward filtering and backward sampling, a window at a time, each given the
states on either side of it. That is an exact Gibbs step whose working memory stays in the cache.
The windows' edges move at random from sweep to sweep. Most of the HDP's empty states are out of
reach in any one draw of the transitions, and the recursions leave those out.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, below, seed
from fastbayes.core._tile cimport TILE, Record, Tile, padded
from fastbayes.families._kernel cimport Kernel
from fastbayes.sequences._markov cimport Markov, Sequences
from fastbayes.sequences._redundancy cimport Redundancy
from fastbayes.sequences._transitions cimport Transitions

WINDOW = 4096
TRACED = (
    "n_states", "n_occupied", "log_likelihood", "concentration", "stickiness", "top_concentration"
)


cdef class Sampler:
    """Starts from ``stats`` and the transitions' counts, which the caller fills in.

    Until ``has_path`` is set, a window is drawn without regard to the state after it.
    """

    cdef readonly Kernel kernel
    cdef readonly Sequences data
    cdef readonly Transitions transitions
    cdef Redundancy redundancy
    cdef readonly double[:, ::1] stats, parameters
    cdef readonly uint8_t[::1] path
    cdef readonly float[::1] fits
    cdef public bint has_path
    cdef Markov _markov
    cdef Buffer _predicted, _origins, _labels, _counts, _occupied
    cdef uint8_t[256] _places  # of the reachable states, in their list
    cdef Stream _stream

    def __init__(
        self, Kernel kernel, Sequences data, Transitions transitions, uint64_t key,
        int window=WINDOW,
    ):
        cdef int n_states = transitions.n_states
        self.kernel, self.data, self.transitions = kernel, data, transitions
        self._markov = Markov(kernel, data.rows, n_states, False, window)
        self.redundancy = Redundancy(kernel, n_states)
        self.stats = np.zeros((n_states, kernel.stats_size))
        self.parameters = np.zeros((n_states, kernel.parameters_size))
        self.path = np.zeros(data.rows.count, np.uint8)
        self.fits = np.zeros((data.rows.count + TILE - 1) // TILE, np.float32)
        self._predicted, self._labels = Buffer(2 * padded(n_states)), Buffer(window + TILE)
        self._origins = Buffer(window)
        self._counts, self._occupied = Buffer(padded(n_states) ** 2), Buffer(2 * n_states)
        seed(&self._stream, key)

    def propose(self):
        """Give starting parameters to the states that have statistics."""
        cdef int k
        for k in range(self.stats.shape[0]):
            if self.stats[k, 0] > 0:
                self.kernel.propose(&self.stats[k, 0], &self.parameters[k, 0], &self._stream)

    def run(self, int n_sweeps, Control control, double fewest_steps=1, bint may_hurry=False):
        """Return a line of TRACED for each sweep, without the HDP's columns if it has none.

        "n_states" counts those of at least ``fewest_steps``, and the HDP's copies as one.
        """
        cdef bint hierarchical = self.transitions.hierarchical
        lines = np.zeros((n_sweeps, 6 if hierarchical else 3))
        cdef double[:, ::1] trace = lines
        cdef int sweep, k
        with nogil:
            for sweep in range(n_sweeps):
                if control.is_cancelled() or (may_hurry and control.is_hurried()):
                    break
                self._draw_parameters()
                trace[sweep, 2] = self._draw_path(control)
                if hierarchical:
                    self.redundancy.find(self.stats, self.transitions.counts, &self._stream)
                    trace[sweep, 3] = self.transitions.concentration
                    trace[sweep, 4] = self.transitions.stickiness
                    trace[sweep, 5] = self.transitions.top_concentration
                for k in range(self.stats.shape[0]):
                    if not hierarchical:
                        self.redundancy.sizes[k] = self.stats[k, 0]
                    trace[sweep, 0] += self.redundancy.sizes[k] >= fewest_steps
                    trace[sweep, 1] += self.stats[k, 0] > 0
        return lines

    def snapshot_type(self, Py_ssize_t n_anchors):
        """``roots`` names the state that each is a copy of, or itself. ``root_sizes`` counts a
        root's steps with its copies', and ``labels`` holds the anchors' roots."""
        n_states = self.stats.shape[0]
        return np.dtype([
            ("stats", float, (n_states, self.stats.shape[1])),
            ("parameters", float, (n_states, self.parameters.shape[1])),
            ("shared", float, (len(self.kernel.shared),)),
            ("table", float, (n_states + 1, n_states)),
            ("root_sizes", float, (n_states,)),
            ("roots", np.int32, (n_states,)),
            ("labels", np.uint8, (n_anchors,)),
        ], align=True)

    def snapshot(self, const int64_t[::1] anchors):
        """Return the last draw, as the bytes of one `snapshot_type`."""
        cdef Py_ssize_t at, n_states = self.stats.shape[0], n_anchors = anchors.shape[0]
        cdef const int32_t *roots = &self.redundancy.roots[0]
        cdef const void *fields[6]
        cdef Py_ssize_t[6] sizes = [
            8 * n_states * self.stats.shape[1], 8 * n_states * self.parameters.shape[1],
            8 * len(self.kernel.shared), 8 * (n_states + 1) * n_states, 8 * n_states, 4 * n_states,
        ]
        fields[:] = [
            &self.stats[0, 0], &self.parameters[0, 0], self.kernel._shared,
            &self.transitions.table[0, 0], &self.redundancy.sizes[0], <const void *>roots,
        ]
        cdef Py_ssize_t size = n_anchors + 7
        for at in range(6):
            size += sizes[at]
        record = bytearray(size // 8 * 8)
        cdef uint8_t *out = record
        for at in range(6):
            memcpy(out, fields[at], sizes[at])
            out += sizes[at]
        for at in range(n_anchors):
            out[at] = roots[self.path[anchors[at]]]
        return record

    cdef void _draw_parameters(self) noexcept nogil:
        """Empty states are left out of the shared update, so they are drawn afresh after it."""
        cdef int k, place, count = 0, n_states = self.stats.shape[0]
        cdef Record *stats = self._occupied.records()
        cdef Record *parameters = stats + n_states
        for k in range(n_states):
            if self.stats[k, 0] > 0:
                self.kernel.draw(&self.stats[k, 0], &self.parameters[k, 0], &self._stream)
                stats[count], parameters[count] = &self.stats[k, 0], &self.parameters[k, 0]
                count += 1
        self.kernel.update_shared(stats, parameters, count, &self._stream)
        self.transitions.update(&self._stream)
        for place in range(self.transitions.n_reachable):
            k = self.transitions.reachable[place]
            self._places[k] = place
            if self.stats[k, 0] == 0:
                self.kernel.draw(&self.stats[k, 0], &self.parameters[k, 0], &self._stream)
        self._markov.load(
            self.transitions.table, self.parameters, self.transitions.reachable,
            self.transitions.n_reachable,
        )

    cdef double _draw_path(self, Control control) noexcept nogil:
        """Return the log likelihood of each window given the state before it, summed."""
        cdef Py_ssize_t first = 0, n = self.path.shape[0], window = self._markov.window
        cdef Py_ssize_t stop = n, unit = TILE if window % TILE == 0 else 1
        cdef int j, k, stride = self._markov.stride
        cdef const int32_t *states = self.transitions.reachable
        cdef int64_t *counts = <int64_t *>self._counts.data
        cdef double total = 0.0
        if n > window:
            stop = unit * (1 + below(&self._stream, window // unit))
        memset(counts, 0, stride * stride * sizeof(int64_t))
        self.stats[:, :] = 0.0
        self.transitions.counts[:, :] = 0.0
        while first < n and not control.is_cancelled():
            total += self._markov.emit(self.data.rows, first, stop, False, &self.fits[0])
            total += self._draw_window(first, stop)
            self._accumulate(first, stop)
            first, stop = stop, min(stop + window, n)
        for j in range(self._markov.n_states):
            for k in range(self._markov.n_states):
                self.transitions.counts[states[j], states[k]] = counts[k * stride + j]
        self.has_path = True
        return total

    cdef double _draw_window(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t end, at = first, sequence = self.data.sequence_at(first)
        cdef int before, after, stride = self._markov.stride
        cdef int64_t *counts = <int64_t *>self._counts.data
        cdef int32_t *labels
        cdef double *starts = &self.transitions.counts[self.stats.shape[0], 0]
        cdef double *lines
        cdef double total = 0.0
        cdef bint opens
        while at < stop:
            opens = at == self.data.start(sequence)
            sequence += 1
            end = min(self.data.start(sequence), stop)
            before, after = 0 if opens else self._places[self.path[at - 1]], -1
            if self.has_path and end < self.data.start(sequence):
                after = self._places[self.path[end]]
            lines = self._markov.odds + (at - first) * stride
            labels = self._labels.integers() + (at - first)
            memcpy(
                self._predicted.data,
                self._markov.start if opens else self._markov.forward.lines + before * stride,
                stride * sizeof(double),
            )
            total += self._markov.ops.draw_path(
                &self._markov.forward, &self._markov.backward, self._predicted.data, lines,
                end - at, after, &self._stream, <uint8_t *>self._origins.data, labels, counts,
            )
            # The transition across an edge is counted by the window after it, which is drawn last.
            if after >= 0:
                counts[after * stride + labels[end - at - 1]] -= 1
            if opens:
                starts[self.transitions.reachable[labels[0]]] += 1.0
            else:
                counts[labels[0] * stride + before] += 1
            at = end
        return total

    cdef void _accumulate(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Tile *tile = &self._markov.space.tile
        cdef int32_t *labels = self._labels.integers()
        cdef const int32_t *states = self.transitions.reachable
        cdef uint8_t *path = &self.path[first]
        cdef Py_ssize_t at
        if self.transitions.hierarchical:
            for at in range(stop - first):
                labels[at] = states[labels[at]]
        for at in range(stop - first):
            path[at] = labels[at]
        while first < stop:
            self.data.rows.load(tile, first, stop)
            self.kernel.draw_latents(tile, labels, &self.parameters[0, 0], &self._stream)
            self.kernel.accumulate(tile, labels, &self.stats[0, 0])
            labels += TILE
            first += TILE
