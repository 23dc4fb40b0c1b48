"""The block source: every pass over the data loads its tiles from here."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, padded


cnp.import_array()


cdef extern from *:
    """
    #define FB_KERNELS "source_kernels.h"
    #include "each_target.h"
    #define fb_survey_on(target, ...) (*FB_PICK(survey, target))(__VA_ARGS__)
    #define fb_load_adjacent(target, ...) (*FB_PICK(load_adjacent, target))(__VA_ARGS__)
    """
    ctypedef struct Survey "fb_survey":
        double low
        double high
        double n_missing

    void fb_survey_on(int target, const char *values, int length, Survey *survey) nogil
    void fb_load_adjacent(
        int target, const Column *columns, int width, const double *units, Tile *tile
    ) nogil

cdef enum:
    SURVEY_ROWS = 512


cdef void _survey(
    const Column *column, Py_ssize_t first, Py_ssize_t length, Survey *survey
) noexcept nogil:
    cdef const char *cells = column.data + first * column.step
    cdef double values[SURVEY_ROWS]
    cdef float single
    cdef Py_ssize_t r, filled = (length + 2 * PAD - 1) // (2 * PAD) * (2 * PAD)
    if column.is_float32:
        for r in range(length):
            memcpy(&single, cells + r * column.step, sizeof(float))
            values[r] = single
    elif column.step == sizeof(double) and length == filled:
        fb_survey_on(target(), cells, length, survey)
        return
    else:
        for r in range(length):
            memcpy(&values[r], cells + r * column.step, sizeof(double))
    for r in range(length, filled):
        values[r] = NAN
    fb_survey_on(target(), <const char *>values, filled, survey)
    survey.n_missing -= filled - length


cdef cnp.ndarray _per_column(values, int width, dtype):
    result = np.empty(width, dtype)
    result[...] = values
    return result


cdef _sum_over_holes(Rows rows, weights):
    """Return the sum of the weights of each source row's missing cells."""
    cdef const Column *columns = <Column *>rows._columns.data
    cdef const Py_ssize_t[::1] listed = weights.nonzero()[0]
    cdef const double[::1] weight = weights
    result = np.zeros(rows.source_count)
    cdef double[::1] sums = result
    cdef Py_ssize_t first = 0, at, row
    cdef Column column
    cdef double cell, own
    cdef float single
    with nogil:
        while first < rows.source_count:
            for at in range(listed.shape[0]):
                column, own = columns[listed[at]], weight[listed[at]]
                for row in range(first, min(first + SURVEY_ROWS, rows.source_count)):
                    if column.is_float32:
                        memcpy(&single, column.data + row * column.step, sizeof(float))
                        cell = single
                    else:
                        memcpy(&cell, column.data + row * column.step, sizeof(double))
                    sums[row] += own * (isnan(cell) != 0)
            first += SURVEY_ROWS
    return result


