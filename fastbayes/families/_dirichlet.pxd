from libc.stdint cimport int32_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._tile cimport Record
from fastbayes.families._counts cimport CountKernel


cdef class DirichletKernel(CountKernel):
    cdef int n_outcomes
    cdef int outcomes_size  # padded; the groups' values follow
    cdef int table_size  # outcomes and groups
    cdef int weights_at  # in a predictive
    cdef const int32_t[::1] starts
    cdef const double[::1] shares
    cdef double trials  # of each group, in results
    cdef Buffer prior
    cdef Buffer _work
    cdef Buffer _shapes
    cdef Buffer _ends

    cdef void _sum_groups(self, const double *outcomes, double *totals) noexcept nogil
    cdef void _weigh(self, Record stats, double *predictive) noexcept nogil
    cdef void _describe_outcome(
        self, Record record, bint predictive, int j, int at, double trials, double *mean,
        double *variance,
    ) noexcept nogil
