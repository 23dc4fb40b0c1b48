# Variates from a keyed stream. NumPy's C distributions run on our bits.

from libc.math cimport exp, fmax, log, log1p, fabs
from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "random.h" nogil:
    ctypedef struct Stream "fb_stream":
        uint64_t state[4]

    uint64_t subkey "fb_subkey"(uint64_t key, uint64_t index)
    void seed "fb_seed"(Stream *stream, uint64_t key)
    uint64_t bits "fb_bits"(Stream *stream)
    double uniform "fb_uniform"(Stream *stream)
    uint32_t below "fb_below"(Stream *stream, uint32_t bound)


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil
        double (*next_double)(void *state) noexcept nogil

    ctypedef struct binomial_t:
        int has_binomial

    double random_standard_normal(bitgen_t *source)
    double random_standard_exponential(bitgen_t *source)
    double random_standard_gamma(bitgen_t *source, double shape)
    int64_t random_poisson(bitgen_t *source, double rate)
    int64_t random_binomial(bitgen_t *source, double p, int64_t trials, binomial_t *cache)


cdef inline uint64_t _next_bits(void *stream) noexcept nogil:
    return bits(<Stream *>stream)


cdef inline double _next_uniform(void *stream) noexcept nogil:
    return uniform(<Stream *>stream)


cdef inline bitgen_t *_as_bitgen(Stream *stream, bitgen_t *source) noexcept nogil:
    source.state = stream
    source.next_uint64 = _next_bits
    source.next_double = _next_uniform
    return source


cdef inline double normal(Stream *stream) noexcept nogil:
    cdef bitgen_t source
    return random_standard_normal(_as_bitgen(stream, &source))


cdef inline double exponential(Stream *stream) noexcept nogil:
    cdef bitgen_t source
    return random_standard_exponential(_as_bitgen(stream, &source))


cdef inline double gamma(Stream *stream, double shape) noexcept nogil:
    cdef bitgen_t source
    return random_standard_gamma(_as_bitgen(stream, &source), shape)


cdef inline double log_gamma_variate(Stream *stream, double shape) noexcept nogil:
    """The log of a Gamma(shape) variate, finite where the variate itself would underflow."""
    if shape >= 1.0:
        return log(gamma(stream, shape))
    cdef double boosted = log(gamma(stream, shape + 1.0))
    return boosted - exponential(stream) / shape


cdef inline double log_add(double a, double b) noexcept nogil:
    """log(exp(a) + exp(b)); one of the two may be -inf."""
    return fmax(a, b) + log1p(exp(-fabs(a - b)))


cdef inline double log_beta_variate(
    Stream *stream, double a, double b, double *log_rest
) noexcept nogil:
    """log v for v ~ Beta(a, b), with log(1 - v) in log_rest."""
    cdef double log_a = log_gamma_variate(stream, a)
    cdef double log_b = log_gamma_variate(stream, b)
    cdef double log_total = log_add(log_a, log_b)
    log_rest[0] = log_b - log_total
    return log_a - log_total


cdef inline int64_t poisson(Stream *stream, double rate) noexcept nogil:
    cdef bitgen_t source
    return random_poisson(_as_bitgen(stream, &source), rate)


cdef inline int64_t binomial(Stream *stream, int64_t trials, double p) noexcept nogil:
    cdef bitgen_t source
    cdef binomial_t cache
    cache.has_binomial = 0
    return random_binomial(_as_bitgen(stream, &source), p, trials, &cache)
