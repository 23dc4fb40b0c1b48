# The logarithms that marginal likelihoods are made of.

from libc.math cimport M_LN2, log

from fastbayes.core._special cimport log_gamma


cdef extern from *:
    """
    #define FB_LOG_PI 1.14472988584940017414
    #define FB_LOG_2PI 1.83787706640934548356
    #define FB_LEAST_LOG_PRECISION (-200.0)
    """
    # A vague prior draws precisions that underflow. From here down, no row would join anyway.
    const double LEAST_LOG_PRECISION "FB_LEAST_LOG_PRECISION"
    const double LOG_PI "FB_LOG_PI"
    const double LOG_2PI "FB_LOG_2PI"

# A product of many factors, kept clear of overflow with few logarithms.
ctypedef struct Product:
    double value
    double log


cdef inline void multiply(Product *product, double factor) noexcept nogil:
    product.value *= factor
    if not 1e-150 < product.value < 1e150:
        product.log += log(product.value)
        product.value = 1.0


cdef inline void multiply_rising(Product *product, double a, double x) noexcept nogil:
    """Multiply by Gamma(a + x) / Gamma(a)."""
    cdef int step
    if x <= 8 and x == <int>x:
        for step in range(<int>x):
            multiply(product, a + step)
    else:
        product.log += log_gamma(a + x) - log_gamma(a)


cdef inline double log_of(const Product *product) noexcept nogil:
    return product.log + log(product.value)


cdef inline double log_multigamma(double dof, int d) noexcept nogil:
    """log Gamma_d(dof / 2) without its constant, two factors at a time by Legendre's formula.
    Each of those is the one below it times two numbers."""
    cdef int pair, n_pairs = d // 2
    cdef double total = log_gamma(0.5 * (dof - d + 1)) if d % 2 else 0.0
    if n_pairs == 0:
        return total
    cdef double lowest = dof - 2 * n_pairs + 1, log_factor = log_gamma(lowest)
    cdef Product factor = Product(1.0, log_factor), product = Product(1.0, log_factor)
    for pair in range(n_pairs - 1):
        multiply(&factor, (lowest + 2 * pair) * (lowest + 2 * pair + 1))
        multiply(&product, factor.value)
        product.log += factor.log
    return total + log_of(&product) - n_pairs * (dof - n_pairs) * M_LN2
