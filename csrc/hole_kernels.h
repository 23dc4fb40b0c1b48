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

FB_INLINE vec FB(across)(const double *const *records, ptrdiff_t at) {
    double lanes[FB_LANES];
    FB_UNROLL for (int lane = 0; lane < FB_LANES; lane++)
        lanes[lane] = records[lane][at];
    return vload(lanes);
}

static void FB(means_and_precisions)(const double *const *ellipses, int d, vec *mean,
                                     vec *precision) {
    const int stride = fb_padded(d);
    for (int i = 0; i < d; i++) {
        vec rest = FB(across)(ellipses, FB_PAD + i), *line = precision + AT(i, 0);
        for (int j = 0; j <= i; j++)
            line[j] = FB(across)(ellipses, FB_PAD + (i + 1) * stride + j);
        for (int j = 0; j < i; j++)
            rest -= line[j] * mean[j];
        /* A draw from a very wide prior can have a precision that underflows. */
        line[i] = vmax(line[i], vsplat(1e-140));
        mean[i] = rest / line[i];
    }
    for (int i = 0; i < d; i++) {
        vec *line = precision + AT(i, 0);
        const vec own = line[i];
        for (int j = 0; j <= i; j++)
            line[j] *= own;
        for (int k = i + 1; k < d; k++)
            for (int j = 0; j <= i; j++)
                line[j] += precision[AT(k, i)] * precision[AT(k, j)];
    }
}

/* Returns q, and log det P_mm. `order` lists the m missing columns and then the others. */
FB_INLINE vec FB(eliminate)(const double *row, int d, const int32_t *order, int m, const vec *mean,
                            const vec *precision, vec *block, vec *log_det) {
    vec *offsets = block + AT(m + 1, 0), *last = block + AT(m, 0);
    vec q = vsplat(0.0);
    for (int a = m; a < d; a++) {
        const vec *line = precision + AT(order[a], 0);
        const vec offset = offsets[a - m] = row[order[a]] - mean[order[a]];
        vec before = vsplat(0.0);
        for (int b = m; b < a; b++)
            before += line[order[b]] * offsets[b - m];
        q += offset * (2.0 * before + line[order[a]] * offset);
    }
    for (int a = 0; a < m; a++) {
        const int i = order[a];
        vec pull = vsplat(0.0);
        for (int b = m; b < d; b++)
            pull += precision[i > order[b] ? AT(i, order[b]) : AT(order[b], i)] * offsets[b - m];
        last[a] = pull;
        for (int b = 0; b <= a; b++)
            block[AT(a, b)] = precision[AT(i, order[b])];
    }
    last[m] = q;
    *log_det = vsplat(0.0);
    for (int a = 0; a < m; a++) {
        const vec pivot = vmax(block[AT(a, a)], 1e-15 * precision[AT(order[a], order[a])]);
        const vec inverse = 1.0 / pivot;
        for (int i = a + 1; i <= m; i++) {
            const vec factor = block[AT(i, a)] * inverse;
            for (int j = a + 1; j <= i; j++)
                block[AT(i, j)] -= factor * block[AT(j, a)];
        }
        *log_det += vlog(pivot);
    }
    return vmax(last[m], vsplat(0.0));
}

/* Rewrites the scores of the rows in the mask. The scratch is aligned to a vector, and holds
 * FB_PAD (d + 2)^2 doubles and then FB_TILE (d + 1) integers. */
static void FB(score_with_holes)(const fb_tile *tile, int d, uint32_t mask,
                                 const double *const *ellipses, int count, int student,
                                 double *scores) {
    vec *mean = (vec *)tile->scratch, *precision = mean + d, *block = precision + AT(d, 0);
    int32_t *orders = (int32_t *)(tile->scratch + FB_PAD * (d + 2) * (d + 2));
    for (int r = 0; r < tile->count; r++) {
        const double *row = tile->rows + r * tile->stride;
        int32_t *order = orders + r * (d + 1);
        int m = 0;
        if (!(mask >> r & 1))
            continue;
        for (int j = 0; j < d; j++) {
            order[m] = j;
            m += row[j] != row[j];
        }
        for (int j = 0, at = m; j < d; j++) {
            order[at] = j;
            at += row[j] == row[j];
        }
        order[d] = m;
    }
    for (int first = 0; first < count; first += FB_LANES) {
        const int n_lanes = count - first < FB_LANES ? count - first : FB_LANES;
        const double *group[FB_LANES];
        for (int lane = 0; lane < FB_LANES; lane++)
            group[lane] = ellipses[first + (lane < n_lanes ? lane : 0)];
        FB(means_and_precisions)(group, d, mean, precision);
#define FIELD(name) FB(across)(group, offsetof(fb_ellipse, name) / sizeof(double))
        const vec offset = FIELD(offset), slope = FIELD(slope), curvature = FIELD(curvature);
#undef FIELD
        const vec log_width = vlog(3.14159265358979323846 / (student ? curvature : -slope));
        for (int r = 0; r < FB_TILE; r++) {
            double lanes[FB_LANES] = {0.0};
            if (!(mask >> r & 1))
                continue;
            if (r < tile->count) {
                const int32_t *order = orders + r * (d + 1);
                const double half = 0.5 * order[d];
                vec log_det;
                const vec q = FB(eliminate)(tile->rows + r * tile->stride, d, order, order[d], mean,
                                            precision, block, &log_det);
                const vec shape = student ? (slope + half) * vlog(1.0 + curvature * q) -
                                                vlog_rising(-slope - half, vsplat(half), 1)
                                          : slope * q;
                vstore(lanes, offset + half * log_width - 0.5 * log_det + shape);
            }
            for (int lane = 0; lane < n_lanes; lane++)
                scores[(first + lane) * FB_TILE + r] = lanes[lane];
        }
    }
}

#undef AT
