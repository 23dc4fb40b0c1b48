/* Sparse rows of counts against Dirichlet weights, compiled for each vector target. Rows differ in
 * their outcomes, so a vector's lanes hold components. */
#include "tile.h"
#include "vector_special.h"

#ifndef FB_BAG
#define FB_BAG
/* A row's cells in the tile. The first two are addresses in a CSR matrix. */
typedef struct {
    double outcomes, counts, length, trials, log_base;
} fb_bag;

static inline const fb_bag *fb_bag_at(const fb_tile *tile, int row) {
    return (const fb_bag *)(tile->rows + row * tile->stride);
}
static inline const int32_t *fb_outcomes(const fb_bag *bag) {
    return (const int32_t *)(uintptr_t)bag->outcomes;
}
static inline const double *fb_counts(const fb_bag *bag) {
    return (const double *)(uintptr_t)bag->counts;
}
#endif

/* log_base + the sum of log Gamma(weight + count) - log Gamma(weight). The weights follow a
 * record's header. */
static void FB(score_bags)(const fb_tile *tile, const double *const *records, int count,
                           double *scores) {
    /* Up to 4, a count's factors are weight * on + step: no branch depends on it. */
    static const double on[5][4] = {{0}, {1}, {1, 1}, {1, 1, 1}, {1, 1, 1, 1}};
    static const double step[5][4] = {
        {1, 1, 1, 1}, {0, 1, 1, 1}, {0, 1, 1, 1}, {0, 1, 2, 1}, {0, 1, 2, 3},
    };
    memset(scores, 0, sizeof(double) * FB_TILE * count);
    for (int first = 0; first < count; first += FB_LANES) {
        const double *group[FB_LANES];
        const int n_lanes = vgroup(records + first, count - first, group);
        for (int row = 0; row < tile->count; row++) {
            const fb_bag *bag = fb_bag_at(tile, row);
            const int32_t *outcomes = fb_outcomes(bag);
            const double *counts = fb_counts(bag);
            vproduct product = {vsplat(1.0), vsplat(0.0)};
            vec total = vsplat(bag->log_base);
            double lanes[FB_LANES];
            for (int at = 0, length = (int)bag->length; at < length; at++) {
                const vec weight = vacross(group, FB_PAD + outcomes[at]);
                const int n = counts[at] <= 4 ? (int)counts[at] : 0;
                if (n == counts[at])
                    vmultiply(&product, ((weight * on[n][0] + step[n][0]) *
                                         (weight * on[n][1] + step[n][1])) *
                                        ((weight * on[n][2] + step[n][2]) *
                                         (weight * on[n][3] + step[n][3])));
                else
                    total += vlog_rising(weight, vsplat(counts[at]), 1);
            }
            vstore(lanes, total + vlog_of(product));
            for (int lane = 0; lane < n_lanes; lane++)
                scores[(first + lane) * FB_TILE + row] = lanes[lane];
        }
    }
}
