from libc.stdint cimport int32_t

from fastbayes.core._tile cimport Record, Tile


cdef extern from "matrix.h" nogil:
    ctypedef struct Ellipse "fb_ellipse":
        double offset
        double slope
        double curvature
        double log_det
        double spread

    ctypedef struct Moments "fb_moments":
        double count
        double weight

    int ellipse_size "fb_ellipse_size"(int d)
    double *bias_of "fb_bias"(const Ellipse *ellipse)
    double *whitener_of "fb_whitener"(const Ellipse *ellipse, int d)
    int moments_size "fb_moments_size"(int d)
    double *origin_of "fb_origin"(const Moments *moments)
    double *sum_of "fb_sum"(const Moments *moments, int d)
    double *scatter_of "fb_scatter"(const Moments *moments, int d)
    void unwhiten "fb_unwhiten"(const double *whitener, int d, double *v)

    ctypedef struct MatrixKernels "fb_matrix_kernels":
        void (*score_normal)(
            const double *columns, int d, Record *ellipses, int count, double *out
        ) noexcept nogil
        void (*score_student)(
            const double *columns, int d, Record *ellipses, int count, double *out
        ) noexcept nogil
        void (*score_axes)(
            const double *columns, int d, Record *ellipses, int count, double *out
        ) noexcept nogil
        double (*distance)(const double *row, int d, const Ellipse *transposed) noexcept nogil
        void (*accumulate)(
            const Tile *tile, int d, const int32_t *labels, const double *weights, double *table,
            int size
        ) noexcept nogil
        void (*add_row)(
            const double *row, int d, double count, double weight, Moments *moments, double *scratch
        ) noexcept nogil
        void (*merge)(Moments *into, const Moments *other, int d, double *scratch) noexcept nogil
        void (*centre)(
            const Moments *moments, int d, const double *base, double *out, double *mean
        ) noexcept nogil
        double (*factor)(double *matrix, int d, double *whitener) noexcept nogil
        double (*stretch)(
            double *whitener, int d, const double *v, double weight, double *scratch
        ) noexcept nogil
        void (*premultiply)(double *whitener, int d, const double *lower) noexcept nogil
        void (*apply)(const double *whitener, int d, const double *v, double *out) noexcept nogil


cdef const MatrixKernels *matrix_kernels() noexcept nogil
