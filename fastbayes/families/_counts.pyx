"""What the families of counts share: independent groups of parameters, each with a conjugate
prior that has a mean and a strength.

A learned strength has log strength ~ N(its usual value, 1.5^2), within 6 standard deviations.
`shared` holds the logs. They move by Metropolis with the parameters integrated out, all groups at
once, and the parameters are then drawn afresh.
"""

from libc.math cimport INFINITY, exp, fabs
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._random cimport Stream, exponential, normal, uniform
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport padded
from fastbayes.families._learned cimport WEIGHT_LOG_SD, log_prior_weight


cdef extern from *:
    """
    #define FB_KERNELS "count_kernels.h"
    #include "each_target.h"
    #define fb_counts_for(target) FB_PICK(count_kernels, target)
    """
    const CountKernels *fb_counts_for(int target) nogil


cdef const CountKernels *count_kernels() noexcept nogil:
    return fb_counts_for(target())


cdef double _log_prior(double departure) noexcept nogil:
    return log_prior_weight(departure) if fabs(departure) <= 6 * WEIGHT_LOG_SD else -INFINITY


cdef class CountKernel(Kernel):
    def __init__(self, strength, bint learned):
        cdef int j
        self.ops = count_kernels()
        self.collapsible, self.learned, self.n_groups = True, learned, len(strength)
        self._allocate_shared(self.n_groups)
        self.shared[:] = np.log(strength)
        self._usual, self._marginals = Buffer(self.n_groups), Buffer(3 * padded(self.n_groups))
        memcpy(self._usual.data, self._shared, self.n_groups * sizeof(double))
        for j in range(2, N_FACTORIALS):
            self._log_factorials[j] = log_gamma(j + 1.0)

    def log_posteriors(self, const double[:, ::1] stats):
        """Return the log posterior of each group's strength, up to a constant."""
        if stats.shape[1] != self.stats_size:
            raise ValueError(f"Expected records of {self.stats_size} values.")
        cdef Buffer pointers = Buffer(len(stats))
        for k in range(len(stats)):
            pointers.records()[k] = &stats[k, 0]
        result = np.empty(self.n_groups)
        cdef double[::1] groups = result
        self._log_posteriors(pointers.records(), len(stats), &groups[0])
        return result

    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil:
        """Add each group's log marginal, without the base measure."""

    cdef void _log_posteriors(self, Record *stats, int count, double *groups) noexcept nogil:
        cdef int j, k
        for j in range(self.n_groups):
            groups[j] = _log_prior(self._shared[j] - self._usual.data[j])
        for k in range(count):
            self._add_marginals(stats[k], groups)

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double *groups = self._marginals.data
        cdef double total = (<const Tally *>stats).log_base
        cdef int j
        memset(groups, 0, self.n_groups * sizeof(double))
        self._add_marginals(stats, groups)
        for j in range(self.n_groups):
            total += groups[j]
        return total

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        if not self.learned:
            return
        cdef double *current = self._marginals.data
        cdef double *proposed = current + padded(self.n_groups)
        cdef double *before = proposed + padded(self.n_groups)
        cdef int j, k, _round
        self._log_posteriors(stats, count, current)
        for _round in range(2):
            for j in range(self.n_groups):
                before[j] = self._shared[j]
                # The posterior's width depends on the table, so the steps span a range.
                self._shared[j] += exp(1.0 - 4.0 * uniform(stream)) * normal(stream)
            self.refresh()
            self._log_posteriors(stats, count, proposed)
            for j in range(self.n_groups):
                if proposed[j] - current[j] > -exponential(stream):
                    current[j] = proposed[j]
                else:
                    self._shared[j] = before[j]
        self.refresh()
        for k in range(count):
            self.draw(stats[k], <double *>parameters[k], stream)

    cdef double log_prior_shared(self) noexcept nogil:
        cdef double total = 0.0
        cdef int j
        for j in range(self.n_groups if self.learned else 0):
            total += _log_prior(self._shared[j] - self._usual.data[j]) - self._shared[j]
        return total
