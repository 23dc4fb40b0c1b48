"""The loops behind R-hat and the effective sample size."""

from libc.math cimport INFINITY, M_PI, NAN, erfc, exp, fabs, fmax, fmin, log10, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..core._target cimport target

import numpy as np

ctypedef void (*AddLagged)(const double *, ptrdiff_t, ptrdiff_t, double *) noexcept nogil


cdef extern from *:
    """
    #define FB_KERNELS "lag_kernels.h"
    #include "each_target.h"
    #define fb_pick_add_lagged(target) FB_PICK(fb_add_lagged, target)
    """
    enum: LAG_BLOCK "FB_LAG_BLOCK"
    AddLagged fb_pick_add_lagged(int target)


cdef AddLagged add_lagged = fb_pick_add_lagged(target())

cdef enum:
    MOST_DIRECT_LAGS = 512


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


def score_table(Py_ssize_t size):
    """Return Blom's normal scores of the ranks 1, 1.5, 2, ..., size.

    Each is a short series about an earlier quantile x, in h = (p - cdf(x)) / pdf(x).
    """
    result = np.empty(2 * size - 1)
    cdef double[::1] table = result
    cdef double x = 0.0, cdf = 0.5, slope = sqrt(2 * M_PI), h, score
    cdef Py_ssize_t place
    for place in range(size - 1, -1, -1):
        while True:
            h = ((place / 2.0 + 0.625) / (size + 0.25) - cdf) * slope
            score = x + h * (1 + h * (x / 2 + h * (1 + 2 * x * x) / 6))
            if fabs(h) < 1e-4:
                break
            x, cdf = score, erfc(-score / sqrt(2.0)) / 2
            slope = sqrt(2 * M_PI) * exp(x * x / 2)
        table[2 * size - 2 - place], table[place] = -score, score
    return result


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


cdef double centre(double[:, ::1] chains) noexcept nogil:
    """Subtract each chain's mean, and return the variance of those means."""
    cdef Py_ssize_t chain, draw, lane, n_draws = chains.shape[1]
    cdef double mean, shift, overall = 0.0, squares = 0.0
    cdef double sums[4]
    cdef double *x
    for chain in range(chains.shape[0]):
        # From the first draw, so that a chain that stood still becomes exactly zero.
        x, sums = &chains[chain, 0], [0.0, 0.0, 0.0, 0.0]
        for draw in range(n_draws // 4):
            for lane in range(4):
                sums[lane] += x[4 * draw + lane] - x[0]
        for draw in range(n_draws // 4 * 4, n_draws):
            sums[0] += x[draw] - x[0]
        mean = x[0] + (sums[0] + sums[1] + sums[2] + sums[3]) / n_draws
        for draw in range(n_draws):
            x[draw] -= mean
        shift = mean - overall
        overall += shift / (chain + 1)
        squares += shift * (mean - overall)
    return squares / (chains.shape[0] - 1)


cdef class Spread:
    """The variances of several chains, within and between. It centres their draws in place."""

    cdef double[:, ::1] centred
    cdef Py_ssize_t n_draws, size, n_lags
    cdef double between, within
    cdef double sums[MOST_DIRECT_LAGS]

    def __init__(self, double[:, ::1] chains):
        self.centred, self.n_draws = chains, chains.shape[1]
        self.size = chains.shape[0] * self.n_draws
        self.between = centre(chains)
        self.add_lags()
        self.within = self.sums[0] / (self.size - chains.shape[0])

    def scale_reduction(self):
        if self.within == 0:
            return INFINITY if self.between else NAN
        return sqrt(self.between / self.within + (self.n_draws - 1.0) / self.n_draws)

    def effective_size(self):
        if self.within == 0 and self.between == 0:
            return float(self.size)
        # A chain that mixes well needs a few lags, and those cost far less than a transform.
        cdef double time = self.autocorrelation_time(self.sums, self.n_lags)
        while time == INFINITY and self.n_lags < MOST_DIRECT_LAGS:
            self.add_lags()
            time = self.autocorrelation_time(self.sums, self.n_lags)
        cdef const double[::1] every_lag
        if time == INFINITY:
            every_lag = lagged_products(np.asarray(self.centred))
            time = self.autocorrelation_time(&every_lag[0], self.n_draws)
        return self.size / fmax(time, 1 / log10(self.size))

    cdef void add_lags(self) noexcept nogil:
        cdef Py_ssize_t chain
        for chain in range(self.centred.shape[0]):
            add_lagged(&self.centred[chain, 0], self.n_draws, self.n_lags, self.sums)
        self.n_lags += LAG_BLOCK

    cdef inline double correlation(self, double lagged_sum) noexcept nogil:
        cdef double pooled = self.sums[0] / self.size + self.between
        return 1 - (self.within - lagged_sum / self.size) / pooled

    cdef double autocorrelation_time(self, const double *sums, Py_ssize_t n_lags) noexcept nogil:
        """Geyer's initial monotone sequence estimate, or infinity if it needs more lags."""
        cdef double total = 0.0, bound = 1.0 + self.correlation(sums[1]), even = 1.0, pair = bound
        cdef Py_ssize_t lag = 2
        while lag < self.n_draws - 2 and pair > 0:
            if lag + 1 >= n_lags:
                return INFINITY
            bound = fmin(bound, pair)
            total += bound
            even = self.correlation(sums[lag])
            pair = even + self.correlation(sums[lag + 1])
            lag += 2
        # Half of the pair that ended the sum still counts, which steadies antithetic chains.
        return 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)


def lagged_products(centred):
    """Return sum_t x[t] x[t + lag] for every lag, summed over the rows."""
    length = centred.shape[1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), padded)[:length]
