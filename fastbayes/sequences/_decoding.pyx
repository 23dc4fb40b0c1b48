"""Filtering, smoothing, the best path and simulation, at given draws of the parameters."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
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
    """For each draw, ``tables`` holds the transitions, and ``emissions`` a record of parameters
    for each state, or a predictive."""

    cdef Markov _markov
    cdef Sequences _data
    cdef const double[:, :, ::1] _tables, _emissions
    cdef const int32_t[::1] _states

    def __init__(
        self, Kernel kernel, Sequences data, tables, emissions, bint predictive=False,
        int window=WINDOW,
    ):
        n_draws, n_states, size = emissions.shape
        if (
            n_draws < 1 or tables.shape != (n_draws, n_states + 1, n_states)
            or size != (kernel.predictive_size if predictive else kernel.parameters_size)
        ):
            raise ValueError("The transitions and the emissions do not fit together.")
        self._data, self._tables = data, np.ascontiguousarray(tables, float)
        self._emissions = np.ascontiguousarray(emissions, float)
        self._markov = Markov(kernel, data.rows, n_states, predictive, window)
        self._states = np.arange(n_states, dtype=np.int32)
        self._choose(0)

    def filter(self):
        """Return each draw's log likelihood, and its law of the state after the last step."""
        cdef Markov markov = self._markov
        cdef Py_ssize_t draw, first, stop, n = self._data.rows.count
        cdef double[:, ::1] predicted = np.zeros((self._tables.shape[0], markov.stride))
        cdef double[::1] totals = np.zeros(self._tables.shape[0])
        for draw in range(self._tables.shape[0]):
            self._choose(draw)
            for first in range(0, n, markov.window):
                stop = min(first + markov.window, n)
                with nogil:
                    totals[draw] += markov.emit(self._data.rows, first, stop, False, NULL)
                    totals[draw] += self._forward(first, stop, &predicted[draw, 0])
                PyErr_CheckSignals()
        return np.asarray(totals), np.asarray(predicted)[:, :markov.n_states]

    def smoothed(self, columns, int n_columns):
        """Return each step's mean probability of each of the ``columns`` that the states count as.

        A first pass keeps only the forward message into each window, so that the memory does not
        grow with the length. The second goes backwards and recomputes the rest.
        """
        cdef Markov markov = self._markov
        cdef Py_ssize_t draw, at, first, stop, n = self._data.rows.count, window = markov.window
        cdef Py_ssize_t n_windows = (n + window - 1) // window, n_draws = self._tables.shape[0]
        if columns.shape != (n_draws, markov.n_states) or not (
            0 <= columns.min() <= columns.max() < n_columns
        ):
            raise ValueError("The columns do not fit the model.")
        result = np.zeros((n, n_columns))
        cdef double[:, ::1] out = result, messages = np.zeros((n_windows + 1, markov.stride))
        cdef const int32_t[:, ::1] places = np.ascontiguousarray(columns, np.int32)
        cdef Buffer lines = Buffer(2 * window * markov.stride)
        cdef double *after = lines.data + window * markov.stride
        cdef double *later = &messages[n_windows, 0]
        for draw in range(n_draws):
            self._choose(draw)
            for at in range(1, n_windows):
                with nogil:
                    memcpy(&messages[at, 0], &messages[at - 1, 0], markov.stride * sizeof(double))
                    markov.emit(self._data.rows, (at - 1) * window, at * window, False, NULL)
                    self._forward((at - 1) * window, at * window, &messages[at, 0])
                PyErr_CheckSignals()
            for at in range(n_windows - 1, -1, -1):
                first, stop = at * window, min((at + 1) * window, n)
                with nogil:
                    markov.emit(self._data.rows, first, stop, False, NULL)
                    self._both_ways(first, stop, &messages[at, 0], later, lines.data, after)
                    markov.ops.add_products(
                        &markov.forward, lines.data, after, stop - first, &places[draw, 0],
                        n_columns, &out[first, 0],
                    )
                PyErr_CheckSignals()
        if n_draws > 1:
            result /= n_draws
        return result

    def best_path(self):
        """Return the first draw's Viterbi path. It takes a byte for each step and state."""
        self._choose(0)
        cdef Markov markov = self._markov
        cdef Py_ssize_t first, stop, n = self._data.rows.count
        cdef int j, k, stride = markov.stride, n_states = markov.n_states
        cdef double[:, ::1] lines = np.full((stride + 3, stride), LOG_PADDING)
        for j in range(n_states):
            lines[stride, j] = log(markov.start[j]) - 1.0
            for k in range(n_states):
                lines[j, k] = log(markov.forward.lines[j * stride + k])
        cdef uint8_t[:, ::1] origins = np.empty((n, stride), np.uint8)
        cdef int32_t[::1] path = np.empty(n, np.int32)
        cdef Square matrix = Square(n_states, stride, &lines[0, 0])
        for first in range(0, n, markov.window):
            stop = min(first + markov.window, n)
            with nogil:
                markov.emit(self._data.rows, first, stop, True, NULL)
                self._maximise(first, stop, &matrix, &origins[0, 0], &path[0])
            PyErr_CheckSignals()
        return np.asarray(path)

    cdef void _choose(self, Py_ssize_t draw) noexcept:
        self._markov.load(
            self._tables[draw], self._emissions[draw], &self._states[0], self._states.shape[0]
        )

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
