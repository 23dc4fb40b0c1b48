"""Counts of outcomes under Dirichlet priors: what the categorical, beta and multinomial share.

    p_j ~ Dirichlet(strength_j shares_j)        the counts of group j ~ Multinomial(p_j)

A group is a column, or the whole row for the multinomial. The groups' outcomes lie end to end.

stats       a tally, then the count of each outcome.
parameters  a header of zeros, log p of each outcome, then each group's score for an unseen one.
predictive  the same for the posterior mean, then the posterior's weights and each group's total.
"""

from libc.math cimport M_E, exp, log
from libc.string cimport memcpy

import numpy as np

from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._random cimport Stream, exponential, log_gamma_variate, uniform
from fastbayes.core._tile cimport PAD, padded


cdef inline double _sum(const double *values, int length) noexcept nogil:
    cdef double lanes[PAD]
    cdef double total = 0.0
    cdef int at, lane, n_blocks = length // PAD
    if n_blocks:
        memcpy(lanes, values, sizeof(lanes))
        for at in range(1, n_blocks):
            for lane in range(PAD):
                lanes[lane] += values[at * PAD + lane]
        for lane in range(PAD):
            total += lanes[lane]
    for at in range(n_blocks * PAD, length):
        total += values[at]
    return total


cdef void _log_gamma_variates(
    const double *shapes, int length, Stream *stream, double *logs, double *scratch
) noexcept nogil:
    """Outcomes without counts have tiny shapes a. For those, one round of Ahrens and Dieter's
    rejection runs in vectors: with p ~ U(0, 1 + a / e), it proposes x = p^(1 / a) if p < 1, and
    accepts with probability exp(-x). Whatever it leaves is drawn on its own."""
    cdef double x
    cdef int at
    for at in range(length):
        logs[at] = uniform(stream) * (1.0 + shapes[at] * (1.0 / M_E))
    choice_kernels().log(logs, padded(length))
    for at in range(length):
        logs[at] /= shapes[at]
        scratch[at] = min(logs[at], 0.0)
    choice_kernels().exp(scratch, padded(length))
    for at in range(length):
        if shapes[at] < 0.5:
            if logs[at] <= 0:
                if scratch[at] < 1e-17 or scratch[at] < exponential(stream):
                    continue
            else:  # the envelope's other piece
                x = 1.0 + exponential(stream)
                logs[at] = log(x)
                if (1.0 - shapes[at]) * logs[at] < exponential(stream):
                    continue
        logs[at] = log_gamma_variate(stream, shapes[at])


