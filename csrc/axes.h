/* Gaussians whose covariance is diagonal. A cell that is NaN is left out. */
#ifndef FB_AXES_H
#define FB_AXES_H

#include "matrix.h"

/* Statistics are a header that starts with the count, and then these vectors. Each column's sums
 * are weighted, and taken about its origin, which is the first value added. */
enum { FB_WEIGHTS, FB_ORIGINS, FB_SUMS, FB_SQUARES, FB_STATS_LINES };

/* A record is an fb_ellipse and then these vectors. With z = diagonal x - bias, a column adds
 *
 *     terms - z^2 / 2                           to the score of parameters (3 lines),
 *     terms + slopes log(1 + rounding + z^2)    to that of a predictive (5 lines).
 *
 * The offset is the sum of the terms, and the slope is that of every column, or else 0. A
 * spherical predictive has one logarithm, of 1 + the sum of rounding + z^2, and its curvature is
 * half of its degrees of freedom. A seat has two more lines, for a member that leaves. */
enum { FB_BIAS, FB_DIAGONAL, FB_TERMS, FB_SLOPES, FB_ROUNDING, FB_MEMBER_TERMS, FB_MEMBER_PULL };

static inline double *fb_line(const double *record, int line, int d) {
    return (double *)record + FB_PAD + line * fb_padded(d);
}

typedef void fb_axes_score(const double *columns, int d, const double *const *records, int count,
                           double *scores);

typedef struct {
    void (*add_row)(const double *row, int d, double weight, double *stats);
    void (*accumulate)(const fb_tile *tile, int d, const int32_t *labels, double *table, int size);
    void (*merge)(double *into, const double *other, int d);
    /* The first and the third allow holes. */
    fb_axes_score *score_normal, *score_whole_students, *score_students, *score_spherical;
    double (*score_member)(const double *row, int d, const double *seat);
} fb_axes_kernels;

#endif
