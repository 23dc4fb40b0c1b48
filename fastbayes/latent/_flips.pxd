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


cdef inline bint _is_below(double point, double log_value) noexcept nogil:
    """point < exp(log_value). The start of the series for 1 / exp settles most refusals."""
    if point * (1.0 - log_value * (1.0 - log_value * (0.5 - log_value * (1.0 / 6.0)))) >= 1.0:
        return False
    return point < exp(log_value)


cdef inline bint update_row(RowState *row, Stream *stream) noexcept nogil:
    """Gibbs-sample each feature, then offer to flip pairs, which lets similar features trade
    places in one step. Return whether anything moved.

    Odds below exp(-40) are beyond what a uniform variate resolves, so none is drawn for them.
    """
    cdef bint moved = False
    cdef double gain, point
    cdef int k, partner
    for k in range(1, row.size):
        gain = flip_gain(row, k)
        if gain > -40.0:
            point = uniform(stream)
            if _is_below(point / (1.0 - point), gain):
                flip(row, k)
                moved = True
    if row.size < 3:
        return moved
    partner = 2 + below(stream, row.size - 2)
    for k in range(1, row.size):
        gain = flip_gain(row, k) + flip_gain(row, partner) - (
            (1.0 - 2.0 * row.on[k]) * (1.0 - 2.0 * row.on[partner])
            * row.gram[k * row.pitch + partner]
        )
        if gain > -40.0 and _is_below(uniform(stream), gain):
            flip(row, k)
            flip(row, partner)
            moved = True
        partner = partner + 1 if partner + 1 < row.size else 1
    return moved
