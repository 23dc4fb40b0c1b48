/* Scores and statistics under ellipses that share one whitener, compiled for each vector target. */
#include "matrix.h"

#if FB_LANES == 8 || defined(__aarch64__)
#define GROUP 4
#else
#define GROUP 2
#endif

/* The whitener's zeros above its diagonal let a panel run to its last line's end. */
FB_INLINE void FB(whiten_lines)(const double *columns, const double *whitener, int stride,
                                int first, const int height, double *white) {
    vec z[4][GROUP];
    FB_UNROLL for (int h = 0; h < height; h++)
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            z[h][g] = vsplat(0.0);
    for (int k = 0; k < first + height; k++)
        FB_UNROLL for (int h = 0; h < height; h++)
            FB_UNROLL for (int g = 0; g < GROUP; g++)
                z[h][g] += whitener[(first + h) * stride + k] *
                           vload(columns + k * FB_TILE + g * FB_LANES);
    FB_UNROLL for (int h = 0; h < height; h++)
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            vstore(white + (first + h) * FB_TILE + g * FB_LANES, z[h][g]);
}

FB_INLINE void FB(score_centres)(const double *white, int d, const double *const *ellipses,
                                 const int height, double *scores) {
    vec q[2][GROUP];
    FB_UNROLL for (int h = 0; h < height; h++)
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            q[h][g] = vsplat(0.0);
    for (int j = 0; j < d; j++)
        FB_UNROLL for (int h = 0; h < height; h++)
            FB_UNROLL for (int g = 0; g < GROUP; g++) {
                const vec z = vload(white + j * FB_TILE + g * FB_LANES) - ellipses[h][FB_PAD + j];
                q[h][g] += z * z;
            }
    FB_UNROLL for (int h = 0; h < height; h++) {
        const fb_ellipse *ellipse = (const fb_ellipse *)ellipses[h];
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            vstore(scores + h * FB_TILE + g * FB_LANES, ellipse->offset + ellipse->slope * q[h][g]);
    }
}

/* `white` holds d lines of FB_TILE. */
static void FB(score_tied)(const double *columns, int d, const double *const *ellipses, int count,
                           double *white, double *scores) {
    const double *whitener = fb_whitener((const fb_ellipse *)ellipses[0], d);
    for (int row = 0; row < FB_TILE; row += GROUP * FB_LANES) {
        int first = 0, k = 0;
        for (; first < d % 4; first++)
            FB(whiten_lines)(columns + row, whitener, fb_padded(d), first, 1, white + row);
        for (; first < d; first += 4)
            FB(whiten_lines)(columns + row, whitener, fb_padded(d), first, 4, white + row);
        for (; k + 2 <= count; k += 2)
            FB(score_centres)(white + row, d, ellipses + k, 2, scores + k * FB_TILE + row);
        if (k < count)
            FB(score_centres)(white + row, d, ellipses + k, 1, scores + k * FB_TILE + row);
    }
}

/* Adds the outer products of `rank` vectors, FB_PAD at most, in one pass over the matrix. */
static void FB(add_products)(const double *vectors, int rank, int d, double *matrix) {
    const int stride = fb_padded(d);
    for (int at = 0; rank > 0 && at < d; at += FB_LANES) {
        const int reach = at + FB_LANES < d ? at + FB_LANES : d;
        vec own[FB_PAD];
        FB_UNROLL for (int r = 0; r < FB_PAD; r++)
            own[r] = r < rank ? vload(vectors + r * stride + at) : vsplat(0.0);
        for (int j = 0; j < reach; j++) {
            vec even = vload(matrix + j * stride + at), odd = vsplat(0.0);
            FB_UNROLL for (int r = 0; r < FB_PAD; r += 2) {
                even += vectors[r * stride + j] * own[r];
                odd += vectors[(r + 1) * stride + j] * own[r + 1];
            }
            vstore(matrix + j * stride + at, even + odd);
        }
    }
}

/* The moments are followed by FB_PAD vectors: rows, less the origin, that are in the sums but not
 * yet in the scatter. unused[0] counts them. */
static void FB(accumulate_deferred)(const fb_tile *tile, int d, const int32_t *labels,
                                    double *table, int size) {
    for (int r = 0; r < tile->count; r++) {
        fb_moments *moments = (fb_moments *)(table + (size_t)labels[r] * size);
        const double *row = tile->rows + r * tile->stride;
        double *origin = fb_origin(moments), *sum = fb_sum(moments, d);
        double *waiting = (double *)moments + fb_moments_size(d);
        const int n_waiting = (int)moments->unused[0];
        if (moments->count == 0)
            memcpy(origin, row, d * sizeof(double));
        for (int at = 0; at < d; at += FB_LANES) {
            const vec delta = vload(row + at) - vload(origin + at);
            vstore(waiting + n_waiting * fb_padded(d) + at, delta);
            vstore(sum + at, vload(sum + at) + delta);
        }
        moments->count += 1;
        moments->weight += 1;
        moments->unused[0] = (n_waiting + 1) % FB_PAD;
        if (n_waiting + 1 == FB_PAD)
            FB(add_products)(waiting, FB_PAD, d, fb_scatter(moments, d));
    }
}

#undef GROUP
