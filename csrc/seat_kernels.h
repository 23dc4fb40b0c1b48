/* The three factorisations of a rounded Wishart seat, compiled for each vector target.
 *
 * The matrices differ only in their diagonals, and a small factorisation is a chain of dependent
 * divisions. So a vector's lanes hold the three matrices, which then take the time of one. */
#include "matrix.h"

#ifndef FB_SEAT
#define FB_SEAT
/* The matrices are matrix + weight mean mean' + rows[i] diag(rounding). */
typedef struct {
    const double *matrix, *mean, *rounding;
    double weight;
    double pull;                /* a whitener's bias is its image of pull * mean */
    double rows[3], log_det[3]; /* with one more row, as it is, and with one fewer */
} fb_seating;

/* Wider vectors than four would only fill the cache. */
#define fb_seat(target, ...) \
    (*FB_PICK(seat, (target) < FB_AVX2 ? (target) : FB_AVX2))(__VA_ARGS__)

static inline int fb_seating_size(int d) { return 4 * (d + 5) * (d + 4); }
#endif

FB_INLINE vec FB(root)(vec x) {
    double lanes[FB_LANES];
    vstore(lanes, x);
    for (int lane = 0; lane < FB_LANES; lane++)
        lanes[lane] = sqrt(lanes[lane]);
    return vload(lanes);
}

/* Cholesky's factor L by columns, with 1 / L_jj on its diagonal and L^-1 mean as line d. Returns
 * log det. Panels of four run past line d, into lines that are never read for anything else. */
FB_INLINE vec FB(factor_lanes)(const fb_seating *seat, int d, vec rows, vec *lines) {
    const int stride = fb_padded(d), step = d + 4;
    vec log_det = vsplat(0.0);
    for (int j = 0; j < d; j++) {
        const double *given = seat->matrix + j * stride;
        vec *own = lines + j * step, pivot = given[j] + rows * seat->rounding[j];
        for (int k = 0; k < j; k++)
            pivot -= own[k] * own[k];
        /* Rounding can leave a pivot that should be tiny at or below zero. */
        pivot = vif_less(vsplat(0.0), pivot, pivot, 0x1p-500 - pivot);
        const vec root = own[j] = FB(root)(pivot) * (1.0 / pivot);
        log_det += vlog(pivot);
        for (int i = j + 1; i <= d; i += 4) {
            vec *panel = lines + i * step, total[4];
            FB_UNROLL for (int h = 0; h < 4; h++)
                total[h] = vsplat(i + h < d ? given[i + h] : seat->mean[j]);
            for (int k = 0; k < j; k++)
                FB_UNROLL for (int h = 0; h < 4; h++)
                    total[h] -= panel[h * step + k] * own[k];
            FB_UNROLL for (int h = 0; h < 4; h++)
                panel[h * step + j] = total[h] * root;
        }
    }
    return log_det;
}

/* Replaces line i of L by that of its inverse, given the earlier ones. Three zeros follow the
 * diagonal. */
FB_INLINE void FB(invert_line)(vec *lines, int step, int i) {
    vec *own = lines + i * step;
    const vec root = own[i];
    for (int c = 0; c < i; c += 4) {
        vec total[4];
        FB_UNROLL for (int h = 0; h < 4; h++)
            total[h] = vsplat(0.0);
        for (int k = c; k < i; k++)
            FB_UNROLL for (int h = 0; h < 4; h++)
                total[h] -= own[k] * lines[k * step + c + h];
        FB_UNROLL for (int h = 0; h < 4; h++)
            own[c + h] = total[h] * root;
    }
    own[i] = root;
    own[i + 1] = own[i + 2] = own[i + 3] = vsplat(0.0);
}

/* Whitens the first matrix in `outsider` and the last in `member`, transposed. The mean enters as
 * in matrix.h's stretch. `work` is aligned, and holds fb_seating_size doubles. */
static void FB(seat)(fb_seating *seat, int d, fb_ellipse *outsider, fb_ellipse *member,
                     double *work) {
    const int stride = fb_padded(d), step = d + 4;
    vec *lines = (vec *)work, *u = lines + d * step, *running = lines + (d + 4) * step;
    double *joined = fb_whitener(outsider, d), *left = fb_whitener(member, d);
    for (int first = 0; first < 3; first += FB_LANES) {
        const int has_first = FB_LANES >= 3 || first == 0, has_last = first + FB_LANES >= 3;
        double lanes[FB_LANES];
        for (int lane = 0; lane < FB_LANES; lane++)
            lanes[lane] = seat->rows[first + lane < 3 ? first + lane : 2];
        const vec log_det = FB(factor_lanes)(seat, d, vload(lanes), lines);
        vec before = vsplat(1.0);
        for (int i = 0; i < d; i++) {
            const vec after = before + seat->weight * u[i] * u[i], *own = lines + i * step;
            const vec pull = seat->weight * u[i] / before, shrink = FB(root)(before / after);
            FB(invert_line)(lines, step, i);
            running[i] = vsplat(0.0);
            for (int c = 0; c <= i; c++) {
                vstore(lanes, shrink * (own[c] - pull * running[c]));
                running[c] += u[i] * own[c];
                if (has_first)
                    joined[i * stride + c] = lanes[0];
                if (has_last)
                    left[c * stride + i] = lanes[2 % FB_LANES];
            }
            vstore(lanes, seat->pull * u[i] * shrink / before);
            if (has_first)
                fb_bias(outsider)[i] = lanes[0];
            if (has_last)
                fb_bias(member)[i] = lanes[2 % FB_LANES];
            before = after;
        }
        vstore(lanes, log_det + vlog(before));
        for (int lane = 0; lane < FB_LANES && first + lane < 3; lane++)
            seat->log_det[first + lane] = lanes[lane];
    }
}
