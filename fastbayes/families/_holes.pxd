from libc.stdint cimport int64_t, uint32_t

from fastbayes.core._matrix cimport Ellipse
from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record, Tile


cdef class Holes:
    cdef int d
    cdef const int64_t[::1] starts
    cdef double[::1] values

    cdef void keep(self, const Tile *tile, int row, const double *filled) noexcept nogil
    cdef void patch(self, Tile *tile, int row) noexcept nogil
    cdef void reopen(self, Tile *tile, int row) noexcept nogil

    cdef inline bint in_row(self, const Tile *tile, int row) noexcept nogil:
        return self.starts[tile.index[row] + 1] > self.starts[tile.index[row]]


cdef int holes_scratch_size(int d) noexcept nogil
cdef uint32_t rows_with_holes(const Tile *tile, int d) noexcept nogil
cdef void score_with_holes(
    Tile *tile, int d, uint32_t mask, Record *ellipses, int count, bint student, double *out
) noexcept nogil
cdef double fill_holes(
    const double *row, int d, const Ellipse *ellipse, bint student, Stream *stream, double *out,
    double *scratch,
) noexcept nogil
cdef double log_filling(
    Tile *tile, int row, int d, Holes holes, const Ellipse *ellipse, double weight
) noexcept nogil
