/* Products of short lines, and of columns of bits. Lines are padded with zeros to FB_PAD. */
#ifndef FB_LATENT_FEATURES_H
#define FB_LATENT_FEATURES_H

#include <stdint.h>

typedef struct {
    /* out[k] = lines[k] . v, for lines that follow each other. */
    void (*dots)(const double *lines, int count, int length, const double *v, double *out);
    /* out += factor * sum of weights[k] lines[k], for lines that lie `pitch` apart. */
    void (*combine)(const double *lines, int count, int pitch, int length, const double *weights,
                    double factor, double *out);
    /* out += factor * line */
    void (*add)(const double *line, int length, double factor, double *out);
    /* out = line * factors; returns its squared norm. */
    double (*scale)(const double *line, const double *factors, int length, double *out);
    /* The number of bits that are set in both. */
    int64_t (*overlap)(const uint64_t *a, const uint64_t *b, int64_t n_words);
} fb_feature_kernels;

#endif
