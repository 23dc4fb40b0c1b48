/* Scores for the families whose statistics are counts. A line holds FB_TILE doubles. */
#ifndef FB_COUNTS_H
#define FB_COUNTS_H

#include "tile.h"

typedef struct {
    /* scores[k] = base + the sum over j of records[k][at + j] * features[j], all lines. */
    void (*linear)(const double *features, int n_features, const double *base,
                   const double *const *records, int at, int count, double *scores);
    /* Where in a record each cell's score is, as lines: FB_PAD + starts[j] + a category's
     * position, 0 for NaN, and unseen_at + j for any other number. */
    void (*place)(const double *columns, int d, const int32_t *starts, int unseen_at,
                  int32_t *places);
    /* scores[k][row] = the sum over j of records[k][places[j][row]]. */
    void (*look_up)(const int32_t *places, int d, int n_rows, const double *const *records,
                    int count, double *scores);
    /* line += the sum of the features' squares */
    void (*add_squares)(double *line, const double *features, int n_features);
    /* line += sign * (log Gamma(a + x) - log Gamma(a)) */
    void (*add_rising)(double *line, double a, const double *x, double sign);
    /* line += factor * log(1 + scale * x) */
    void (*add_log1p)(double *line, const double *x, double scale, double factor);
    /* out = log Gamma(a + x) - log Gamma(a), over a multiple of FB_PAD values. */
    void (*rising)(const double *a, const double *x, int length, double *out);
} fb_count_kernels;

#endif
