/* Scores under ellipses that share one whitener, compiled for each vector target. */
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

#undef GROUP
