# One row's features given the whitened loadings a_k, with Gram matrix G and residual r.
#
# Flipping feature k, with s = +1 for on and -1 for off, changes the log probability by
# s (a_k . r + log_odds_k) - G_kk / 2. The fields a_k . r are kept up to date, so a refused flip
# costs a few operations and an accepted one a line of G.

from libc.math cimport exp

from fastbayes.core._random cimport Stream, below, uniform
from fastbayes.latent._kernels cimport FeatureKernels

ctypedef struct RowState:
    const FeatureKernels *kernels
    int size  # with the offset, which is feature 0 and always on
    int pitch
    double *gram
    double *on
    double *fields
    double *log_odds


cdef inline double flip_gain(const RowState *row, int k) noexcept nogil:
    return (
        (1.0 - 2.0 * row.on[k]) * (row.fields[k] + row.log_odds[k])
        - 0.5 * row.gram[k * row.pitch + k]
    )


cdef inline void flip(RowState *row, int k) noexcept nogil:
    row.kernels.add(row.gram + k * row.pitch, row.size, 2.0 * row.on[k] - 1.0, row.fields)
    row.on[k] = 1.0 - row.on[k]


cdef inline bint _may_be_below(double point, double gain) noexcept nogil:
    """False if point >= exp(gain) by the start of the series for 1 / exp, as it mostly is."""
    return point * (1.0 - gain * (1.0 - gain * (0.5 - gain * (1.0 / 6.0)))) < 1.0


cdef inline bint update_row(RowState *row, Stream *shared_stream) noexcept nogil:
    """Gibbs-sample each feature, then offer to flip pairs, which lets similar features trade
    places in one step. Return whether anything moved."""
    cdef Stream own = shared_stream[0]
    cdef Stream *stream = &own
    cdef bint moved = False
    cdef double gain, point
    cdef int k, partner
    for k in range(1, row.size):
        gain, point = flip_gain(row, k), uniform(stream)
        if _may_be_below(point, gain) and point * (1.0 + exp(-gain)) < 1.0:
            flip(row, k)
            moved = True
    partner = 2 + below(stream, max(row.size - 2, 1))
    for k in range(1, row.size if row.size > 2 else 1):
        gain = flip_gain(row, k) + flip_gain(row, partner) - (
            (1.0 - 2.0 * row.on[k]) * (1.0 - 2.0 * row.on[partner])
            * row.gram[k * row.pitch + partner]
        )
        point = uniform(stream)
        if _may_be_below(point, gain) and point < exp(gain):
            flip(row, k)
            flip(row, partner)
            moved = True
        partner = partner + 1 if partner + 1 < row.size else 1
    shared_stream[0] = own
    return moved
