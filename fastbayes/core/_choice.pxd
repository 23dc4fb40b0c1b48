from libc.stdint cimport int32_t

from fastbayes.core._tile cimport TILE


cdef extern from "choice.h" nogil:
    ctypedef struct Scale "fb_scale":
        double peak[TILE]
        double total[TILE]

    ctypedef struct ChoiceKernels "fb_choice_kernels":
        void (*exponentiate)(
            const double *scores, const double *log_weights, int count, double *odds, Scale *scale
        ) noexcept nogil
        void (*exponentiate_part)(
            const double *scores, const double *log_weights, int count, int first, double *odds,
            Scale *scale
        ) noexcept nogil
        void (*pick)(
            const double *odds, int count, const double *thresholds, int32_t *picks
        ) noexcept nogil
        void (*best)(
            const double *scores, const double *log_weights, int count, int32_t *picks
        ) noexcept nogil
        void (*hide)(double *line, const double *slices, double visibility) noexcept nogil
        void (*add_scaled)(double *line, const double *other, double factor) noexcept nogil
        void (*exp)(double *values, int length) noexcept nogil
        void (*log)(double *values, int length) noexcept nogil


cdef const ChoiceKernels *choice_kernels() noexcept nogil
