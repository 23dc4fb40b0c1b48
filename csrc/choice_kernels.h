/* The kernels of choice.h, compiled for each vector target. */
#include "choice.h"

/* Several vectors at once, so that the chains of max and + overlap. */
FB_INLINE void FB(exponentiate_vectors)(const double *scores, const double *log_weights, int count,
                                        int first, const int width, double *odds,
                                        fb_scale *scale) {
    vec peak[FB_PAD], total[FB_PAD];
    FB_UNROLL for (int v = 0; v < width; v++) {
        peak[v] = vsplat(-INFINITY);
        total[v] = vsplat(0.0);
    }
    for (int k = 0; k < count; k++) {
        const double *line = scores + (size_t)k * FB_TILE + first;
        FB_UNROLL for (int v = 0; v < width; v++)
            peak[v] = vmax(vload(line + v * FB_LANES) + log_weights[k], peak[v]);
    }
    for (int k = 0; k < count; k++) {
        const size_t at = (size_t)k * FB_TILE + first;
        const double log_weight = log_weights[k];
        FB_UNROLL for (int v = 0; v < width; v++) {
            const vec value = vexp(vload(scores + at + v * FB_LANES) + log_weight - peak[v]);
            vstore(odds + at + v * FB_LANES, value);
            total[v] += value;
        }
    }
    FB_UNROLL for (int v = 0; v < width; v++) {
        vstore(scale->peak + first + v * FB_LANES, peak[v]);
        vstore(scale->total + first + v * FB_LANES, total[v]);
    }
}

static void FB(exponentiate)(const double *scores, const double *log_weights, int count,
                             double *odds, fb_scale *scale) {
    for (int first = 0; first < FB_TILE; first += 4 * FB_LANES)
        FB(exponentiate_vectors)(scores, log_weights, count, first, 4, odds, scale);
}

static void FB(exponentiate_part)(const double *scores, const double *log_weights, int count,
                                  int first, double *odds, fb_scale *scale) {
    FB(exponentiate_vectors)(scores, log_weights, count, first, FB_PAD / FB_LANES, odds, scale);
}

static void FB(pick)(const double *odds, int count, const double *thresholds, int32_t *picks) {
    double passed[FB_TILE];
    for (int first = 0; first < FB_TILE; first += 4 * FB_LANES) {
        vec running[4], below[4];
        FB_UNROLL for (int v = 0; v < 4; v++)
            running[v] = below[v] = vsplat(0.0);
        for (int k = 0; k < count - 1; k++) {
            FB_UNROLL for (int v = 0; v < 4; v++) {
                const int row = first + v * FB_LANES;
                running[v] += vload(odds + (size_t)k * FB_TILE + row);
                below[v] = vif_less(running[v], vload(thresholds + row), below[v] + 1.0, below[v]);
            }
        }
        FB_UNROLL for (int v = 0; v < 4; v++)
            vstore(passed + first + v * FB_LANES, below[v]);
    }
    for (int row = 0; row < FB_TILE; row++)
        picks[row] = (int32_t)passed[row];
}

static void FB(best)(const double *scores, const double *log_weights, int count, int32_t *picks) {
    double found[FB_TILE];
    for (int first = 0; first < FB_TILE; first += 4 * FB_LANES) {
        vec peak[4], where[4];
        FB_UNROLL for (int v = 0; v < 4; v++) {
            peak[v] = vsplat(-INFINITY);
            where[v] = vsplat(0.0);
        }
        for (int k = 0; k < count; k++) {
            const double *line = scores + (size_t)k * FB_TILE + first;
            FB_UNROLL for (int v = 0; v < 4; v++) {
                const vec score = vload(line + v * FB_LANES) + log_weights[k];
                where[v] = vif_less(peak[v], score, vsplat(k), where[v]);
                peak[v] = vmax(score, peak[v]);
            }
        }
        FB_UNROLL for (int v = 0; v < 4; v++)
            vstore(found + first + v * FB_LANES, where[v]);
    }
    for (int row = 0; row < FB_TILE; row++)
        picks[row] = (int32_t)found[row];
}

static void FB(hide)(double *line, const double *slices, double visibility) {
    for (int row = 0; row < FB_TILE; row += FB_LANES)
        vstore(line + row, vif_less(vsplat(visibility), vload(slices + row), vsplat(-INFINITY),
                                    vload(line + row)));
}

static void FB(add_scaled)(double *line, const double *other, double factor) {
    for (int row = 0; row < FB_TILE; row += FB_LANES)
        vstore(line + row, vload(line + row) + factor * vload(other + row));
}

static void FB(exp_in_place)(double *values, int length) {
    for (int at = 0; at < length; at += FB_LANES)
        vstore(values + at, vexp(vload(values + at)));
}

static void FB(log_in_place)(double *values, int length) {
    for (int at = 0; at < length; at += FB_LANES)
        vstore(values + at, vlog(vload(values + at)));
}

static const fb_choice_kernels FB(choice_kernels) = {
    FB(exponentiate), FB(exponentiate_part), FB(pick),         FB(best),
    FB(hide),         FB(add_scaled),        FB(exp_in_place), FB(log_in_place),
};
