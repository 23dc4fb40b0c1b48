"""The loops behind R-hat and the effective sample size."""

from libc.math cimport fmin

import numpy as np


def normal_scores(
    const double[::1] values, const Py_ssize_t[::1] order, const double[::1] table
):
    """Replace values by the normal scores of their ranks, given their sorting order.

    Ties share their mean rank, so a run over the sorted places i..j scores ``table[i + j]``.
    """
    cdef Py_ssize_t size = values.shape[0], first = 0, last, place
    result = np.empty(size)
    cdef double[::1] scores = result
    cdef double value
    with nogil:
        while first < size:
            last, value = first, values[order[first]]
            while last + 1 < size and values[order[last + 1]] == value:
                last += 1
            for place in range(first, last + 1):
                scores[order[place]] = table[first + last]
            first = last + 1
    return result


def folded_order(const double[::1] distances, const Py_ssize_t[::1] order):
    """The sorting order of |x - c| from that of x: the farthest point is always at an end."""
    cdef Py_ssize_t size = order.shape[0], low = 0, high = size - 1, place
    cdef bint from_low
    result = np.empty(size, np.intp)
    cdef Py_ssize_t[::1] folded = result
    with nogil:
        for place in range(size - 1, -1, -1):
            from_low = distances[order[low]] > distances[order[high]]
            folded[place] = order[low if from_low else high]
            low += from_low
            high -= 1 - from_low
    return result


def autocorrelation_time(const double[::1] correlations, Py_ssize_t n_draws):
    """Geyer's initial monotone sequence estimate, or None if it needs more lags than given."""
    cdef double total = 0.0, bound = 1.0 + correlations[1], even = 1.0, pair = bound
    cdef Py_ssize_t lag = 2
    while lag < n_draws - 2 and pair > 0:
        if lag + 1 >= correlations.shape[0]:
            return None
        bound = fmin(bound, pair)
        total += bound
        even = correlations[lag]
        pair = even + correlations[lag + 1]
        lag += 2
    # Half of the pair that ended the sum still counts, which steadies antithetic chains.
    return 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)
