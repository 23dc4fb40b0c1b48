"""What the search and the summary read off a kernel's records."""

from libc.math cimport M_E, fmax, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, seed
from fastbayes.families._kernel cimport Kernel
from fastbayes.processes._pitman_yor cimport log_rising


def tempered(Kernel kernel, stats, double factor):
    """Return the statistics with each row counted this many times."""
    cdef double[:, ::1] lines = np.array(stats, float, order="C")
    for k in range(lines.shape[0]):
        kernel.temper(&lines[k, 0], factor)
    return np.asarray(lines)


def log_evidences(Kernel kernel, const double[:, ::1] stats, uint64_t key):
    """Return each line's log marginal likelihood, or a one-draw estimate of it."""
    cdef double[::1] parameters = np.zeros(kernel.parameters_size), found = np.empty(len(stats))
    cdef Stream stream
    seed(&stream, key)
    for k in range(stats.shape[0]):
        found[k] = log_evidence(kernel, &stats[k, 0], &parameters[0], &stream)
    return np.asarray(found)


def occam_factor(Kernel kernel, const double[:, ::1] stats, const double[:, ::1] counts, key):
    """Return by how much a draw's log likelihood exceeds the log evidence, on average.

    The log evidence of n rows is n times their best fit, less c + p log(n) / 2. So counting each
    row twice, and four times, isolates that factor for any family. A draw falls p / 2 short of
    the best fit, which is to say that n counts as n / e.
    """
    cdef Buffer repeated = Buffer(kernel.stats_size), parameters = Buffer(kernel.parameters_size)
    cdef int j, k, n_states = stats.shape[0], n_occupied = 0
    cdef double total = 0.0, twice, four_times, shape, steps
    cdef Stream stream
    seed(&stream, key)
    for k in range(n_states):
        if stats[k, 0] > 0:
            n_occupied += 1
            memcpy(repeated.data, &stats[k, 0], kernel.stats_size * sizeof(double))
            kernel.temper(repeated.data, 2.0 * fmax(1.0 / M_E, 1.0 / stats[k, 0]))
            twice = log_evidence(kernel, repeated.data, parameters.data, &stream)
            kernel.temper(repeated.data, 2.0)
            four_times = log_evidence(kernel, repeated.data, parameters.data, &stream)
            total += fmax(four_times - 2.0 * twice, 0.0)
    for j in range(n_states + 1):
        steps = 0.0
        for k in range(n_states):
            if counts[j, k] > 0:
                shape, steps = (j == k) + 1.0 / n_occupied, steps + counts[j, k]
                total += counts[j, k] * log(counts[j, k]) - log_rising(shape, counts[j, k])
                total -= 0.5
        if steps > 0:
            total -= steps * log(steps) - log_rising(1.0 + (j < n_states), steps) - 0.5
    return total


def for_prediction(Kernel kernel, shared, const double[:, :, ::1] stats, drawn):
    """Return each draw's parameters as densities that integrate to 1, and its predictives."""
    cdef double[:, :, ::1] parameters = np.array(drawn, order="C")
    cdef double[:, :, ::1] predictives = np.zeros((*drawn.shape[:2], kernel.predictive_size))
    cdef Py_ssize_t draw, k
    for draw in range(stats.shape[0]):
        kernel.load_shared(shared[draw])
        for k in range(stats.shape[1]):
            kernel.predict(&stats[draw, k, 0], &parameters[draw, k, 0], &predictives[draw, k, 0])
            kernel.normalise(&parameters[draw, k, 0])
    return np.asarray(parameters), np.asarray(predictives)


def pair_evidences(Kernel kernel, const double[:, ::1] stats, uint64_t key):
    """Return the `log_evidences` of every two lines pooled, in the upper triangle."""
    cdef Py_ssize_t j, k, count = stats.shape[0]
    cdef double[:, ::1] pooled
    found = np.full((count, count), -np.inf)
    for j in range(count - 1):
        pooled = np.array(stats[j + 1:])
        for k in range(count - 1 - j):
            kernel.merge(&pooled[k, 0], &stats[j, 0])
        found[j, j + 1:] = log_evidences(kernel, pooled, key + j)
    return found
