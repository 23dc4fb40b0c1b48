"""Single passes over long columns, at the speed of memory."""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastbayes.core._target cimport target

import numpy as np


cdef extern from * nogil:
    """
    #define FB_KERNELS "digest_kernels.h"
    #include "each_target.h"
    #define add_scrambled_on(target, ...) FB_PICK(add_scrambled, target)(__VA_ARGS__)
    #define add_sums_on(target, ...) FB_PICK(add_sums, target)(__VA_ARGS__)
    """
    ctypedef struct ColumnSums "fb_column_sums":
        double weight, sum, squares, log_sd, variance, least
        uint64_t digest

    void add_scrambled_on(
        int target, const double *rows, int64_t n_rows, int64_t n_columns, uint64_t *totals
    )
    void add_sums_on(
        int target, const double *x, const double *sd, int64_t count, double shift, ColumnSums *sums
    )

ctypedef fused Cell:
    double
    float
    int64_t
    int32_t
    int16_t
    int8_t
    uint8_t

cdef enum:
    SPAN = 2048
    COPIES = 8

cdef union Number:
    double value
    uint64_t bits

cdef double ROUNDER = 1.5 * 2.0**52
cdef uint64_t ROUNDER_BITS = 0x4338000000000000


def add_scrambled(const double[:, ::1] rows, uint64_t[::1] totals):
    """Add each column's scrambled cells to its total."""
    with nogil:
        add_scrambled_on(target(), &rows[0, 0], rows.shape[0], rows.shape[1], &totals[0])


def column_sums(const double[::1] x, const double[::1] sd, double shift):
    """Return the fields of fb_column_sums by name. ``sd`` may be None."""
    cdef ColumnSums sums = ColumnSums(0, 0, 0, 0, 0, INFINITY, 0)
    cdef Py_ssize_t whole = x.shape[0] // 8 * 8, at
    cdef double *bars = NULL if sd is None else <double *>&sd[0]
    with nogil:
        add_sums_on(target(), &x[0], bars, whole, shift, &sums)
        for at in range(whole, x.shape[0]):
            add_sums_on(0, &x[at], NULL if bars == NULL else bars + at, 1, shift, &sums)
    return sums


def histogram(const Cell[::1] x, int64_t first):
    """Count the values first, first + 1, ..., first + 2047. Return None if x holds any other."""
    # Runs of one value would wait on one counter, so neighbours count in different copies.
    table = np.zeros((SPAN, COPIES), np.uint32)
    cdef uint32_t[:, ::1] view = table
    cdef uint32_t *counts = &view[0, 0]
    cdef uint16_t slots[256]
    cdef const Cell *cells
    cdef Py_ssize_t start = 0, at, length, copy
    cdef uint64_t strays = 0, slot
    cdef Number shifted
    with nogil:
        while start < x.shape[0] and not strays:
            cells, length = &x[start], min(256, x.shape[0] - start)
            for at in range(length):
                if Cell is double or Cell is float:
                    # Adding 1.5 * 2^52 leaves a whole number in the low bits, and rounds any other.
                    shifted.value = cells[at] + ROUNDER
                    slot = shifted.bits - ROUNDER_BITS - first
                    shifted.value = (shifted.value - ROUNDER) - cells[at]
                    strays |= shifted.bits << 1
                else:
                    slot = <uint64_t>cells[at] - first
                strays |= slot // SPAN
                slots[at] = slot % SPAN * COPIES
            for at in range(length // COPIES):
                for copy in range(COPIES):
                    counts[slots[at * COPIES + copy] + copy] += 1
            for at in range(length // COPIES * COPIES, length):
                counts[slots[at]] += 1
            start += length
    return None if strays else table.sum(axis=1, dtype=np.uint64)
