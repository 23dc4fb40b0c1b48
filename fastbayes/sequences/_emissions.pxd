from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record
from fastbayes.families._kernel cimport Kernel


cdef inline double log_evidence(
    Kernel kernel, Record stats, double *parameters, Stream *stream
) noexcept nogil:
    """The log marginal likelihood, or a one-draw estimate that overwrites the parameters."""
    if not kernel.collapsible:
        kernel.propose(stats, parameters, stream)
    return kernel.log_marginal(stats, parameters)
