"""Quantiles of a mass that lies on many segments, with a polynomial cumulative mass on each."""

from libc.math cimport fabs

import numpy as np


cdef double below(
    const double[::1] middles,
    const double[::1] halves,
    const double[:, ::1] powers,
    const double[::1] masses,
    double point,
    double *density,
) noexcept nogil:
    """The mass below a point, and the density there."""
    cdef double total = 0.0, t, value, slope
    cdef Py_ssize_t line, term
    density[0] = 0.0
    for line in range(masses.shape[0]):
        t = point - middles[line]
        if t >= halves[line]:
            total += masses[line]
        elif t >= -halves[line]:
            t, value, slope = t / halves[line], 0.0, 0.0
            for term in range(powers.shape[1] - 1, -1, -1):
                slope, value = slope * t + value, value * t + powers[line, term]
            total += value
            density[0] += slope / halves[line]
    return total


def line_densities(middles, halves, powers, points):
    cdef const double[::1] masses = np.sum(powers, axis=1)
    cdef double density
    result = np.empty(len(points))
    for which, point in enumerate(points):
        below(middles, halves, powers, masses, point, &density)
        result[which] = density
    return result


def line_quantiles(
    const double[::1] middles,
    const double[::1] halves,
    const double[:, ::1] powers,
    const double[::1] shares,
):
    """Newton's method inside a bracket, which starts from the segments' ends."""
    masses = np.sum(powers, axis=1)
    starts, ends = np.subtract(middles, halves), np.add(middles, halves)
    goals = np.multiply(shares, masses.sum())
    cdef const double[::1] mass = masses, goal = goals
    cdef double[::1] lows = _passing(starts, masses, goals), highs = _passing(ends, masses, goals)
    result = np.empty(len(goals))
    cdef double[::1] quantiles = result
    cdef double point, excess, density, before
    cdef Py_ssize_t which, _
    with nogil:
        for which in range(goal.shape[0]):
            point, before = (lows[which] + highs[which]) / 2, 2.0
            for _ in range(200):
                excess = below(middles, halves, powers, mass, point, &density) - goal[which]
                if fabs(excess) < 1e-12:
                    break
                if excess > 0:
                    highs[which] = point
                else:
                    lows[which] = point
                point -= excess / density
                if not (lows[which] < point < highs[which] and fabs(excess) < before / 2):
                    point = (lows[which] + highs[which]) / 2
                    if not lows[which] < point < highs[which]:
                        break
                before = fabs(excess)
            quantiles[which] = point
    return result


def _passing(places, masses, goals):
    """Where the cumulative mass would pass each goal, if each mass lay at its place."""
    order = np.argsort(places)
    return places[order][np.searchsorted(np.cumsum(masses[order])[:len(order) - 1], goals)]
