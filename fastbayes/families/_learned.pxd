# The learned part of the default priors, and its moves.
#
# A prior's weight (a Gaussian's excess degrees of freedom, or a count's strength) is log-normal
# about a usual value. Gaussian columns are standardised, and come in blocks of b with
#
#     covariance ~ InvWishart(excess + b - 1, diag(scale))     mean ~ N(0, covariance / kappa)
#     scale_j ~ Exponential(mean 0.3 excess)                   kappa ~ Gamma(1/2, rate 1/2)
#
# A full covariance is one block, and a diagonal one has blocks of 1.

from libc.math cimport M_LN2, exp, log

from fastbayes.core._random cimport Stream, gamma
from fastbayes.core._slice cimport slice_step
from fastbayes.core._special cimport log_gamma
from fastbayes.families._logs cimport LOG_2PI, Product, log_multigamma, log_of, multiply


cdef extern from *:
    """
    #define FB_SCALE_PER_EXCESS 0.3
    #define FB_WEIGHT_LOG_SD 1.5
    """
    const double SCALE_PER_EXCESS "FB_SCALE_PER_EXCESS"
    const double WEIGHT_LOG_SD "FB_WEIGHT_LOG_SD"

# The scales lie `step` apart in the kernel's shared parameters.
ctypedef struct Scales:
    double *values
    int step
    int length
    int block
    double usual_excess

# What the occupied components say of the scales: the sums of their precisions' log determinants,
# and of their diagonals.
ctypedef struct Precisions:
    Scales scales
    int count
    double log_det
    double *diagonal


cdef inline double log_prior_weight(double log_ratio) noexcept nogil:
    """The density of log(weight / its usual value)."""
    cdef double z = log_ratio / WEIGHT_LOG_SD
    return -0.5 * (z * z + LOG_2PI) - log(WEIGHT_LOG_SD)


cdef inline double _log_posterior_excess(double log_excess, void *context) noexcept nogil:
    cdef Precisions *seen = <Precisions *>context
    cdef int j, length = seen.scales.length, block = seen.scales.block
    cdef double excess = exp(log_excess), dof = excess + (block - 1)
    cdef double rate = 1.0 / (SCALE_PER_EXCESS * excess), shape = 0.5 * seen.count * dof + 1.0
    cdef Product rates = Product(1.0, 0.0)
    for j in range(length):
        multiply(&rates, rate + 0.5 * seen.diagonal[j])
    return (
        log_prior_weight(log_excess - log(seen.scales.usual_excess))
        + 0.5 * dof * (seen.log_det - M_LN2 * seen.count * length)
        + length * (log(rate) + log_gamma(shape)) - shape * log_of(&rates)
        - log_multigamma(dof, block) * seen.count * (length // block)
    )


cdef inline double draw_scales(Precisions *seen, double excess, Stream *stream) noexcept nogil:
    """Return a new excess, drawn with the scales integrated out so that they move with it."""
    cdef int j
    excess = exp(slice_step(_log_posterior_excess, seen, log(excess), 1.0, stream))
    cdef double shape = 0.5 * seen.count * (excess + (seen.scales.block - 1)) + 1.0
    for j in range(seen.scales.length):
        seen.scales.values[j * seen.scales.step] = gamma(stream, shape) / (
            1.0 / (SCALE_PER_EXCESS * excess) + 0.5 * seen.diagonal[j]
        )
    return excess


cdef inline double draw_kappa(double n_means, double squares, Stream *stream) noexcept nogil:
    """`squares` sums the squares of the whitened means."""
    return gamma(stream, 0.5 * (1.0 + n_means)) / (0.5 * (1.0 + squares))


cdef inline double log_hyperprior(Scales scales, double excess, double kappa) noexcept nogil:
    cdef double mean_scale = SCALE_PER_EXCESS * excess
    cdef double total = log_prior_weight(log(excess / scales.usual_excess)) - log(excess)
    cdef int j
    for j in range(scales.length):
        total -= scales.values[j * scales.step] / mean_scale
    return total - scales.length * log(mean_scale) - 0.5 * (kappa + log(kappa) + LOG_2PI)
