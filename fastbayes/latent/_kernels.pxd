from libc.stdint cimport int64_t, uint64_t


cdef extern from "latent_features.h" nogil:
    enum:
        MOST_ENUMERATED "FB_MOST_ENUMERATED"

    ctypedef struct Lines "fb_lines":
        double *values
        int pitch

    ctypedef struct FeatureKernels "fb_feature_kernels":
        void multiply(Lines a, Lines b, int count, int length, Lines out) nogil
        void subtract_from(
            const double *rows, int n_rows, int length, const double *factors, double *lines,
            double *squares,
        ) nogil
        void enumerate_codes(
            Lines fields, int n_rows, int n_bits, const double *fixed, double *out
        ) nogil
        void dots(const double *lines, int count, int length, const double *v, double *out) nogil
        void combine(
            const double *lines, int count, int pitch, int length, const double *weights,
            double factor, double *out,
        ) nogil
        void add(const double *line, int length, double factor, double *out) nogil
        void scale(const double *line, const double *factors, int length, double *out) nogil
        int64_t overlap(const uint64_t *a, const uint64_t *b, int64_t n_words) nogil

    void prefetch_line "fb_prefetch_line"(const double *line, int length)


cdef const FeatureKernels *feature_kernels() noexcept nogil
cdef double *zeros(list owner, Py_ssize_t size) except NULL


cdef inline void swap_values(
    double *a, double *b, Py_ssize_t count, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(count):
        a[at * step], b[at * step] = b[at * step], a[at * step]


cdef inline void swap_symmetric(double *matrix, int size, int pitch, int j, int k) noexcept nogil:
    swap_values(matrix + j * pitch, matrix + k * pitch, size, 1)
    swap_values(matrix + j, matrix + k, size, pitch)
