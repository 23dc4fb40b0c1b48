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
    int shift
    double *gram
    double *on
    double *fields
    double *log_odds
    double square  # |r|^2


cdef inline double flip_gain(const RowState *row, int k) noexcept nogil:
    return (
        (1.0 - 2.0 * row.on[k]) * (row.fields[k] + row.log_odds[k])
        - 0.5 * row.gram[k * row.pitch + k]
    )


cdef inline void flip(RowState *row, int k) noexcept nogil:
    row.square += row.gram[k * row.pitch + k] + (4.0 * row.on[k] - 2.0) * row.fields[k]
    row.kernels.add(row.gram + k * row.pitch, row.size, 2.0 * row.on[k] - 1.0, row.fields)
    row.on[k] = 1.0 - row.on[k]


cdef inline bint _may_be_below(double point, double gain) noexcept nogil:
    """False if point >= exp(gain) by the start of the series for 1 / exp, as it mostly is."""
    return point * (1.0 - gain * (1.0 - gain * (0.5 - gain * (1.0 / 6.0)))) < 1.0


cdef inline double _pair_gain(const RowState *row, int k, int partner) noexcept nogil:
    return flip_gain(row, k) + flip_gain(row, partner) - (
        (1.0 - 2.0 * row.on[k]) * (1.0 - 2.0 * row.on[partner]) * row.gram[k * row.pitch + partner]
    )


cdef inline int _partner(const RowState *row, int k) noexcept nogil:
    return k + row.shift - (row.size - 1 if k + row.shift >= row.size else 0)


cdef inline int n_offers(const RowState *row) noexcept nogil:
    """Each feature is offered a flip, and then a flip together with the one `shift` places on.
    That lets similar features trade places in one step."""
    return 2 * (row.size - 1) if row.size > 2 else row.size - 1


cdef inline void draw_shift(RowState *row, Stream *stream) noexcept nogil:
    row.shift = 1 + below(stream, max(row.size - 2, 1))


cdef inline bint is_settled(const RowState *row, double most) noexcept nogil:
    """Whether no offer gains more than this."""
    cdef int k
    for k in range(1, row.size):
        if flip_gain(row, k) > most:
            return False
    for k in range(1, row.size if row.size > 2 else 1):
        if _pair_gain(row, k, _partner(row, k)) > most:
            return False
    return True


cdef inline bint update_row(
    RowState *row, Stream *shared_stream, int n_skipped, double first_scale
) noexcept nogil:
    """Answer the offers after those skipped: single flips by Gibbs, and pairs by Metropolis.
    The first one's uniform lies below `first_scale`. Return whether anything moved."""
    cdef Stream own = shared_stream[0]
    cdef Stream *stream = &own
    cdef bint moved = False
    cdef double gain, point, scale = first_scale
    cdef int k, partner
    for k in range(1 + n_skipped, row.size):
        gain, point, scale = flip_gain(row, k), scale * uniform(stream), 1.0
        if _may_be_below(point, gain) and point * (1.0 + exp(-gain)) < 1.0:
            flip(row, k)
            moved = True
    for k in range(max(1, n_skipped + 2 - row.size), row.size if row.size > 2 else 1):
        partner = _partner(row, k)
        gain, point, scale = _pair_gain(row, k, partner), scale * uniform(stream), 1.0
        if _may_be_below(point, gain) and point < exp(gain):
            flip(row, k)
            flip(row, partner)
            moved = True
    shared_stream[0] = own
    return moved
