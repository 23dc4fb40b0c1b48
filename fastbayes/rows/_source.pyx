"""The block source: every pass over the data loads its tiles from here."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

import numpy as np

from fastbayes.core._tile cimport PAD, TILE, padded

cdef enum:
    ROWS_BETWEEN_SIGNALS = 1 << 16


cdef class Rows:
    """Float32 or float64 columns of any stride, read in place as (value - centre) / scale."""

    def __init__(self, columns, centres=0.0, scales=1.0):
        self._arguments = (tuple(columns), centres, scales)
        self.width = len(columns)
        self.count = self.source_count = len(columns[0])
        self._columns = Buffer(self.width * sizeof(Column) // sizeof(double) + 1)
        cdef Column *described = <Column *>self._columns.data
        cdef const double[::1] centre = np.full(self.width, centres, dtype=float)
        cdef const double[::1] scale = np.full(self.width, scales, dtype=float)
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

    def ranges(self):
        """Return each column's minimum, maximum and count of NaN."""
        low, high = np.full((self.width, TILE), INFINITY), np.full((self.width, TILE), -INFINITY)
        holes = np.zeros((self.width, TILE))
        cdef double[:, ::1] lows = low, highs = high, missing = holes
        cdef Workspace space = Workspace(self.width, 0)
        cdef Py_ssize_t first = 0, j, r
        cdef double cell
        while first < self.count:
            self.load(&space.tile, first, self.count)
            for j in range(self.width):
                for r in range(space.tile.count):
                    cell = space.tile.columns[j * TILE + r]
                    lows[j, r] = cell if cell < lows[j, r] else lows[j, r]
                    highs[j, r] = cell if cell > highs[j, r] else highs[j, r]
                    missing[j, r] += 0.0 if cell == cell else 1.0
            first += TILE
            if first % ROWS_BETWEEN_SIGNALS == 0:
                PyErr_CheckSignals()
        return low.min(axis=1), high.max(axis=1), holes.sum(axis=1).astype(np.int64)

    cdef void load(self, Tile *tile, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Load the rows from `first`, as many as a tile holds and no further than `stop`."""
        cdef Column *columns = <Column *>self._columns.data
        cdef Py_ssize_t r
        tile.count = min(<Py_ssize_t>TILE, stop - first)
        for r in range(tile.count):
            tile.index[r] = self.source_row(first + r)
        load_tile(columns, self.width, tile)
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
        load_tile(columns, self.width, tile)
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
