from libc.stdint cimport int32_t, int64_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._tile cimport Tile


cdef extern from "load.h" nogil:
    ctypedef struct Column "fb_column":
        const char *data
        Py_ssize_t step
        bint is_float32
        int neighbours
        double centre
        double factor

    void prefetch_row "fb_prefetch_row"(const Column *columns, int width, int64_t index)
    void load_tile "fb_load"(const Column *columns, int width, Tile *tile)


cdef class Rows:
    cdef readonly Py_ssize_t count
    cdef readonly Py_ssize_t source_count
    cdef readonly int width
    cdef tuple _arguments
    cdef Buffer _columns
    cdef bint _adjacent
    cdef const double[::1] _units
    cdef object _selection
    cdef const int64_t *_index

    cdef void _fill(self, Tile *tile) noexcept nogil
    cdef void load(self, Tile *tile, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void gather(self, Tile *tile, const int32_t *positions, Py_ssize_t count) noexcept nogil

    cdef inline int64_t source_row(self, Py_ssize_t position) noexcept nogil:
        return position if self._index == NULL else self._index[position]


cdef class Workspace:
    cdef Tile tile
    cdef Buffer scores
    cdef Buffer _cells
