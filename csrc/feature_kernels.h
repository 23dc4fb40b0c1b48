/* The kernels of latent_features.h, compiled for each vector target. */
#include "latent_features.h"

FB_INLINE void FB(dot_lines)(const double *lines, const int count, int length, const double *v,
                             double *out) {
    vec total[4];
    FB_UNROLL for (int k = 0; k < count; k++)
        total[k] = vsplat(0.0);
    for (int at = 0; at < length; at += FB_LANES)
        FB_UNROLL for (int k = 0; k < count; k++)
            total[k] += vload(lines + (size_t)k * length + at) * vload(v + at);
    FB_UNROLL for (int k = 0; k < count; k++)
        out[k] = vsum(total[k]);
}

static void FB(dots)(const double *lines, int count, int length, const double *v, double *out) {
    int k = 0;
    for (; k + 4 <= count; k += 4)
        FB(dot_lines)(lines + (size_t)k * length, 4, length, v, out + k);
    for (; k < count; k++)
        FB(dot_lines)(lines + (size_t)k * length, 1, length, v, out + k);
}

FB_INLINE void FB(combine_vectors)(const double *lines, int count, int pitch,
                                   const double *weights, double factor, const int width,
                                   double *out) {
    vec total[4];
    FB_UNROLL for (int v = 0; v < width; v++)
        total[v] = vsplat(0.0);
    for (int k = 0; k < count; k++)
        FB_UNROLL for (int v = 0; v < width; v++)
            total[v] += weights[k] * vload(lines + (size_t)k * pitch + v * FB_LANES);
    FB_UNROLL for (int v = 0; v < width; v++)
        vstore(out + v * FB_LANES, vload(out + v * FB_LANES) + factor * total[v]);
}

static void FB(combine)(const double *lines, int count, int pitch, int length,
                        const double *weights, double factor, double *out) {
    int at = 0;
    for (; at + 4 * FB_LANES <= length; at += 4 * FB_LANES)
        FB(combine_vectors)(lines + at, count, pitch, weights, factor, 4, out + at);
    for (; at < length; at += FB_LANES)
        FB(combine_vectors)(lines + at, count, pitch, weights, factor, 1, out + at);
}

static void FB(add)(const double *line, int length, double factor, double *out) {
    for (int at = 0; at < length; at += FB_LANES)
        vstore(out + at, vload(out + at) + factor * vload(line + at));
}

static void FB(scale)(const double *line, const double *factors, int length, double *out) {
    for (int at = 0; at < length; at += FB_LANES)
        vstore(out + at, vload(line + at) * vload(factors + at));
}

static void FB(multiply)(fb_lines a, fb_lines b, int count, int length, fb_lines out) {
    for (size_t first = 0; first < FB_TILE; first += 8)
        for (int at = 0; at < length; at += FB_LANES) {
            const double *weights = a.values + first * a.pitch;
            vec total[8];
            FB_UNROLL for (int r = 0; r < 8; r++)
                total[r] = vsplat(0.0);
            for (size_t k = 0; k < (size_t)count; k++) {
                const vec line = vload(b.values + k * b.pitch + at);
                FB_UNROLL for (size_t r = 0; r < 8; r++)
                    total[r] += weights[r * a.pitch + k] * line;
            }
            FB_UNROLL for (size_t r = 0; r < 8; r++)
                vstore(out.values + (first + r) * out.pitch + at, total[r]);
        }
}

static void FB(subtract_from)(const double *rows, int n_rows, int length, const double *factors,
                              double *lines, double *squares) {
    for (int r = 0; r < n_rows; r++, rows += length, lines += length) {
        vec total = vsplat(0.0);
        for (int at = 0; at < length; at += FB_LANES) {
            const vec rest = vload(rows + at) * vload(factors + at) - vload(lines + at);
            vstore(lines + at, rest);
            total += rest * rest;
        }
        squares[r] = vsum(total);
    }
}

/* A row to each lane. */
static void FB(enumerate_codes)(fb_lines fields, int n_rows, int n_bits, const double *fixed,
                                double *out) {
    for (int first = 0; first < n_rows; first += FB_LANES) {
        const int count = n_rows - first < FB_LANES ? n_rows - first : FB_LANES;
        double lanes[FB_MOST_ENUMERATED][FB_LANES] = {{0}};
        vec terms[1 << FB_MOST_ENUMERATED], peak = vsplat(fixed[0]);
        for (int r = 0; r < count; r++)
            for (int k = 0; k < n_bits; k++)
                lanes[k][r] = fields.values[(first + r) * fields.pitch + k];
        terms[0] = vsplat(0.0);
        for (int k = 0; k < n_bits; k++)
            for (int code = 1 << k; code < 2 << k; code++) {
                terms[code] = terms[code - (1 << k)] + vload(lanes[k]);
                peak = vmax(terms[code] + fixed[code], peak);
            }
        for (int code = 0; code < 1 << n_bits; code++)
            terms[code] = vexp(terms[code] + fixed[code] - peak);
        for (int k = n_bits - 1; k >= 0; k--) {
            vec total = vsplat(0.0);
            for (int code = 1 << k; code < 2 << k; code++) {
                total += terms[code];
                terms[code - (1 << k)] += terms[code];
            }
            vstore(lanes[k], total);
        }
        for (int k = 0; k < n_bits; k++) {
            vstore(lanes[k], vload(lanes[k]) / terms[0]);
            for (int r = 0; r < count; r++)
                out[(first + r) * n_bits + k] = lanes[k][r];
        }
    }
}

/* Compilers turn this sum of bit fields into the target's own instruction, where it has one. */
static int64_t FB(overlap)(const uint64_t *a, const uint64_t *b, int64_t n_words) {
    int64_t total = 0;
    for (int64_t at = 0; at < n_words; at++) {
        uint64_t word = a[at] & b[at];
        word -= (word >> 1) & 0x5555555555555555u;
        word = (word & 0x3333333333333333u) + ((word >> 2) & 0x3333333333333333u);
        word = (word + (word >> 4)) & 0x0F0F0F0F0F0F0F0Fu;
        total += (int64_t)((word * 0x0101010101010101u) >> 56);
    }
    return total;
}

static const fb_feature_kernels FB(feature_kernels) = {
    FB(multiply), FB(subtract_from), FB(enumerate_codes), FB(dots),
    FB(combine),  FB(add),           FB(scale),           FB(overlap),
};
