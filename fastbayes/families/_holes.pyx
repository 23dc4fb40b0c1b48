"""Missing cells under elliptical densities.

Scores integrate them out (csrc/hole_kernels.h). Statistics need whole rows, so a chain draws each
missing cell given its row's component and other cells, and keeps it.
"""

from libc.math cimport M_PI, isnan, log, sqrt
from libc.stdint cimport int32_t

import numpy as np

from fastbayes.core._matrix cimport bias_of, matrix_kernels, whitener_of
from fastbayes.core._random cimport gamma, normal
from fastbayes.core._special cimport log_gamma
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, padded


cdef extern from * nogil:
    """
    #define FB_KERNELS "hole_kernels.h"
    #include "each_target.h"
    #define fb_rows_with_holes(target, ...) (*FB_PICK(rows_with_holes, target))(__VA_ARGS__)
    #define fb_score_with_holes(target, ...) (*FB_PICK(score_with_holes, target))(__VA_ARGS__)
    """
    uint32_t fb_rows_with_holes(int target, const double *columns, int d)
    void fb_score_with_holes(
        int target, const Tile *tile, int d, uint32_t mask, Record *ellipses, int count,
        int student, double *out,
    )


cdef class Holes:
    """The present value of each missing cell, row by row. They start at the columns' centres."""

    def __init__(self, int d, holes_per_row):
        self.d = d
        self.starts = np.append(0, np.cumsum(holes_per_row, dtype=np.int64))
        self.values = np.zeros(self.starts[len(holes_per_row)] + 1)

    cdef void keep(self, const Tile *tile, int row, const double *filled) noexcept nogil:
        cdef double *value = &self.values[self.starts[tile.index[row]]]
        cdef int j
        for j in range(self.d):
            if isnan(tile.columns[j * TILE + row]):
                value[0] = filled[j]
                value += 1

    cdef void patch(self, Tile *tile, int row) noexcept nogil:
        """Write the values into the tile's layout by rows, until `reopen`."""
        cdef const double *value = &self.values[self.starts[tile.index[row]]]
        cdef double *cells = tile.rows + row * tile.stride
        cdef bint missing
        cdef int j
        for j in range(self.d):
            missing = isnan(cells[j]) != 0
            cells[j] = (value if missing else cells + j)[0]
            value += missing

    cdef void reopen(self, Tile *tile, int row) noexcept nogil:
        cdef int j
        for j in range(self.d):
            tile.rows[row * tile.stride + j] = tile.columns[j * TILE + row]


cdef int holes_scratch_size(int d) noexcept nogil:
    return PAD * ((d + 2) * (3 * d + 3) // 2) + TILE * (d + 2) // 2


cdef uint32_t rows_with_holes(const Tile *tile, int d) noexcept nogil:
    return fb_rows_with_holes(target(), tile.columns, d)


cdef void score_with_holes(
    Tile *tile, int d, uint32_t mask, Record *ellipses, int count, bint student, double *out
) noexcept nogil:
    fb_score_with_holes(target(), tile, d, mask, ellipses, count, student, out)


cdef inline double _dot(const double *a, const double *b, int first, int stop) noexcept nogil:
    cdef double total = 0.0
    cdef int at
    for at in range(first, stop):
        total += a[at] * b[at]
    return total


cdef double fill_holes(
    const double *row, int d, const Ellipse *ellipse, bint student, Stream *stream, double *out,
    double *scratch,
) noexcept nogil:
    """Copy the row with its holes drawn given the rest, or at their means without a stream.

    A Student is a normal whose precision has a gamma factor. That is drawn too, and returned.

    The means are the least-squares solution of W x = bias. Gram-Schmidt on W's missing columns,
    from the last, gives it with the factor R of their precision R' R.
    """
    cdef int a, b, i, j, m = 0, stride = padded(d)
    cdef const double *whitener = whitener_of(ellipse, d)
    cdef double *residual = scratch
    cdef double *solution = scratch + stride
    cdef int32_t *missing = <int32_t *>(scratch + 2 * stride)
    cdef double *basis = scratch + 3 * stride
    cdef double *root = basis + d * d
    cdef double *column
    cdef double share, length, precision = 1.0, width
    for j in range(d - 1, -1, -1):
        missing[m] = j
        m += isnan(row[j]) != 0
        out[j] = 0.0 if isnan(row[j]) else row[j]
    matrix_kernels().apply(whitener, d, out, residual)
    for j in range(d):
        residual[j] = bias_of(ellipse)[j] - residual[j]
    for a in range(m):
        j, column = missing[a], basis + a * d
        for i in range(j, d):
            column[i] = whitener[i * stride + j]
        for b in range(a):
            share = root[b * m + a] = _dot(basis + b * d, column, missing[b], d)
            for i in range(missing[b], d):
                column[i] -= share * basis[b * d + i]
        length = root[a * m + a] = 1.0 / sqrt(max(_dot(column, column, j, d), 1e-100))
        for i in range(j, d):
            column[i] *= length
        share = solution[a] = _dot(column, residual, j, d)
        for i in range(j, d):
            residual[i] -= share * column[i]
    if stream != NULL:
        if student:
            precision = 2.0 * gamma(stream, -ellipse.slope - 0.5 * m) / (
                1.0 / ellipse.curvature + _dot(residual, residual, 0, d)
            )
            precision = max(precision, 1e-100)
        width = 1.0 / sqrt(precision if student else -2.0 * ellipse.slope) if m else 0.0
        for a in range(m):
            solution[a] += width * normal(stream)
    for a in range(m - 1, -1, -1):
        solution[a] = (solution[a] - _dot(root + a * m, solution, a + 1, m)) * root[a * m + a]
        out[missing[a]] = solution[a]
    return precision


cdef double log_filling(
    Tile *tile, int row, int d, Holes holes, const Ellipse *ellipse, double weight
) noexcept nogil:
    """The log density with which fill_holes draws the row's kept values, and a Student's weight.

    A normal has the weight 0. The residual and the factor are read from fill_holes' scratch.
    """
    cdef int j, m = 0, stride = padded(d)
    cdef double *cells = tile.rows + row * tile.stride
    cdef double *white = tile.scratch
    cdef double *residual = white + stride
    cdef const double *root = residual + 3 * stride + d * d
    cdef double shape, rate, total = 0.0, precision = weight if weight else -2.0 * ellipse.slope
    fill_holes(cells, d, ellipse, False, NULL, white, residual)
    cdef double least = _dot(residual, residual, 0, d)
    for j in range(d):
        m += isnan(cells[j]) != 0
    if m:
        holes.patch(tile, row)
        matrix_kernels().apply(whitener_of(ellipse, d), d, cells, white)
        holes.reopen(tile, row)
        for j in range(d):
            white[j] -= bias_of(ellipse)[j]
        total = 0.5 * m * log(0.5 * precision / M_PI)
        total -= 0.5 * precision * (_dot(white, white, 0, d) - least)
        for j in range(m):
            total -= log(root[j * m + j])
    if weight:
        shape, rate = -ellipse.slope - 0.5 * m, 0.5 * (1.0 / ellipse.curvature + least)
        total += shape * log(rate * weight) - log(weight) - rate * weight - log_gamma(shape)
    return total
