"""The distribution of y given x under a mixture of joint densities that are normal in y.

A term's log density is a parabola in y, so its values at y = -1, 0 and 1 give the term's weight,
mean and variance, whatever the other columns are and whichever of them are missing.

Each posterior draw is conditioned on its own, and the draws then count equally. Weighing them by
their density at x would leave very few that count, in more than a few columns.
"""

from libc.math cimport fabs, log, sqrt

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale, choice_kernels
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport TILE, padded
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace


cdef extern from * nogil:
    """
    #define FB_KERNELS "conditional_kernels.h"
    #include "each_target.h"
    #define fb_read_parabolas(target, ...) (*FB_PICK(read_parabolas, target))(__VA_ARGS__)
    #define fb_mix_moments(target, ...) (*FB_PICK(mix_moments, target))(__VA_ARGS__)
    #define fb_mass_below(target, ...) (*FB_PICK(mass_below, target))(__VA_ARGS__)
    """
    void fb_read_parabolas(int target, double *below, double *middle, double *above, int count)
    void fb_mix_moments(
        int target, const double *odds, const double *means, const double *variances, int count,
        double *mean, double *variance,
    )
    double fb_mass_below(
        int target, const double *weights, const double *means, const double *roots, int length,
        double sign, double point, double *density,
    )

cdef double NEGLIGIBLE = 1e-4  # of the tail probability, for all the terms left out together

# Normals, with the roots of their precisions.
ctypedef struct Terms:
    double *weights
    double *means
    double *roots
    int length


cdef void _weigh(
    double *lines, const double *log_weights, const Py_ssize_t *sizes, int n_draws
) noexcept nogil:
    """From lines of log densities to weights that sum to 1 / n_draws in each draw."""
    cdef Py_ssize_t size, row
    cdef Scale scale
    for size in sizes[:n_draws]:
        choice_kernels().exponentiate(lines, log_weights, size, lines, &scale)
        for row in range(TILE):
            scale.total[row] = 1.0 / (n_draws * scale.total[row])
        for _ in range(size):
            for row in range(TILE):
                lines[row] *= scale.total[row]
            lines, log_weights = lines + TILE, log_weights + 1


cdef void _gather(const double *lines, int count, double tail, Terms *terms) noexcept nogil:
    """List the terms that matter to one row. Its weights, means and variances are TILE apart."""
    cdef Py_ssize_t k, n = 0, step = <Py_ssize_t>count * TILE
    cdef double least = NEGLIGIBLE * tail / count
    for k in range(count):
        terms.weights[n], terms.means[n] = lines[k * TILE], lines[step + k * TILE]
        terms.roots[n] = lines[2 * step + k * TILE]
        n += lines[k * TILE] > least
    terms.length = padded(n)
    for k in range(n, terms.length):
        terms.weights[k], terms.means[k], terms.roots[k] = 0.0, 0.0, 1.0
    for k in range(terms.length):
        terms.roots[k] = 1.0 / sqrt(terms.roots[k])


cdef double _end(
    const Terms *terms, double sign, double tail, double mean, double sd
) noexcept nogil:
    """The lower quantile of sign * y, by Newton's method inside Cantelli's bounds."""
    cdef double low = sign * mean - sd * sqrt((1.0 - tail) / tail)
    cdef double high = sign * mean + sd * sqrt(tail / (1.0 - tail))
    cdef double point = max(sign * mean - 0.8 * sd * sqrt(-2.0 * log(2.0 * tail)), low)
    cdef double below, density
    cdef int _step
    for _step in range(200):
        below = fb_mass_below(
            target(), terms.weights, terms.means, terms.roots, terms.length, sign, point, &density
        )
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


def summarise(
    Kernel kernel, probes, const double[:, ::1] parameters, const double[::1] log_weights,
    const Py_ssize_t[::1] sizes, double tail, Py_ssize_t first, double[:, :] out,
):
    """Write, for the rows from `first`, lines of their means and standard deviations and, unless
    the tail probability is 0, of their intervals' ends. `probes` has the rows at each y, and
    `sizes` the number of terms in each draw."""
    cdef Rows below = probes[0], middle = probes[1], above = probes[2]
    cdef int count = log_weights.shape[0], side
    cdef Py_ssize_t row, at = 0, stop = first + out.shape[1], step = <Py_ssize_t>count * TILE
    if count == 0 or (parameters.shape[0], parameters.shape[1]) != (count, kernel.parameters_size):
        raise ValueError(f"Expected {count} records of {kernel.parameters_size} values.")
    if np.min(sizes) < 1 or np.max(sizes) > count or np.sum(sizes) != count:
        raise ValueError("The draws do not match the terms.")
    if out.shape[0] != 4 or not 0 <= first <= stop <= min([rows.count for rows in probes]):
        raise ValueError("The output does not match the rows.")
    cdef Workspace space = Workspace(max([rows.width for rows in probes]), kernel.scratch_size)
    cdef Buffer listed = Buffer(count), kept = Buffer(3 * padded(count))
    cdef Terms terms = Terms(kept.data, kept.data + padded(count), kept.data + 2 * padded(count), 0)
    space.scores.reserve(3 * step)
    cdef double *lines = space.scores.data
    cdef double means[TILE]
    cdef double variances[TILE]
    with nogil:
        for row in range(count):
            listed.records()[row] = &parameters[row, 0]
        while first + at < stop:
            below.load(&space.tile, first + at, stop)
            kernel.score(&space.tile, listed.records(), count, lines)
            middle.load(&space.tile, first + at, stop)
            kernel.score(&space.tile, listed.records(), count, lines + step)
            above.load(&space.tile, first + at, stop)
            kernel.score(&space.tile, listed.records(), count, lines + 2 * step)
            fb_read_parabolas(target(), lines, lines + step, lines + 2 * step, count)
            _weigh(lines, &log_weights[0], &sizes[0], sizes.shape[0])
            fb_mix_moments(target(), lines, lines + step, lines + 2 * step, count, means, variances)
            for row in range(space.tile.count):
                out[0, at + row], out[1, at + row] = means[row], sqrt(variances[row])
                if tail > 0:
                    _gather(lines + row, count, tail, &terms)
                    for side in range(2):
                        out[2 + side, at + row] = _end(
                            &terms, 1 - 2 * side, tail, means[row], out[1, at + row]
                        )
            at += TILE
