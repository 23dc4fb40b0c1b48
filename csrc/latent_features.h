/* Products of short lines, and of columns of bits. Lines are padded with zeros to FB_PAD. */
#ifndef FB_LATENT_FEATURES_H
#define FB_LATENT_FEATURES_H

#include "tile.h"

#define FB_MOST_ENUMERATED 8

typedef struct {
    double *values;
    int pitch; /* doubles from one line to the next */
} fb_lines;

typedef struct {
    /* out = a b, where b has `count` lines of `length`. a and out have FB_TILE lines. */
    void (*multiply)(fb_lines a, fb_lines b, int count, int length, fb_lines out);
    /* lines[r] = rows[r] * factors - lines[r], with its squared norm in squares[r]. */
    void (*subtract_from)(const double *rows, int n_rows, int length, const double *factors,
                          double *lines, double *squares);
    /* A code of up to FB_MOST_ENUMERATED bits scores fixed[code], plus the row's field for each
     * bit that is set. Writes each row's chance of each bit. */
    void (*enumerate_codes)(fb_lines fields, int n_rows, int n_bits, const double *fixed,
                            double *out);
    /* out[k] = lines[k] . v, for lines that follow each other. */
    void (*dots)(const double *lines, int count, int length, const double *v, double *out);
    /* out += factor * sum of weights[k] lines[k], for lines that lie `pitch` apart. */
    void (*combine)(const double *lines, int count, int pitch, int length, const double *weights,
                    double factor, double *out);
    /* out += factor * line */
    void (*add)(const double *line, int length, double factor, double *out);
    /* out = line * factors */
    void (*scale)(const double *line, const double *factors, int length, double *out);
    /* The number of bits that are set in both. */
    int64_t (*overlap)(const uint64_t *a, const uint64_t *b, int64_t n_words);
} fb_feature_kernels;

/* The start of a line; the processor follows a longer one by itself. */
static inline void fb_prefetch_line(const double *line, int length) {
#ifdef __GNUC__
    for (int at = 0; at < length && at < 16 * FB_PAD; at += FB_PAD)
        __builtin_prefetch(line + at);
#endif
}

#endif
