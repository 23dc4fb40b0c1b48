# One slice-sampling update of a scalar, by stepping out and shrinking (Neal 2003).

from fastbayes.core._random cimport Stream, exponential, uniform

ctypedef double (*LogDensity)(double point, void *context) noexcept nogil


cdef inline double slice_step(
    LogDensity log_density, void *context, double point, double width, Stream *stream
) noexcept nogil:
    cdef double level = log_density(point, context) - exponential(stream)
    cdef double low = point - width * uniform(stream)
    cdef double high = low + width
    cdef int steps_down = <int>(16 * uniform(stream))
    cdef int steps_up = 15 - steps_down
    cdef double proposal
    while steps_down > 0 and log_density(low, context) > level:
        low -= width
        steps_down -= 1
    while steps_up > 0 and log_density(high, context) > level:
        high += width
        steps_up -= 1
    # Bounded, so that a density that is NaN everywhere cannot hang the thread.
    for _ in range(200):
        proposal = low + (high - low) * uniform(stream)
        if log_density(proposal, context) >= level:
            return proposal
        if proposal < point:
            low = proposal
        else:
            high = proposal
    return point
