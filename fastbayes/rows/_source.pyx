"""The block source: every pass over the data loads its tiles from here."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, padded


cdef extern from *:
    """
    #define FB_KERNELS "source_kernels.h"
    #include "each_target.h"
    #define fb_survey_on(target, ...) (*FB_PICK(survey, target))(__VA_ARGS__)
    #define fb_load_adjacent(target, ...) (*FB_PICK(load_adjacent, target))(__VA_ARGS__)
    """
    ctypedef struct Survey "fb_survey":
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


cdef class Rows:
    """Float32 or float64 columns of any stride, read in place as (value - centre) / scale.

    NaN is a missing cell. `owner` is kept alive, for columns that hold addresses.
    """

    def __init__(self, columns, centres=0.0, scales=1.0, owner=None):
        self.width = len(columns)
        centres, scales = np.full(self.width, centres, float), np.full(self.width, scales, float)
        self._arguments = (tuple(columns), centres, scales, owner)
        self.count = self.source_count = len(columns[0])
        self._columns = Buffer(self.width * sizeof(Column) // sizeof(double) + 1)
        cdef Column *described = <Column *>self._columns.data
        cdef const double[::1] centre = centres, scale = scales
        cdef int j, leader = 0
        for j, column in enumerate(columns):
            if column.shape != (self.count,) or column.dtype not in (np.float32, np.float64):
                raise TypeError("Rows takes float32 or float64 vectors of one length.")
            described[j].data = <const char *><size_t>column.__array_interface__["data"][0]
            described[j].step = column.strides[0]
            described[j].is_float32 = column.dtype == np.float32
            described[j].centre, described[j].factor = centre[j], 1.0 / scale[j]
            # The last column always leads, since a row seldom starts where a cache line does.
            if j == self.width - 1 or not 0 <= described[j].data - described[leader].data < 64:
                leader = j
            described[leader].neighbours += 1
            self._adjacent = j == 0 or (
                self._adjacent and described[j].step == described[0].step
                and described[j].is_float32 == described[0].is_float32
                and described[j].data - described[j - 1].data == column.itemsize
            )
        self._units = np.append(centres, 1.0 / scales)

    def take(self, positions):
        """Return these rows, still in place."""
        positions = np.ascontiguousarray(positions, dtype=np.int64)
        if positions.size == 0 or positions.min() < 0 or positions.max() >= self.count:
            raise IndexError(f"Row numbers must lie between 0 and {self.count - 1}.")
        cdef Rows taken = type(self)(*self._arguments)
        taken._selection = positions if self._index == NULL else self._selection[positions]
        cdef const int64_t[::1] index = taken._selection
        taken._index, taken.count = &index[0], len(positions)
        return taken

    def survey(self):
        """Return each source column's minimum, maximum, sum, count of NaN, and largest distance
        from a whole number, as stored."""
        found = np.tile([INFINITY, -INFINITY, 0.0, 0.0, 0.0], (self.width, 1))
        cdef double[:, ::1] surveys = found
        cdef Column *columns = <Column *>self._columns.data
        cdef Py_ssize_t first = 0, j, length
        while first < self.source_count:
            length = min(<Py_ssize_t>SURVEY_ROWS, self.source_count - first)
            for j in range(self.width):
                _survey(&columns[j], first, length, <Survey *>&surveys[j, 0])
            first += length
            PyErr_CheckSignals()
        return found.T

    def holes_per_row(self):
        """Return the count of missing cells in each row of the source, or None for none at all."""
        counts = None
        for j in np.flatnonzero(self.survey()[3]):
            counts = np.zeros(self.source_count, np.int32) if counts is None else counts
            counts += np.isnan(self._arguments[0][j])
        return counts

    def log_jacobians(self):
        """Return what turns each row's log density into one in the user's units: one number for
        all, unless cells are missing."""
        columns, _, scales, _ = self._arguments
        logs = np.log(scales)
        gappy = np.flatnonzero(self.survey()[3] * logs) if logs.any() else ()
        result = np.full(self.source_count, -logs.sum()) if len(gappy) else -logs.sum()
        for j in gappy:
            result[np.isnan(columns[j])] += logs[j]
        return result[self._selection] if len(gappy) and self._index != NULL else result

    def part(self, int first, int stop):
        """Return the same rows of some columns."""
        columns, centres, scales, owner = self._arguments
        cdef Rows part = Rows(columns[first:stop], centres[first:stop], scales[first:stop], owner)
        return part if self._index == NULL else part.take(self._selection)

    @staticmethod
    def side_by_side(parts):
        """Join the columns of whole sources."""
        columns, centres, scales, owners = zip(*[(<Rows?>part)._arguments for part in parts])
        return Rows(sum(columns, ()), np.concatenate(centres), np.concatenate(scales), owners)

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
