"""Filtering, smoothing, the best path and simulation, at one set of parameters."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, seed, uniform
from fastbayes.families._kernel cimport Kernel
from fastbayes.sequences._markov cimport LOG_PADDING, Markov, Sequences, Square

WINDOW = 1024

cdef enum:
    STEPS_BETWEEN_CENTRINGS = 64


cdef class Decoder:
    """``emissions`` holds a record of parameters for each state, or a predictive."""

    cdef Markov _markov
    cdef Sequences _data
    cdef const double[:, ::1] _emissions

    def __init__(
        self, Kernel kernel, Sequences data, transitions, emissions, bint predictive=False,
        int window=WINDOW,
    ):
        cdef const double[:, ::1] table = np.ascontiguousarray(transitions, float)
        size = kernel.predictive_size if predictive else kernel.parameters_size
        n_states = len(emissions)
        if transitions.shape != (n_states + 1, n_states) or emissions.shape[1] != size:
            raise ValueError("The transitions and the emissions do not fit together.")
        self._data, self._emissions = data, np.ascontiguousarray(emissions, float)
        self._markov = Markov(kernel, data.rows, n_states, predictive, window)
        self._markov.set_transitions(&table[0, 0])
        self._markov.set_emissions(&self._emissions[0, 0], size)

    def filter(self):
        """Return the log likelihood, and the probabilities of the state after the last step."""
        cdef Markov markov = self._markov
        cdef double[::1] predicted = np.zeros(markov.stride)
        cdef double total = 0.0
        cdef Py_ssize_t first, stop, n = self._data.rows.count
        for first in range(0, n, markov.window):
            stop = min(first + markov.window, n)
            with nogil:
                total += markov.emit(self._data.rows, first, stop, False, NULL)
                total += self._forward(first, stop, &predicted[0])
            PyErr_CheckSignals()
        return total, np.asarray(predicted)[:markov.n_states]

    def add_smoothed(self, const int32_t[::1] columns, double[:, ::1] out):
        """Add each step's probability of each state to out[step, columns[state]].

        A first pass keeps only the forward message into each window, so that the memory does not
        grow with the length. The second goes backwards and recomputes the rest.
        """
        cdef Markov markov = self._markov
        cdef Py_ssize_t at, first, stop, n = self._data.rows.count, window = markov.window
        cdef Py_ssize_t n_windows = (n + window - 1) // window
        cdef double[:, ::1] messages = np.zeros((n_windows, markov.stride))
        cdef double[::1] later = np.zeros(markov.stride)
        cdef Buffer lines = Buffer(2 * window * markov.stride)
        cdef double *after = lines.data + window * markov.stride
        if columns.shape[0] != markov.n_states or out.shape[0] != n or not (
            0 <= np.min(columns) <= np.max(columns) < out.shape[1]
        ):
            raise ValueError("The columns and the output do not fit the model.")
        for at in range(1, n_windows):
            with nogil:
                messages[at, :] = messages[at - 1]
                markov.emit(self._data.rows, (at - 1) * window, at * window, False, NULL)
                self._forward((at - 1) * window, at * window, &messages[at, 0])
            PyErr_CheckSignals()
        for at in range(n_windows - 1, -1, -1):
            first, stop = at * window, min((at + 1) * window, n)
            with nogil:
                markov.emit(self._data.rows, first, stop, False, NULL)
                self._both_ways(first, stop, &messages[at, 0], &later[0], lines.data, after)
                markov.ops.add_products(
                    &markov.forward, lines.data, after, stop - first, &columns[0],
                    out.shape[1], &out[first, 0],
                )
            PyErr_CheckSignals()

    def best_path(self):
        """Return the Viterbi path. It takes a byte for each step and state."""
        cdef Markov markov = self._markov
        cdef Py_ssize_t first, stop, n = self._data.rows.count
        cdef int stride = markov.stride, k = markov.n_states
        logs = np.full((stride + 3, stride), LOG_PADDING)
        logs[:k, :k] = np.log(np.asarray(<double[:k, :stride]>markov.forward.lines)[:, :k])
        logs[stride, :k] = np.log(<double[:k]>markov.start) - 1.0
        cdef double[:, ::1] lines = logs
        cdef uint8_t[:, ::1] origins = np.empty((n, stride), np.uint8)
        cdef int32_t[::1] path = np.empty(n, np.int32)
        cdef Square matrix = Square(k, stride, &lines[0, 0])
        for first in range(0, n, markov.window):
            stop = min(first + markov.window, n)
            with nogil:
                markov.emit(self._data.rows, first, stop, True, NULL)
                self._maximise(first, stop, &matrix, &origins[0, 0], &path[0])
            PyErr_CheckSignals()
        return np.asarray(path)

    cdef double _forward(self, Py_ssize_t first, Py_ssize_t stop, double *predicted) noexcept nogil:
        cdef Py_ssize_t end, at = first, sequence = self._data.sequence_at(first)
        cdef int stride = self._markov.stride
        cdef double total = 0.0
        while at < stop:
            if at == self._data.start(sequence):
                memcpy(predicted, self._markov.start, stride * sizeof(double))
            sequence += 1
            end = min(self._data.start(sequence), stop)
            total += self._markov.ops.filter(
                &self._markov.forward, predicted, self._markov.odds + (at - first) * stride,
                end - at,
            )
            at = end
        return total

    cdef void _both_ways(
        self, Py_ssize_t first, Py_ssize_t stop, double *predicted, double *later, double *before,
        double *after,
    ) noexcept nogil:
        """Go through the window's sequences from the last; `predicted` is for the first alone."""
        cdef Py_ssize_t begin, offset, sequence = self._data.sequence_at(stop - 1)
        cdef int k, stride = self._markov.stride
        cdef double[256] message
        while stop > first:
            if stop == self._data.start(sequence + 1):
                for k in range(self._markov.n_states):
                    later[k] = 1.0
            begin = max(self._data.start(sequence), first)
            memcpy(
                message, self._markov.start if begin == self._data.start(sequence) else predicted,
                stride * sizeof(double),
            )
            offset = (begin - first) * stride
            self._markov.ops.filter_both_ways(
                &self._markov.forward, &self._markov.backward, message, later,
                self._markov.odds + offset, stop - begin, before + offset, after + offset,
            )
            stop = begin
            sequence -= 1

    cdef void _maximise(
        self, Py_ssize_t first, Py_ssize_t stop, Square *matrix, uint8_t *origins, int32_t *path
    ) noexcept nogil:
        """The matrix is followed by the start, and by two lines of working space."""
        cdef Py_ssize_t end, step, at = first, sequence = self._data.sequence_at(first)
        cdef int k, best, stride = matrix.stride
        cdef double *start = matrix.lines + stride * stride
        cdef double *predicted = start + stride
        cdef double *scores = predicted + stride
        while at < stop:
            if at == self._data.start(sequence):
                memcpy(predicted, start, stride * sizeof(double))
            end = min(self._data.start(sequence + 1), stop, at + STEPS_BETWEEN_CENTRINGS)
            self._markov.ops.maximise(
                matrix, predicted, self._markov.odds + (at - first) * stride, end - at,
                origins + at * stride, scores,
            )
            at = end
            if end == self._data.start(sequence + 1):
                best = 0
                for k in range(1, matrix.n_states):
                    if scores[k] > scores[best]:
                        best = k
                path[end - 1] = best
                for step in range(end - 2, self._data.start(sequence) - 1, -1):
                    path[step] = best = origins[step * stride + best]
                sequence += 1


def simulate_path(transitions, Py_ssize_t n_steps, uint64_t key):
    """Return states drawn from a table of transitions."""
    cdef const double[:, :] running = np.cumsum(transitions, axis=1)
    cdef int32_t[::1] path = np.empty(n_steps, np.int32)
    cdef int k, last = running.shape[1] - 1, state = running.shape[1]
    cdef Py_ssize_t step
    cdef double point
    cdef Stream stream
    seed(&stream, key)
    with nogil:
        for step in range(n_steps):
            point, k = uniform(&stream) * running[state, last], 0
            while k < last and running[state, k] < point:
                k += 1
            path[step] = state = k
    return np.asarray(path)
