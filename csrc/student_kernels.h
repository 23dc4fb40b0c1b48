/* Triangular products and the log density of a Student-t mixture. Included by each_target.h. */
#include "student.h"

/* One vector of rows of L (x - shift), where L is lower triangular and stored by columns.
 * Two sums, because a single chain of additions would wait on its own latency. */
FB_INLINE vec FB(fb_lower_rows)(const double *lower, int n_dims, int stride, int row,
                                const double *x, const double *shift) {
    const int end = row + FB_LANES < n_dims ? row + FB_LANES : n_dims;
    vec even = vsplat(0.0), odd = even;
    int column = 0;
    for (lower += row; column + 1 < end; column += 2, lower += 2 * stride) {
        even += vload(lower) * (shift ? x[column] - shift[column] : x[column]);
        odd += vload(lower + stride) * (shift ? x[column + 1] - shift[column + 1] : x[column + 1]);
    }
    if (column < end)
        even += vload(lower) * (shift ? x[column] - shift[column] : x[column]);
    return even + odd;
}

static void FB(fb_lower_product)(const double *lower, int n_dims, int stride, const double *x,
                                 double *product) {
    for (int row = 0; row < n_dims; row += FB_LANES)
        vstore(product + row, FB(fb_lower_rows)(lower, n_dims, stride, row, x, NULL));
}

/* Also writes each component's squared Mahalanobis distance and share, both padded. */
static double FB(fb_student_log_density)(const fb_student_mixture *mixture, const double *point,
                                         double *distances, double *shares) {
    const int n_components = mixture->n_components, n_dims = mixture->n_dims;
    const int stride = mixture->stride;
    for (int k = 0; k < n_components; k++) {
        const double *inverse = mixture->inverses + (size_t)k * n_dims * stride;
        vec squares = vsplat(0.0);
        for (int row = 0; row < n_dims; row += FB_LANES) {
            const vec white = FB(fb_lower_rows)(inverse, n_dims, stride, row, point,
                                                mixture->means + (size_t)k * stride);
            squares += white * white;
        }
        distances[k] = vsum(squares);
    }
    for (int k = 0; k < n_components; k += FB_LANES) {
        const vec base = 1.0 + vload(distances + k) * vload(mixture->inverse_dofs + k);
        vstore(shares + k, vload(mixture->log_constants + k) -
                               vload(mixture->exponents + k) * vlog(base));
    }
    double peak = shares[0];
    for (int k = 1; k < n_components; k++)
        peak = shares[k] > peak ? shares[k] : peak;
    vec totals = vsplat(0.0);
    for (int k = 0; k < n_components; k += FB_LANES) {
        const vec terms = vexp(vload(shares + k) - peak);
        vstore(shares + k, terms);
        totals += terms;
    }
    const double total = vsum(totals), scale = 1.0 / total;
    for (int k = 0; k < n_components; k += FB_LANES)
        vstore(shares + k, vload(shares + k) * scale);
    return peak + log(total);
}
