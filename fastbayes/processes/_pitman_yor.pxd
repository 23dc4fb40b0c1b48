# The Pitman-Yor process, for 0 <= discount < 1 and alpha > -discount. With discount 0 it is the
# Dirichlet process. A partition of n items into K tables of sizes n_k has the log probability
#
#     log_openings(K) + sum over k of log_table(n_k) - log_rising(alpha + 1, n - 1).

from libc.math cimport log, log1p

from fastbayes.core._random cimport Stream, log_beta_variate
from fastbayes.core._special cimport log_gamma


cdef inline double log_rising(double x, double count) noexcept nogil:
    """log of x (x + 1) ... (x + count - 1), for x > 0."""
    if x < 1e4:
        return log_gamma(x + count) - log_gamma(x)
    # Two large log-gammas would cancel, so their Stirling series are subtracted term by term.
    return (
        count * (log(x + count) - 1.0) + (x - 0.5) * log1p(count / x)
        - count / (12.0 * x * (x + count))
    )


cdef inline double log_table(double size, double discount) noexcept nogil:
    """log of (1 - discount) (2 - discount) ... (size - 1 - discount)."""
    return log_rising(1.0 - discount, size - 1.0)


cdef inline double log_openings(double n_tables, double alpha, double discount) noexcept nogil:
    """log of (alpha + discount) (alpha + 2 discount) ... (alpha + (n_tables - 1) discount)."""
    if discount * n_tables <= 1e-16 * alpha:
        return (n_tables - 1.0) * log(alpha)
    return (
        (n_tables - 1.0) * log(discount) + log_rising((alpha + discount) / discount, n_tables - 1.0)
    )


cdef inline double log_break(
    Stream *stream, double n_broken, double alpha, double discount, double *log_rest
) noexcept nogil:
    """log v for the share v of the remaining stick that follows n_broken earlier breaks, with
    log(1 - v) in log_rest."""
    return log_beta_variate(stream, 1.0 - discount, alpha + (n_broken + 1.0) * discount, log_rest)
