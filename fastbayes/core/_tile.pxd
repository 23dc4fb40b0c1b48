from libc.stdint cimport int64_t


cdef extern from "tile.h" nogil:
    enum:
        TILE "FB_TILE"
        PAD "FB_PAD"

    ctypedef struct Tile "fb_tile":
        int count
        int stride
        double *columns
        double *rows
        double *scratch
        int64_t index[TILE]

    int padded "fb_padded"(int length)

# A block of doubles whose layout only its family knows.
ctypedef const double *Record
