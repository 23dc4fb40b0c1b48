/* Elliptical densities of rows with missing cells, compiled for each vector target.
 *
 * With precision P, a row's offset from the mean e (zero where missing) and g = (P e)_missing,
 * integrating out m cells lowers q = e' P e by g' inv(P_mm) g, and multiplies the density by
 *
 *     (pi / -slope)^(m/2) / sqrt(det P_mm)                                   for a normal,
 *     (pi (1 + c q) / c)^(m/2) Gamma(-slope - m/2) / Gamma(-slope) / sqrt(det P_mm)  for a Student.
 *
 * Rows differ in their holes, so a vector's lanes hold components, not rows. */
#include <stddef.h>

#include "matrix.h"
#include "vector_special.h"

/* Lower triangles are packed by lines. */
#define AT(i, j) ((i) * ((i) + 1) / 2 + (j))

/* Bit r is set where row r has a hole. The lanes past the tile's count are included. */
static uint32_t FB(rows_with_holes)(const double *columns, int d) {
    vec sums[FB_TILE / FB_LANES], all = vsplat(0.0);
    double lanes[FB_TILE];
    uint32_t mask = 0;
    FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
        sums[v] = vsplat(0.0);
    for (int j = 0; j < d; j++)
        FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
            sums[v] += vload(columns + j * FB_TILE + v * FB_LANES);
    FB_UNROLL for (int v = 0; v < FB_TILE / FB_LANES; v++)
        all += sums[v];
    if (!isnan(vsum(all)))
        return 0;
    memcpy(lanes, sums, sizeof lanes);
    for (int row = 0; row < FB_TILE; row++)
        mask |= (uint32_t)(lanes[row] != lanes[row]) << row;
    return mask;
}

/* The precision is a whole d x d matrix. `lower` has room for the whitener. */
static void FB(means_and_precisions)(const double *const *ellipses, int d, vec *restrict mean,
                                     vec *restrict precision, vec *restrict lower) {
    const int stride = fb_padded(d);
    for (int i = 0; i < d; i++) {
        vec rest = vacross(ellipses, FB_PAD + i), *line = lower + AT(i, 0);
        for (int j = 0; j <= i; j++)
            line[j] = vacross(ellipses, FB_PAD + (i + 1) * stride + j);
        for (int j = 0; j < i; j++)
            rest -= line[j] * mean[j];
        /* A draw from a very wide prior can have a precision that underflows. */
        line[i] = vmax(line[i], vsplat(1e-140));
        mean[i] = rest / line[i];
    }
    /* A panel may run past the diagonal. What it sums there is not stored. */
    for (int i = 0; i < d; i++) {
        for (int j = 0; j <= i; j += 4) {
            vec total[4];
            FB_UNROLL for (int h = 0; h < 4; h++)
                total[h] = vsplat(0.0);
            for (int k = i; k < d; k++)
                FB_UNROLL for (int h = 0; h < 4; h++)
                    total[h] += lower[AT(k, i)] * lower[AT(k, j) + h];
            FB_UNROLL for (int h = 0; h < 4; h++)
                if (j + h <= i)
                    precision[i * d + j + h] = precision[(j + h) * d + i] = total[h];
        }
    }
}

/* e' P e, from P's lower triangle, four lines at a time. */
FB_INLINE vec FB(quadratic)(const vec *precision, int d, const vec *e) {
    vec half = vsplat(0.0);
    int i = 0;
    for (; i < d % 4; i++) {
        vec total = 0.5 * precision[i * d + i] * e[i];
        for (int j = 0; j < i; j++)
            total += precision[i * d + j] * e[j];
        half += total * e[i];
    }
    for (; i < d; i += 4) {
        const vec *lines = precision + i * d;
        vec total[4];
        FB_UNROLL for (int h = 0; h < 4; h++) {
            total[h] = 0.5 * lines[h * d + i + h] * e[i + h];
            FB_UNROLL for (int j = 0; j < h; j++)
                total[h] += lines[h * d + i + j] * e[i + j];
        }
        for (int j = 0; j < i; j++)
            FB_UNROLL for (int h = 0; h < 4; h++)
                total[h] += lines[h * d + j] * e[j];
        half += (total[0] * e[i] + total[1] * e[i + 1]) + (total[2] * e[i + 2] + total[3] * e[i + 3]);
    }
    return 2.0 * half;
}

typedef struct {
    vec q;
    vproduct det; /* of P_mm */
} FB(marginal);

