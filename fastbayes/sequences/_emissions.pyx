"""What the search and the summary read off a kernel's records."""

from libc.stdint cimport uint64_t

import numpy as np

from fastbayes.core._random cimport Stream, seed
from fastbayes.families._kernel cimport Kernel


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


def normalised(Kernel kernel, parameters):
    """Return the parameters as densities that integrate to 1."""
    cdef double[:, ::1] lines = np.array(parameters, float, order="C")
    for k in range(lines.shape[0]):
        kernel.normalise(&lines[k, 0])
    return np.asarray(lines)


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
