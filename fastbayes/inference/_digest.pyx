"""The compiled pass behind a data fingerprint."""

from libc.stdint cimport int64_t, uint64_t

from fastbayes.core._target cimport target


cdef extern from * nogil:
    """
    #define FB_KERNELS "fingerprint_kernels.h"
    #include "each_target.h"
    #define add_on(target, ...) FB_PICK(add_scrambled, target)(__VA_ARGS__)
    """
    void add_on(
        int target, const double *rows, int64_t n_rows, int64_t n_columns, uint64_t *totals
    )


def add_scrambled(const double[:, ::1] rows, uint64_t[::1] totals):
    """Add each column's scrambled cells to its total."""
    with nogil:
        add_on(target(), &rows[0, 0], rows.shape[0], rows.shape[1], &totals[0])
