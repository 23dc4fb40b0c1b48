"""The processes' loops: seating, breaking, serving, and the law of the table count."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, expm1, floor, fmax, fmin, log1p
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fastbayes.core._random cimport (
    Stream,
    below,
    exponential,
    gamma,
    log_beta_variate,
    seed,
    uniform,
)
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport TILE
from fastbayes.processes._pitman_yor cimport log_break, log_openings, log_rising, log_table


cdef extern from *:
    """
    #define FB_KERNELS "stick_kernels.h"
    #include "each_target.h"
    #define fb_powers_on(target, ...) (*FB_PICK(powers, target))(__VA_ARGS__)
    """
    void fb_powers_on(int target, double *values, double exponent, double *lacking) nogil

cdef enum:
    STEPS_BETWEEN_SIGNALS = 1 << 20
    EXACT_TERMS = 100000

cdef double NEGLIGIBLE = 1e-290


def seat(int32_t[:, ::1] labels, double alpha, double discount, uint64_t key):
    """Fill each row with one seating, in constant time per customer.

    A table's weight n_k - discount is 1 for each customer who joined it, and 1 - discount for
    the one who opened it. So a newcomer copies a uniform joiner, or picks a uniform table.
    """
    cdef int32_t[::1] joined = np.empty(labels.shape[1], np.int32)
    cdef Py_ssize_t row, customer, steps = 0
    cdef int32_t n_tables, n_joined, table
    cdef double point
    cdef Stream stream
    seed(&stream, key)
    for row in range(labels.shape[0]):
        n_tables = n_joined = 0
        for customer in range(labels.shape[1]):
            point = uniform(&stream) * (customer + alpha)
            if customer == 0 or point >= customer - discount * n_tables:
                table = n_tables
                n_tables += 1
            else:
                table = joined[<int32_t>point] if point < n_joined else below(&stream, n_tables)
                joined[n_joined] = table
                n_joined += 1
            labels[row, customer] = table
            steps += 1
            if steps % STEPS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()


def log_partition_probability(const int64_t[::1] sizes, double alpha, double discount):
    cdef double total = 0.0, n = 0.0
    cdef Py_ssize_t table
    if sizes.shape[0] == 0:
        return 0.0
    for table in range(sizes.shape[0]):
        total += log_table(sizes[table], discount)
        n += sizes[table]
    return total + log_openings(sizes.shape[0], alpha, discount) - log_rising(alpha + 1.0, n - 1.0)


def expected_tables(double n, double alpha, double discount):
    """Follow E[K_{i+1}] = E[K_i] + (alpha + discount E[K_i]) / (alpha + i).

    The closed form cancels badly for a small discount or a large alpha. Past the exact terms,
    the sum of the log growth factors is its midpoint integral, good to about 1e-11.
    """
    cdef double tables = fmin(n, 1.0), seated = tables, span
    while seated < fmin(n, EXACT_TERMS):
        tables += (alpha + discount * tables) / (alpha + seated)
        seated += 1.0
    if seated == n:
        return tables
    span = log1p((n - seated) / (alpha + seated + (discount - 1.0) / 2.0))
    if discount * span > 1e-16:
        span = expm1(discount * span) / discount
    return tables + (alpha + discount * tables) * span


def tables_distribution(Py_ssize_t n, double alpha, double discount):
    """Push the law of the table count through n customers, over the band where it is not 0."""
    cdef double[:, ::1] laws = np.zeros((2, n + 2))
    cdef double *old = &laws[0, 0]
    cdef double *new = &laws[1, 0]
    cdef Py_ssize_t seated, steps = 0
    cdef int k, low = min(n, 1), high = low
    cdef double share, stay, opening, slope
    old[low] = 1.0
    for seated in range(1, n):
        share = 1.0 / (alpha + seated)
        stay, opening, slope = seated * share, alpha * share, discount * share
        old[low - 1] = old[high + 1] = 0.0
        high += 1
        for k in range(low, high + 1):
            new[k] = old[k] * (stay - slope * k) + old[k - 1] * (opening + slope * (k - 1))
        while new[low] < NEGLIGIBLE:
            low += 1
        while new[high] < NEGLIGIBLE:
            high -= 1
        old, new = new, old
        steps += high - low + 1
        if steps > STEPS_BETWEEN_SIGNALS:
            steps = 0
            PyErr_CheckSignals()
    law = np.zeros(n + 1)
    law[low:high + 1] = <double[:high + 1 - low]>(old + low)
    return law


def break_sticks(
    double[:, ::1] weights, double alpha, double discount, double tolerance, uint64_t key
):
    """Fill each row with weights until it is full or less than the tolerance is left.

    Return the last row's number of weights, and what is left of its stick. Without a discount a
    break keeps U^(1 / alpha). With one, Gamma(1 - discount) is Gamma(2 - discount) times a power
    of a uniform.
    """
    cdef Py_ssize_t row, n_broken = 0, steps = 0
    cdef double rest = 1.0, taken, kept, exponent = 1.0 / (1.0 - discount if discount else alpha)
    cdef double[TILE] powers, lacking
    cdef int at, chosen = target()
    cdef Stream stream
    seed(&stream, key)
    tolerance = fmax(tolerance, NEGLIGIBLE)
    for row in range(weights.shape[0]):
        rest, n_broken = 1.0, 0
        while n_broken < weights.shape[1] and rest >= tolerance:
            if steps % TILE == 0:
                for at in range(TILE):
                    powers[at] = uniform(&stream)
                fb_powers_on(chosen, powers, exponent, lacking)
            taken, kept = lacking[steps % TILE], powers[steps % TILE]
            if discount and alpha + (n_broken + 1.0) * discount < 1.0:
                taken = exp(log_break(&stream, n_broken, alpha, discount, &kept))
                kept = exp(kept)
            elif discount:
                taken = kept * gamma(&stream, 2.0 - discount)
                kept = gamma(&stream, alpha + (n_broken + 1.0) * discount)
                taken, kept = taken / (taken + kept), kept / (taken + kept)
            weights[row, n_broken] = rest * taken
            rest *= kept
            n_broken += 1
            steps += 1
            if steps % STEPS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
    return n_broken, rest


def pick(weights, Py_ssize_t count, uint64_t key):
    """Return independent positions, in constant time each: a table says where to start looking."""
    cdef const double[::1] running = np.cumsum(weights, dtype=float)
    cdef Py_ssize_t at, k = 0, last = running.shape[0] - 1
    cdef Py_ssize_t n_cells = min(8 * (last + 1) + 256, count + 1)
    cdef Py_ssize_t[::1] starts = np.empty(n_cells + 1, np.intp), picks = np.empty(count, np.intp)
    cdef double point, width = running[last] / n_cells
    cdef Stream stream
    seed(&stream, key)
    for at in range(n_cells + 1):
        while k < last and running[k] < at * width:
            k += 1
        starts[at] = k
    with nogil:
        for at in range(count):
            point = uniform(&stream) * n_cells
            k = starts[<Py_ssize_t>point]
            while k < last and running[k] < point * width:
                k += 1
            picks[at] = k
    return np.asarray(picks)


def serve(Py_ssize_t n, double alpha, double concentration, double discount, uint64_t key):
    """Return the buffet's (dish, customer) matrix.

    New dishes arrive as a Poisson process. Each is a Polya urn, so given its limiting share the
    later customers take it independently.
    """
    cdef Py_ssize_t dish, customer
    cdef double rate = alpha, share, log_rest, wait, place, gap
    cdef uint8_t *takers
    cdef Stream stream
    seed(&stream, key)
    firsts, wait = [], exponential(&stream)
    for customer in range(n):
        wait -= rate
        while wait < 0.0:
            firsts.append(customer)
            wait += exponential(&stream)
        rate *= (customer + concentration + discount) / (customer + concentration + 1.0)
        if customer % STEPS_BETWEEN_SIGNALS == 0:
            PyErr_CheckSignals()
    features = np.zeros((len(firsts), n), np.uint8)
    cdef uint8_t[:, ::1] out = features
    for dish in range(out.shape[0]):
        takers, place = &out[dish, 0], firsts[dish]
        share = exp(
            log_beta_variate(&stream, 1.0 - discount, place + concentration + discount, &log_rest)
        )
        takers[<Py_ssize_t>place] = True
        if share > 0.2:
            for customer in range(<Py_ssize_t>place + 1, n):
                takers[customer] = uniform(&stream) < share
        else:
            gap = -1.0 / log1p(-share)
            while True:
                place += 1.0 + floor(exponential(&stream) * gap)
                if not 0 <= place < n:
                    break
                takers[<Py_ssize_t>place] = True
        PyErr_CheckSignals()
    return features.view(bool)


def log_expected_rest(double n_sticks, double alpha, double discount):
    """log of the product over k = 1..n_sticks of (alpha + k d) / (alpha + k d + 1 - d)."""
    if discount * n_sticks <= 1e-16 * alpha:
        return -n_sticks * log1p(1.0 / alpha)
    # The ratio of gamma functions is symmetric in its two offsets; the shorter cancels less.
    cdef double start = (alpha + discount) / discount, gap = (1.0 - discount) / discount
    cdef double shorter = fmin(gap, n_sticks)
    return log_rising(start, shorter) - log_rising(start + fmax(gap, n_sticks), shorter)