cdef class Rows:
    """Float32 or float64 columns of any stride, read in place as (value - centre) / scale.

    NaN is a missing cell, and `gappy` says which columns may have one. `owner` is kept alive, for
    columns that hold addresses.
    """

    def __init__(self, columns, centres=0.0, scales=1.0, owner=None, gappy=True):
        cdef int j, leader = 0, width = len(columns)
        centres, scales = _per_column(centres, width, float), _per_column(scales, width, float)
        self._arguments = (tuple(columns), centres, scales, owner, _per_column(gappy, width, bool))
        self.width = width
        self.count = self.source_count = len(columns[0])
        self._columns = Buffer(width * sizeof(Column) // sizeof(double) + 1)
        cdef Column *described = <Column *>self._columns.data
        cdef const double *centre = <double *>cnp.PyArray_DATA(centres)
        cdef const double *scale = <double *>cnp.PyArray_DATA(scales)
        cdef double[::1] units = np.empty(2 * width)
        cdef cnp.ndarray column
        for j, column in enumerate(columns):
            if (
                column is None or column.ndim != 1 or column.shape[0] != self.count
                or cnp.PyArray_TYPE(column) not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
                or not cnp.PyArray_ISNOTSWAPPED(column)
            ):
                raise TypeError("Rows takes float32 or float64 vectors of one length.")
            described[j].data, described[j].step = cnp.PyArray_BYTES(column), column.strides[0]
            described[j].is_float32 = cnp.PyArray_TYPE(column) == cnp.NPY_FLOAT
            units[j] = described[j].centre = centre[j]
            units[width + j] = described[j].factor = 1.0 / scale[j]
            # The last column always leads, since a row seldom starts where a cache line does.
            if j == width - 1 or not 0 <= described[j].data - described[leader].data < 64:
                leader = j
            described[leader].neighbours += 1
            self._adjacent = j == 0 or (
                self._adjacent and described[j].step == described[0].step
                and described[j].is_float32 == described[0].is_float32
                and described[j].data - described[j - 1].data == cnp.PyArray_ITEMSIZE(column)
            )
        self._units = units

    def take(self, positions):
        """Return these rows, still in place."""
        positions = np.ascontiguousarray(positions, dtype=np.int64)
        if positions.size == 0 or positions.view(np.uint64).max() >= self.count:
            raise IndexError(f"Row numbers must lie between 0 and {self.count - 1}.")
        cdef Rows taken = Rows.__new__(Rows)
        taken._arguments, taken._columns, taken._units = self._arguments, self._columns, self._units
        taken.width, taken.source_count = self.width, self.source_count
        taken._adjacent = self._adjacent
        taken._selection = positions if self._index == NULL else self._selection[positions]
        cdef const int64_t[::1] index = taken._selection
        taken._index, taken.count = &index[0], len(positions)
        return taken

    def survey(self):
        """Return each source column's minimum, maximum, sum, count of NaN, and largest distance
        from a whole number, as stored."""
        found = np.zeros((self.width, sizeof(Survey) // sizeof(double)))
        cdef Survey *surveys = <Survey *>cnp.PyArray_DATA(found)
        cdef Column *columns = <Column *>self._columns.data
        cdef Py_ssize_t first = 0, j, length
        for j in range(self.width):
            surveys[j].low, surveys[j].high = INFINITY, -INFINITY
        while first < self.source_count:
            length = min(<Py_ssize_t>SURVEY_ROWS, self.source_count - first)
            for j in range(self.width):
                _survey(&columns[j], first, length, &surveys[j])
            first += length
            PyErr_CheckSignals()
        return found.T

    def holes_per_row(self):
        """Return the count of missing cells in each row of the source, or None for none at all."""
        gappy = self._arguments[4]
        if not np.count_nonzero(gappy):
            return None
        counts = _sum_over_holes(self, gappy.astype(float))
        return counts.astype(np.int32) if counts.any() else None

    def log_jacobians(self):
        """Return what turns each row's log density into one in the user's units: one number for
        all, unless cells may be missing."""
        logs = np.log(self._arguments[2])
        regained = logs * self._arguments[4]
        if not np.count_nonzero(regained):
            return -logs.sum()
        result = _sum_over_holes(self, regained)
        result -= logs.sum()
        return result if self._index == NULL else result[self._selection]

    def cells(self, int column):
        """Return a copy of one column, as a tile would hold it."""
        cdef Rows alone = self.part(column, column + 1)
        cdef Workspace space = Workspace(1, 0)
        result = np.empty(self.count + TILE)
        cdef double[::1] out = result
        cdef Py_ssize_t first
        for first in range(0, self.count, TILE):
            alone.load(&space.tile, first, self.count)
            memcpy(&out[first], space.tile.columns, TILE * sizeof(double))
        return result[:self.count]

    def part(self, int first, int stop):
        """Return the same rows of some columns."""
        columns, centres, scales, owner, gappy = self._arguments
        at = slice(first, stop)
        cdef Rows part = Rows(columns[at], centres[at], scales[at], owner, gappy[at])
        return part if self._index == NULL else part.take(self._selection)

    @staticmethod
    def side_by_side(parts):
        """Join the columns of whole sources."""
        columns, centres, scales, owners, gappy = zip(*[(<Rows?>part)._arguments for part in parts])
        join = np.concatenate
        return Rows(sum(columns, ()), join(centres), join(scales), owners, join(gappy))

    cdef void _fill(self, Tile *tile) noexcept nogil:
        cdef const Column *columns = <Column *>self._columns.data
        if self._adjacent:
            fb_load_adjacent(target(), columns, self.width, &self._units[0], tile)
        else:
            load_tile(columns, self.width, tile)

    cdef void load(self, Tile *tile, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Load the rows from `first`, as many as a tile holds and no further than `stop`."""
        cdef Column *columns = <Column *>self._columns.data
        cdef Py_ssize_t r
        tile.count = min(<Py_ssize_t>TILE, stop - first)
        for r in range(tile.count):
            tile.index[r] = self.source_row(first + r)
        self._fill(tile)
        if self._index != NULL or self.width > 4:
            for r in range(first + TILE, min(first + 2 * TILE, stop)):
                prefetch_row(columns, self.width, self.source_row(r))

    cdef void gather(self, Tile *tile, const int32_t *positions, Py_ssize_t count) noexcept nogil:
        """Load the first rows of a list, as many as a tile holds."""
        cdef Column *columns = <Column *>self._columns.data
        cdef Py_ssize_t r
        tile.count = min(<Py_ssize_t>TILE, count)
        for r in range(tile.count):
            tile.index[r] = self.source_row(positions[r])
        self._fill(tile)
        for r in range(TILE, min(<Py_ssize_t>(2 * TILE), count)):
            prefetch_row(columns, self.width, self.source_row(positions[r]))


cdef class Workspace:
    """One thread's tile, with the family's scratch and a table of scores."""

    def __init__(self, int width, Py_ssize_t scratch_size):
        cdef Py_ssize_t layout = TILE * padded(width)
        # A kernel for some of the columns may read one vector past the last row.
        self._cells = Buffer(2 * layout + PAD + scratch_size)
        self.scores = Buffer()
        self.tile.stride = padded(width)
        self.tile.columns = self._cells.data
        self.tile.rows = self.tile.columns + layout
        self.tile.scratch = self.tile.rows + layout + PAD