/* `order` lists the m missing columns. */
FB_INLINE FB(marginal) FB(eliminate)(const double *row, int d, const int32_t *order, const int m,
                                     const vec *mean, const vec *precision, vec *restrict block) {
    vec *offsets = block + AT(m + 1, 0), *last = block + AT(m, 0);
    for (int j = 0; j < d; j++)
        offsets[j] = row[j] - mean[j];
    for (int a = 0; a < m; a++)
        offsets[order[a]] = vsplat(0.0);
    const vec q = FB(quadratic)(precision, d, offsets);
    for (int a = 0; a < m; a++) {
        const int i = order[a];
        vec pull = vsplat(0.0);
        for (int j = 0; j < d; j++)
            pull += precision[i * d + j] * offsets[j];
        last[a] = pull;
        for (int b = 0; b <= a; b++)
            block[AT(a, b)] = precision[i * d + order[b]];
    }
    last[m] = q;
    vproduct det = {vsplat(1.0), vsplat(0.0)};
    for (int a = 0; a < m; a++) {
        const vec pivot = vmax(block[AT(a, a)], 1e-15 * precision[order[a] * (d + 1)]);
        const vec inverse = 1.0 / pivot;
        for (int i = a + 1; i <= m; i++) {
            const vec factor = block[AT(i, a)] * inverse;
            for (int j = a + 1; j <= i; j++)
                block[AT(i, j)] -= factor * block[AT(j, a)];
        }
        vmultiply(&det, pivot);
    }
    return (FB(marginal)){vmax(last[m], vsplat(0.0)), det};
}

/* Rewrites the scores of the rows in the mask. The scratch is aligned to a vector, and holds
 * (d + 2) (3 d + 3) / 2 vectors of FB_PAD doubles, and then FB_TILE (d + 1) integers. */
static void FB(score_with_holes)(const fb_tile *tile, int d, uint32_t mask,
                                 const double *const *ellipses, int count, int student,
                                 double *scores) {
    vec *mean = (vec *)tile->scratch, *precision = mean + d, *block = precision + d * d;
    int32_t *orders = (int32_t *)(tile->scratch + FB_PAD * ((d + 2) * (3 * d + 3) / 2));
    /* The rows go in order of their count of holes, which keeps the loops predictable. */
    int listed[FB_TILE], n_holes[FB_TILE], n_listed = 0;
    for (int r = 0; r < tile->count; r++) {
        const double *row = tile->rows + r * tile->stride;
        int m = 0, at = n_listed;
        if (!(mask >> r & 1))
            continue;
        for (int j = 0; j < d; j++) {
            orders[r * (d + 1) + m] = j;
            m += row[j] != row[j];
        }
        for (n_listed++; at > 0 && n_holes[at - 1] > m; at--)
            listed[at] = listed[at - 1], n_holes[at] = n_holes[at - 1];
        listed[at] = r, n_holes[at] = m;
    }
    for (int k = 0; k < count; k++)
        for (int r = tile->count; r < FB_TILE; r++)
            scores[k * FB_TILE + r] = 0.0;
    for (int first = 0; first < count && n_listed; first += FB_LANES) {
        const double *group[FB_LANES];
        const int n_lanes = vgroup(ellipses + first, count - first, group);
        FB(means_and_precisions)(group, d, mean, precision, block);
#define FIELD(name) vacross(group, offsetof(fb_ellipse, name) / sizeof(double))
        const vec offset = FIELD(offset), slope = FIELD(slope), curvature = FIELD(curvature);
#undef FIELD
        const vec log_width = vlog(3.14159265358979323846 / (student ? curvature : -slope));
        FB(marginal) found[FB_TILE];
        for (int at = 0; at < n_listed; at++) {
#define ELIMINATE(m)                                                                              \
    FB(eliminate)(tile->rows + listed[at] * tile->stride, d, orders + listed[at] * (d + 1), m,    \
                  mean, precision, block)
            const int m = n_holes[at];
            found[at] = m == 1 ? ELIMINATE(1) : m == 2 ? ELIMINATE(2) : ELIMINATE(m);
#undef ELIMINATE
        }
        vec height = offset;
        for (int at = 0; at < n_listed; at++) {
            const double half = 0.5 * n_holes[at];
            double lanes[FB_LANES];
            if (at == 0 || n_holes[at] != n_holes[at - 1]) {
                height = offset + half * log_width;
                if (student)
                    height -= vlog_rising(-slope - half, vsplat(half), 1);
            }
            const vec q = found[at].q, log_det = vlog_of(found[at].det);
            const vec shape = student ? (slope + half) * vlog(1.0 + curvature * q) : slope * q;
            vstore(lanes, height - 0.5 * log_det + shape);
            for (int lane = 0; lane < n_lanes; lane++)
                scores[(first + lane) * FB_TILE + listed[at]] = lanes[lane];
        }
    }
}

#undef AT
