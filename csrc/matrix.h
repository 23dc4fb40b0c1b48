/* Small dense matrices, and the densities and statistics of elliptical distributions.
 *
 * A vector of length d takes fb_padded(d) doubles, and a matrix is d such lines. Of a symmetric
 * matrix only the upper triangle is read. A whitener of a matrix M is the lower triangular W,
 * zero elsewhere, with W M W' = I. */
#ifndef FB_MATRIX_H
#define FB_MATRIX_H

#include "tile.h"

/* With q = |W x - bias|^2, a log density is offset + slope q (normal), or
 * offset + slope log(1 + curvature q) (Student). The header is followed by bias and then W. */
typedef struct {
    double offset, slope, curvature;
    double log_det; /* of W' W */
    double spread;  /* the covariance is spread (W' W)^-1 */
    double unused[FB_PAD - 5];
} fb_ellipse;

static inline int fb_ellipse_size(int d) { return FB_PAD + (d + 1) * fb_padded(d); }
static inline double *fb_bias(const fb_ellipse *ellipse) { return (double *)(ellipse + 1); }
static inline double *fb_whitener(const fb_ellipse *ellipse, int d) {
    return fb_bias(ellipse) + fb_padded(d);
}

/* Weighted sums of x - origin and of its outer product. The origin is the first row added, so
 * a tight group far from zero keeps its digits. The header is followed by the origin, the sum
 * and the scatter matrix. All zeros is the empty set. */
typedef struct {
    double count, weight;
    double unused[FB_PAD - 2];
} fb_moments;

static inline int fb_moments_size(int d) { return FB_PAD + (d + 2) * fb_padded(d); }
static inline double *fb_origin(const fb_moments *moments) { return (double *)(moments + 1); }
static inline double *fb_sum(const fb_moments *moments, int d) {
    return fb_origin(moments) + fb_padded(d);
}
static inline double *fb_scatter(const fb_moments *moments, int d) {
    return fb_origin(moments) + 2 * fb_padded(d);
}

typedef struct {
    /* One line of scores for each ellipse. In score_axes W is diagonal and takes one line. */
    void (*score_normal)(const double *columns, int d, const double *const *ellipses, int count,
                         double *scores);
    void (*score_student)(const double *columns, int d, const double *const *ellipses, int count,
                          double *scores);
    void (*score_axes)(const double *columns, int d, const double *const *ellipses, int count,
                       double *scores);
    /* q for one row, from an ellipse that holds W transposed. */
    double (*distance)(const double *row, int d, const fb_ellipse *transposed);
    /* Adds each row to the moments at table + labels[row] * size. Weights may be NULL. The
     * tile's scratch holds four vectors. */
    void (*accumulate)(const fb_tile *tile, int d, const int32_t *labels, const double *weights,
                       double *table, int size);
    /* Adds one row to the sums, and `count` to the count. The scratch holds one vector. */
    void (*add_row)(const double *row, int d, double count, double weight, fb_moments *moments,
                    double *scratch);
    /* The scratch holds two vectors. */
    void (*merge)(fb_moments *into, const fb_moments *other, int d, double *scratch);
    /* matrix = base + the scatter about the mean. */
    void (*centre)(const fb_moments *moments, int d, const double *base, double *matrix,
                   double *mean);
    /* Writes the whitener and returns log det of the matrix, which it destroys. */
    double (*factor)(double *matrix, int d, double *whitener);
    /* From a whitener of M to that of M + weight v v'; returns the rise in log det M. The
     * scratch holds two vectors. */
    double (*stretch)(double *whitener, int d, const double *v, double weight, double *scratch);
    /* whitener = lower whitener, for a lower triangular `lower`. */
    void (*premultiply)(double *whitener, int d, const double *lower);
    /* out = whitener v */
    void (*apply)(const double *whitener, int d, const double *v, double *out);
} fb_matrix_kernels;

/* Solves whitener x = v in place. */
static inline void fb_unwhiten(const double *whitener, int d, double *v) {
    for (int j = 0; j < d; j++) {
        const double *line = whitener + j * fb_padded(d);
        double rest = v[j];
        for (int k = 0; k < j; k++)
            rest -= line[k] * v[k];
        v[j] = rest / line[j];
    }
}

#endif