cdef class DirichletKernel(CountKernel):
    def __init__(self, sizes, shares, strength, bint learned):
        cdef int at
        super().__init__(strength, learned)
        starts = np.zeros(len(sizes) + 1, np.int32)
        np.add.accumulate(sizes, out=starts[1:])
        self.starts = starts
        self.shares = np.require(shares, float, ["C", "A"])
        self.n_outcomes, self.outcomes_size = len(shares), padded(len(shares))
        self.table_size = self.outcomes_size + padded(self.n_groups)
        self.stats_size = PAD + self.outcomes_size
        self.parameters_size = self.weights_at = PAD + self.table_size
        self.predictive_size = self.seat_size = self.weights_at + self.table_size
        self.prior, self._work = Buffer(self.table_size), Buffer(self.table_size)
        self._shapes, self._ends = Buffer(self.table_size), Buffer(self.n_groups)
        for at in range(self.table_size):
            self.prior.data[at] = 1.0
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        cdef double strength
        cdef int j, at
        for j in range(self.n_groups):
            strength = self.prior.data[self.outcomes_size + j] = exp(self._shared[j])
            for at in range(self.starts[j], self.starts[j + 1]):
                self.prior.data[at] = strength * self.shares[at]

    cdef void _sum_groups(self, const double *outcomes, double *totals) noexcept nogil:
        cdef int j
        for j in range(self.n_groups):
            totals[j] = _sum(outcomes + self.starts[j], self.starts[j + 1] - self.starts[j])

    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil:
        """Outcomes without counts add nothing, so the others are packed first, and each group's
        total after its own."""
        cdef double *weights = self._shapes.data
        cdef double *counts = self._work.data
        cdef const double *prior = self.prior.data
        cdef int32_t *ends = self._ends.integers()
        cdef int j, at, first = 0, n_packed = 0
        for j in range(self.n_groups):
            for at in range(self.starts[j], self.starts[j + 1]):
                weights[n_packed], counts[n_packed] = prior[at], stats[PAD + at]
                n_packed += stats[PAD + at] > 0
            weights[n_packed] = prior[self.outcomes_size + j]
            counts[n_packed], ends[j] = _sum(counts + first, n_packed - first), n_packed
            first = n_packed = n_packed + 1
        self.ops.rising(weights, counts, padded(n_packed), counts)
        first = 0
        for j in range(self.n_groups):
            groups[j] += _sum(counts + first, ends[j] - first) - counts[ends[j]]
            first = ends[j] + 1

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double *logs = parameters + PAD
        cdef double *odds = self._work.data
        cdef double *totals = odds + self.outcomes_size
        cdef double peak
        cdef int j, at
        for at in range(self.n_outcomes):
            self._shapes.data[at] = self.prior.data[at] + max(stats[PAD + at], 0.0)
        _log_gamma_variates(self._shapes.data, self.n_outcomes, stream, logs, odds)
        for j in range(self.n_groups):
            peak = -1e300
            for at in range(self.starts[j], self.starts[j + 1]):
                peak = max(peak, logs[at])
            for at in range(self.starts[j], self.starts[j + 1]):
                odds[at] = logs[at] = logs[at] - peak
        choice_kernels().exp(odds, self.outcomes_size)
        self._sum_groups(odds, totals)
        for j in range(self.n_groups):
            peak = log(totals[j])
            for at in range(self.starts[j], self.starts[j + 1]):
                logs[at] -= peak

    cdef void _weigh(self, Record stats, double *predictive) noexcept nogil:
        cdef double *weights = predictive + self.weights_at
        cdef const double *prior = self.prior.data
        cdef int at
        for at in range(self.outcomes_size):
            weights[at] = prior[at] + max(stats[PAD + at], 0.0)
        self._sum_groups(weights, weights + self.outcomes_size)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef const double *weights = predictive + self.weights_at
        cdef double *logs = predictive + PAD
        cdef double inverse
        cdef int j, at
        self._weigh(stats, predictive)
        for j in range(self.n_groups):
            inverse = 1.0 / weights[self.outcomes_size + j]
            for at in range(self.starts[j], self.starts[j + 1]):
                logs[at] = weights[at] * inverse
        choice_kernels().log(logs, self.outcomes_size)

    cdef void _describe_outcome(
        self, Record record, bint predictive, int j, int at, double trials, double *mean,
        double *variance,
    ) noexcept nogil:
        """The moments of the count of outcome `at`, in group j."""
        cdef double total, p, overdispersion = 1.0
        if predictive:
            total = record[self.weights_at + self.outcomes_size + j]
            p, overdispersion = record[self.weights_at + at] / total, (total + trials) / (total + 1)
        else:
            p = exp(record[PAD + at])
        mean[0], variance[0] = trials * p, trials * p * (1.0 - p) * overdispersion

    # Unless a kernel says otherwise, each outcome is a column of the results.

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef int j, at
        for j in range(self.n_groups):
            for at in range(self.starts[j], self.starts[j + 1]):
                self._describe_outcome(
                    record, predictive, j, at, self.trials, mean + at, variance + at
                )

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        cdef Py_ssize_t j, a, b
        cdef double total, pull
        CountKernel.describe(self, predictive, mean, covariance)
        for j in range(self.n_groups if self.n_columns == self.n_outcomes else 0):
            total = predictive[self.weights_at + self.outcomes_size + j]
            pull = (total + self.trials) / ((total + 1.0) * self.trials)
            for a in range(self.starts[j], self.starts[j + 1]):
                for b in range(self.starts[j], self.starts[j + 1]):
                    if a != b:
                        covariance[a * self.n_columns + b] = -pull * mean[a] * mean[b]
