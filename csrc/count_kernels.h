/* The kernels of counts.h, compiled for each vector target. */
#include "counts.h"
#include "vector_special.h"

FB_INLINE void FB(linear_panel)(const double *features, int n_features, const double *base,
                                const double *const *records, int at, const int height,
                                double *restrict scores) {
    for (int row = 0; row < FB_TILE; row += 4 * FB_LANES) {
        vec total[3][4];
        FB_UNROLL for (int h = 0; h < height; h++)
            FB_UNROLL for (int g = 0; g < 4; g++)
                total[h][g] = vload(base + row + g * FB_LANES);
        for (int j = 0; j < n_features; j++)
            FB_UNROLL for (int h = 0; h < height; h++)
                FB_UNROLL for (int g = 0; g < 4; g++)
                    total[h][g] +=
                        records[h][at + j] * vload(features + j * FB_TILE + row + g * FB_LANES);
        FB_UNROLL for (int h = 0; h < height; h++)
            FB_UNROLL for (int g = 0; g < 4; g++)
                vstore(scores + h * FB_TILE + row + g * FB_LANES, total[h][g]);
    }
}

static void FB(linear)(const double *features, int n_features, const double *base,
                       const double *const *records, int at, int count, double *scores) {
    int k = 0;
    for (; k + 3 <= count; k += 3, scores += 3 * FB_TILE)
        FB(linear_panel)(features, n_features, base, records + k, at, 3, scores);
    for (; k < count; k++, scores += FB_TILE)
        FB(linear_panel)(features, n_features, base, records + k, at, 1, scores);
}

static void FB(place)(const double *columns, int d, const int32_t *starts, int unseen_at,
                      int32_t *places) {
    for (int j = 0; j < d; j++, columns += FB_TILE, places += FB_TILE) {
        const vec unseen = vsplat(unseen_at + j), size = vsplat(starts[j + 1] - starts[j]);
        double found[FB_TILE];
        for (int row = 0; row < FB_TILE; row += FB_LANES) {
            const vec x = vload(columns + row), whole = (vmax(x, -x) + 0x1p52) - 0x1p52;
            const vec known = vif_less(x, size, x + (double)(FB_PAD + starts[j]), unseen);
            vstore(found + row, vif_equal(x, x, vif_equal(x, whole, known, unseen), vsplat(0.0)));
        }
        for (int row = 0; row < FB_TILE; row++)
            places[row] = (int32_t)found[row];
    }
}

FB_INLINE void FB(look_up_panel)(const int32_t *places, int d, int n_rows,
                                 const double *const *records, const int height,
                                 double *restrict scores) {
    for (int row = 0; row < FB_TILE; row++, places++) {
        double total[5] = {0.0};
        for (int j = 0; j < (row < n_rows ? d : 0); j++)
            FB_UNROLL for (int h = 0; h < height; h++)
                total[h] += records[h][places[j * FB_TILE]];
        FB_UNROLL for (int h = 0; h < height; h++)
            scores[h * FB_TILE + row] = total[h];
    }
}

static void FB(look_up)(const int32_t *places, int d, int n_rows, const double *const *records,
                        int count, double *scores) {
    int k = 0;
    for (; k + 5 <= count; k += 5, scores += 5 * FB_TILE)
        FB(look_up_panel)(places, d, n_rows, records + k, 5, scores);
    for (; k + 2 <= count; k += 2, scores += 2 * FB_TILE)
        FB(look_up_panel)(places, d, n_rows, records + k, 2, scores);
    if (k < count)
        FB(look_up_panel)(places, d, n_rows, records + k, 1, scores);
}

static void FB(add_squares)(double *line, const double *features, int n_features) {
    vec total[FB_TILE / FB_LANES];
    memcpy(total, line, sizeof total);
    for (int j = 0; j < n_features; j++, features += FB_TILE)
        FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
            total[v] += vload(features + v * FB_LANES) * vload(features + v * FB_LANES);
    memcpy(line, total, sizeof total);
}

static void FB(add_rising)(double *line, double a, const double *x, double sign) {
    for (int row = 0; row < FB_TILE; row += FB_LANES) {
        const vec steps = vload(x + row);
        const vec rise = a < 8 ? vlog_rising(vsplat(a), steps, 1) : vlog_rising(vsplat(a), steps, 0);
        vstore(line + row, vload(line + row) + sign * rise);
    }
}

static void FB(add_log1p)(double *line, const double *x, double scale, double factor) {
    for (int row = 0; row < FB_TILE; row += FB_LANES)
        vstore(line + row, vload(line + row) + factor * vlog1p(scale * vload(x + row)));
}

static void FB(rising)(const double *a, const double *x, int length, double *out) {
    for (int at = 0; at < length; at += FB_LANES) {
        const vec steps = vmax(vload(x + at), vsplat(0.0));
        vstore(out + at, vlog_rising(vload(a + at), steps, 1));
    }
}

static const fb_count_kernels FB(count_kernels) = {
    FB(linear), FB(place), FB(look_up), FB(add_squares), FB(add_rising), FB(add_log1p),
    FB(rising),
};
