"""The distribution of y given x under a mixture of joint densities that are normal in y.

A term's log density is a parabola in y, so its values at y = -1, 0 and 1 give the term's weight,
mean and variance, whatever the other columns are and whichever of them are missing.
"""

from libc.math cimport INFINITY, M_SQRT1_2, erfc, exp, fabs, log, sqrt

import numpy as np

from fastbayes.core._buffer cimport Buffer

cdef double LOG_NEGLIGIBLE = -20.0  # of the largest weight
cdef double PEAK = 0.3989422804014327  # of the standard normal

ctypedef struct Term:
    double weight
    double mean
    double sd


cdef int _read_terms(
    const double[:, :, ::1] scores, Py_ssize_t row, const double *log_weights, Term *terms
) noexcept nogil:
    """Return how many terms matter. Their weights sum to 1."""
    cdef int k, count = 0
    cdef double slope, precision, height, highest = -INFINITY, total = 0.0
    for k in range(scores.shape[1]):
        slope = 0.5 * (scores[2, k, row] - scores[0, k, row])
        precision = 2.0 * scores[1, k, row] - scores[0, k, row] - scores[2, k, row]
        # Far from a term, rounding can hide the curvature.
        precision = max(precision, 1e-14 * fabs(scores[1, k, row]))
        height = log_weights[k] + scores[1, k, row] + 0.5 * slope * slope / precision
        if height > highest + 2 * LOG_NEGLIGIBLE:
            height -= 0.5 * log(precision)
            terms[count] = Term(height, slope / precision, sqrt(1.0 / precision))
            highest = max(highest, terms[count].weight)
            count += 1
    cdef int n_kept = 0
    for k in range(count):
        if terms[k].weight >= highest + LOG_NEGLIGIBLE:
            terms[n_kept] = Term(exp(terms[k].weight - highest), terms[k].mean, terms[k].sd)
            total += terms[n_kept].weight
            n_kept += 1
    for k in range(n_kept):
        terms[k].weight /= total
    return n_kept


cdef double _end(
    const Term *terms, int count, double sign, double tail, double mean, double sd
) noexcept nogil:
    """The lower quantile of sign * y, by Newton's method inside Cantelli's bounds."""
    cdef double low = sign * mean - sd * sqrt((1.0 - tail) / tail)
    cdef double high = sign * mean + sd * sqrt(tail / (1.0 - tail))
    cdef double point = max(sign * mean - 0.8 * sd * sqrt(-2.0 * log(2.0 * tail)), low)
    cdef double z, below, density
    cdef int k, _step
    for _step in range(200):
        below = density = 0.0
        for k in range(count):
            z = (point - sign * terms[k].mean) / terms[k].sd
            below += 0.5 * terms[k].weight * erfc(-z * M_SQRT1_2)
            density += PEAK * terms[k].weight * exp(-0.5 * z * z) / terms[k].sd
        if below < tail:
            low = point
        else:
            high = point
        point -= log(below / tail) * below / density
        if not low <= point <= high:
            point = 0.5 * (low + high)
        elif fabs(below - tail) < 1e-3 * tail:  # the step just taken squares that error
            break
    return sign * point


def summarise(const double[:, :, ::1] scores, const double[::1] log_weights, double tail):
    """From (y + 1, term, row) log densities to each row's mean, standard deviation and, unless
    the tail probability is 0, the two ends of its interval."""
    if scores.shape[0] != 3 or scores.shape[1] != log_weights.shape[0]:
        raise ValueError("Expected three scores for each term.")
    result = np.zeros((4, scores.shape[2]))
    cdef double[:, ::1] out = result
    cdef Buffer memory = Buffer(3 * scores.shape[1])
    cdef Term *terms = <Term *>memory.data
    cdef double mean, variance
    cdef Py_ssize_t row
    cdef int k, count
    with nogil:
        for row in range(scores.shape[2]):
            count = _read_terms(scores, row, &log_weights[0], terms)
            mean = variance = 0.0
            for k in range(count):
                mean += terms[k].weight * terms[k].mean
            for k in range(count):
                variance += terms[k].weight * (terms[k].sd ** 2 + (terms[k].mean - mean) ** 2)
            out[0, row], out[1, row] = mean, sqrt(variance)
            for k in range(2 if tail > 0 else 0):
                out[2 + k, row] = _end(terms, count, 1 - 2 * k, tail, mean, out[1, row])
    return result
