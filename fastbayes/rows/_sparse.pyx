"""Single passes over the arrays of a CSR matrix, and into them."""

from libc.math cimport fabs, isnan
from libc.stdint cimport int32_t, int64_t

import numpy as np

from fastbayes.core._tile cimport TILE
from fastbayes.rows._source cimport Rows, Workspace

ctypedef fused Index:
    int32_t
    int64_t


def survey(const Index[:] starts, const Index[:] columns, const double[:] values, int64_t width):
    """As Rows.survey, but the last line only marks the columns with fractions. Returns None if a
    cell is stored twice."""
    found = np.zeros((width, 6))  # and then the last row that had the column, from 1
    cdef double[:, ::1] out = found
    cdef Py_ssize_t row, at, stored = min(len(columns), len(values))
    cdef int64_t column
    cdef bint repeats = False
    cdef double value
    for row in range(len(starts) - 1):
        if not 0 <= starts[row] <= starts[row + 1] <= stored:
            raise ValueError(f"X is not a valid sparse matrix: row {row} lies outside its data.")
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            if not 0 <= column < width:
                raise ValueError(f"X is not a valid sparse matrix: it has no column {column}.")
            repeats |= out[column, 5] == row + 1
            out[column, 5] = row + 1
            if not value >= 0:
                if isnan(value):
                    out[column, 3] += 1
                    continue
                out[column, 0] = min(out[column, 0], value)
            out[column, 1] = max(out[column, 1], value)
            out[column, 2] += value
            if fabs(value) < 4e15 and value != <int64_t>value:
                out[column, 4] = 1.0
    return None if repeats else found.T[:5]


def compress(Rows rows):
    """Return the starts, columns and values of the cells that are not zero."""
    cdef Workspace space = Workspace(rows.width, 0)
    cdef Py_ssize_t first = 0, row, at = 0, most = TILE * <Py_ssize_t>rows.width
    starts, columns, values = np.zeros(rows.count + 1, np.int64), np.empty(0, np.int32), np.empty(0)
    cdef int64_t[::1] start = starts
    cdef int32_t *column = NULL
    cdef double *value = NULL
    cdef const double *cells
    cdef int j
    while first < rows.count:
        if at + most > len(values):
            # Room for the share of cells so far, which is seldom short twice.
            size = most + <Py_ssize_t>(1.05 * at * rows.count / max(first, 1))
            columns, values = _moved(columns, at, size), _moved(values, at, size)
            column = <int32_t *><size_t>columns.ctypes.data
            value = <double *><size_t>values.ctypes.data
        rows.load(&space.tile, first, rows.count)
        for row in range(space.tile.count):
            cells = space.tile.rows + row * space.tile.stride
            for j in range(rows.width):
                column[at], value[at] = j, cells[j]
                at += cells[j] != 0
            start[first + row + 1] = at
        first += TILE
    return starts, columns[:at], values[:at]


cdef _moved(array, Py_ssize_t used, Py_ssize_t size):
    larger = np.empty(max(size, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger
