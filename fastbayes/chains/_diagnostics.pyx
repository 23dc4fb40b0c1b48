"""The loops behind R-hat and the effective sample size."""

from libc.math cimport fabs, fmin
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np


def sort_with_order(const double[::1] values):
    """Return the sorted values, which must be finite, and the order that sorts them.

    Sorting integers that hold a value's leading bits and then its index is several times faster
    than argsort. Insertion puts right what the dropped bits leave, unless that is a lot.
    """
    cdef Py_ssize_t size = values.shape[0], place, hole, index, budget = 2 * size
    cdef uint64_t word, sign = (<uint64_t>1) << 63, mask = (1 << int(size).bit_length()) - 1
    cdef double value
    packed, result = np.empty(size, np.uint64), np.empty(size)
    cdef uint64_t[::1] keys = packed
    cdef double[::1] ordered = result
    for place in range(size):
        value = values[place] - values[0]
        memcpy(&word, &value, sizeof(word))
        keys[place] = ((word ^ ((0 - (word >> 63)) | sign)) & ~mask) | <uint64_t>place
    packed.sort()
    for place in range(size):
        index, hole = keys[place] & mask, place
        value = values[index]
        while hole and ordered[hole - 1] > value:
            ordered[hole], keys[hole] = ordered[hole - 1], keys[hole - 1]
            hole -= 1
        ordered[hole], keys[hole] = value, index
        budget -= place - hole
        if budget < 0:
            order = np.argsort(values)
            return np.take(values, order), order
    return result, packed.view(np.int64).astype(np.intp, copy=False)


def normal_scores(
    const double[::1] ordered, const Py_ssize_t[::1] order, const double[::1] table
):
    """Return the normal scores of the ranks, in the places that the sorted values came from.

    Ties share their mean rank, so a run over the sorted places i..j scores ``table[i + j]``.
    """
    cdef Py_ssize_t size = ordered.shape[0], first = 0, place
    result, firsts = np.empty(size), np.empty(size, np.intp)
    cdef double[::1] scores = result
    cdef Py_ssize_t[::1] starts = firsts
    cdef Py_ssize_t last = size - 1
    # Two passes without branches, because a Metropolis chain's ties fall at random.
    with nogil:
        starts[0] = 0
        for place in range(1, size):
            first = first if ordered[place] == ordered[place - 1] else place
            starts[place] = first
        for place in range(size - 1, -1, -1):
            scores[order[place]] = table[starts[place] + last]
            last = place - 1 if starts[place] == place else last
    return result


def fold(const double[::1] ordered, const Py_ssize_t[::1] order, double centre):
    """Sort |x - centre| from sorted x, where the farthest point is always at an end."""
    cdef Py_ssize_t size = order.shape[0], low = 0, high = size - 1, place, source
    cdef bint from_low
    results = np.empty(size), np.empty(size, np.intp)
    cdef double[::1] distances = results[0]
    cdef Py_ssize_t[::1] folded = results[1]
    with nogil:
        for place in range(size - 1, -1, -1):
            from_low = centre - ordered[low] > ordered[high] - centre
            source = high + (low - high) * from_low
            distances[place], folded[place] = fabs(ordered[source] - centre), order[source]
            low += from_low
            high -= 1 - from_low
    return results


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
