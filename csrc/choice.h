/* From log scores to categorical draws, for a tile of rows at a time. */
#ifndef FB_CHOICE_H
#define FB_CHOICE_H

#include "tile.h"

typedef struct {
    double peak[FB_TILE];  /* the largest weighted score of each row */
    double total[FB_TILE]; /* the sum of its odds */
} fb_scale;

typedef struct {
    /* odds[k][row] = exp(scores[k][row] + log_weights[k] - peak[row]); odds may be scores.
     * Covers the whole tile, or the FB_PAD rows from `first`. */
    void (*exponentiate)(const double *scores, const double *log_weights, int count, double *odds,
                         fb_scale *scale);
    void (*exponentiate_part)(const double *scores, const double *log_weights, int count,
                              int first, double *odds, fb_scale *scale);
    /* The first k at which the running sum of a row's odds reaches its threshold. */
    void (*pick)(const double *odds, int count, const double *thresholds, int32_t *picks);
    /* The k with the largest scores[k][row] + log_weights[k], the first of any that tie. */
    void (*best)(const double *scores, const double *log_weights, int count, int32_t *picks);
    /* One line of scores becomes -inf for the rows whose slice lies above the visibility. */
    void (*hide)(double *line, const double *slices, double visibility);
    /* line += factor * other, over one line. */
    void (*add_scaled)(double *line, const double *other, double factor);
    /* In place, over a multiple of FB_PAD values; see vexp and vlog for the domains. */
    void (*exp)(double *values, int length);
    void (*log)(double *values, int length);
} fb_choice_kernels;

#endif
