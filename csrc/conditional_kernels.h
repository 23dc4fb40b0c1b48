/* Mixtures of normals in y, read off joint densities. Compiled for each vector target. */
#include "tile.h"

/* From lines of log densities at y = -1, 0 and 1 to, in their places, lines of log weights (up to
 * a constant), means and variances. */
static void FB(read_parabolas)(double *below, double *middle, double *above, int count) {
    for (size_t at = 0; at < (size_t)count * FB_TILE; at += FB_LANES) {
        const vec left = vload(below + at), score = vload(middle + at), right = vload(above + at);
        /* Far from a term, rounding can hide the curvature. */
        const vec least = 1e-14 * vmax(vmax(score, -score), vsplat(1.0));
        const vec precision = vmax(2.0 * score - left - right, least);
        const vec slope = 0.5 * (right - left), variance = 1.0 / precision;
        vstore(below + at, score + 0.5 * (slope * (slope * variance) - vlog(precision)));
        vstore(middle + at, slope * variance);
        vstore(above + at, variance);
    }
}

/* Each row's mean and variance. The odds sum to 1, and a term without any may
 * hold anything. */
static void FB(mix_moments)(const double *odds, const double *means, const double *variances,
                            int count, double *mean, double *variance) {
    const vec zero = vsplat(0.0);
    vec sums[FB_TILE / FB_LANES];
    for (int pass = 0; pass < 2; pass++) {
        FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
            sums[v] = zero;
        for (size_t line = 0; line < (size_t)count * FB_TILE; line += FB_TILE)
            FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++) {
                const size_t at = line + v * FB_LANES;
                const vec gap = vload(means + at) - (pass ? vload(mean + v * FB_LANES) : zero);
                const vec value = pass ? vload(variances + at) + gap * gap : gap;
                sums[v] += vif_less(zero, vload(odds + at), vload(odds + at) * value, zero);
            }
        FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
            vstore((pass ? variance : mean) + v * FB_LANES, sums[v]);
    }
}

/* The mass below a point of sign * y, and the density there, over a multiple of FB_PAD terms.
 * Phi(-|z|) = exp(-z^2 / 2) t P(t) with t = 1 / (1 + |z| / 4). P is a least-squares fit, within
 * 1e-6 of the value up to |z| = 40. */
static double FB(mass_below)(const double *weights, const double *means, const double *roots,
                             int length, double sign, double point, double *density) {
    vec mass = vsplat(0.0), height = vsplat(0.0);
    for (int at = 0; at < length; at += FB_LANES) {
        const vec root = vload(roots + at), z = (point - sign * vload(means + at)) * root;
        const vec weight = vload(weights + at), bell = weight * vexp(-0.5 * z * z);
        const vec t = 1.0 / (1.0 + 0.25 * vmax(z, -z));
        const vec tail = bell * t * (0.09974316787574 + t * (0.0995111734794 +
                         t * (0.0961596202363 + t * (0.06445310656222 + t * (0.1235945412031 +
                         t * (-0.08703291570219 + t * (0.1878134312292 +
                         t * (-0.0984050325725 + t * 0.01416278261033))))))));
        mass += vif_less(z, vsplat(0.0), tail, weight - tail);
        height += bell * root;
    }
    *density = 0.3989422804014327 * vsum(height);
    return vsum(mass);
}
