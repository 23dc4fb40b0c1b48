/* The kernels of axes.h, compiled for each vector target. */
#include "axes.h"
#include "vector_special.h"

#define SEEN(x, value) vif_equal(x, x, value, vsplat(0.0))

FB_INLINE void FB(add_cells)(const double *row, int d, double weight, const int removes,
                             double *stats) {
    double *weights = fb_line(stats, FB_WEIGHTS, d), *origins = fb_line(stats, FB_ORIGINS, d);
    double *sums = fb_line(stats, FB_SUMS, d), *squares = fb_line(stats, FB_SQUARES, d);
    const vec zero = vsplat(0.0);
    for (int at = 0; at < d; at += FB_LANES) {
        const vec x = vload(row + at), before = vload(weights + at);
        const vec origin = vif_equal(before, zero, SEEN(x, x), vload(origins + at));
        const vec delta = SEEN(x, x - origin), after = before + SEEN(x, vsplat(weight));
        const vec sum = vload(sums + at) + weight * delta;
        const vec square = vload(squares + at) + weight * delta * delta;
        vstore(weights + at, after);
        vstore(origins + at, origin);
        vstore(sums + at, removes ? vif_equal(after, zero, zero, sum) : sum);
        vstore(squares + at, removes ? vif_equal(after, zero, zero, square) : square);
    }
}

static void FB(add_row)(const double *row, int d, double weight, double *stats) {
    FB(add_cells)(row, d, weight, 1, stats);
}

static void FB(accumulate)(const fb_tile *tile, int d, const int32_t *labels, double *table,
                           int size) {
    for (int r = 0; r < tile->count; r++) {
        double *stats = table + (size_t)labels[r] * size;
        FB(add_cells)(tile->rows + r * tile->stride, d, 1.0, 0, stats);
        stats[0] += 1.0;
    }
}

static void FB(merge)(double *into, const double *other, int d) {
#define FROM(record, line) vload(fb_line(record, line, d) + at)
    for (int at = 0; at < d; at += FB_LANES) {
        const vec weight = FROM(into, FB_WEIGHTS), added = FROM(other, FB_WEIGHTS);
        const vec theirs = FROM(other, FB_ORIGINS), sum = FROM(other, FB_SUMS);
        const vec origin = vif_equal(weight, vsplat(0.0), theirs, FROM(into, FB_ORIGINS));
        const vec gap = theirs - origin, moved = sum + added * gap;
        vstore(fb_line(into, FB_SQUARES, d) + at,
               FROM(into, FB_SQUARES) + (FROM(other, FB_SQUARES) + gap * (sum + moved)));
        vstore(fb_line(into, FB_SUMS, d) + at, FROM(into, FB_SUMS) + moved);
        vstore(fb_line(into, FB_ORIGINS, d) + at, origin);
        vstore(fb_line(into, FB_WEIGHTS, d) + at, weight + added);
    }
#undef FROM
}

/* The loops that every score shares: over records, and over groups of four vectors of rows. */
#define EACH_GROUP                                                      \
    for (int k = 0; k < count; k++)                                     \
        for (int row = 0; row < FB_TILE; row += 4 * FB_LANES)
#define EACH_VECTOR FB_UNROLL for (int g = 0; g < 4; g++)
#define CELLS(j) vload(columns + (j) * FB_TILE + row + g * FB_LANES)
#define OF(line, j) fb_line(records[k], line, d)[j]
#define WHITE(x, j) (OF(FB_DIAGONAL, j) * (x) - OF(FB_BIAS, j))
#define WRITE(value) vstore(scores + k * FB_TILE + row + g * FB_LANES, value)

static void FB(score_normal)(const double *columns, int d, const double *const *records, int count,
                             double *scores) {
    EACH_GROUP {
        vec total[4];
        EACH_VECTOR total[g] = vsplat(0.0);
        for (int j = 0; j < d; j++)
            EACH_VECTOR {
                const vec x = CELLS(j), z = WHITE(x, j);
                total[g] += SEEN(x, OF(FB_TERMS, j) - 0.5 * z * z);
            }
        EACH_VECTOR WRITE(total[g]);
    }
}

static void FB(score_students)(const double *columns, int d, const double *const *records,
                               int count, double *scores) {
    EACH_GROUP {
        vec total[4];
        EACH_VECTOR total[g] = vsplat(0.0);
        for (int j = 0; j < d; j++)
            EACH_VECTOR {
                const vec x = CELLS(j), z = WHITE(x, j);
                const vec shape = vlog(1.0 + OF(FB_ROUNDING, j) + z * z);
                total[g] += SEEN(x, OF(FB_TERMS, j) + OF(FB_SLOPES, j) * shape);
            }
        EACH_VECTOR WRITE(total[g]);
    }
}

/* Columns with one slope share a logarithm. Returns whether their products stayed in range. */
FB_INLINE int FB(score_products)(const double *columns, int d, const double *const *records,
                                 int count, double *scores) {
    vec largest = vsplat(0.0);
    EACH_GROUP {
        const fb_ellipse *header = (const fb_ellipse *)records[k];
        vec total[4], product[4];
        EACH_VECTOR total[g] = vsplat(0.0);
        for (int first = 0; first < d; first += 24) {
            EACH_VECTOR product[g] = vsplat(1.0);
            for (int j = first; j < d && j < first + 24; j++)
                EACH_VECTOR {
                    const vec z = WHITE(CELLS(j), j);
                    product[g] *= (1.0 + OF(FB_ROUNDING, j)) + z * z;
                }
            EACH_VECTOR {
                largest = vmax(product[g], largest);
                total[g] += vlog(product[g]);
            }
        }
        EACH_VECTOR WRITE(header->offset + header->slope * total[g]);
    }
    return vsum(largest) < 1e300;
}

static void FB(score_whole_students)(const double *columns, int d, const double *const *records,
                                     int count, double *scores) {
    for (int k = 0; k < count; k++, scores += FB_TILE)
        if (((const fb_ellipse *)records[k])->slope == 0 ||
            !FB(score_products)(columns, d, records + k, 1, scores))
            FB(score_students)(columns, d, records + k, 1, scores);
}

static void FB(score_spherical)(const double *columns, int d, const double *const *records,
                                int count, double *scores) {
    EACH_GROUP {
        const double half_dof = ((const fb_ellipse *)records[k])->curvature;
        vec total[4], q[4], half_seen[4];
        EACH_VECTOR total[g] = q[g] = half_seen[g] = vsplat(0.0);
        for (int j = 0; j < d; j++)
            EACH_VECTOR {
                const vec x = CELLS(j), z = WHITE(x, j);
                q[g] = vif_equal(x, x, q[g] + (OF(FB_ROUNDING, j) + z * z), q[g]);
                total[g] = vif_equal(x, x, total[g] + OF(FB_TERMS, j), total[g]);
                half_seen[g] = vif_equal(x, x, half_seen[g] + 0.5, half_seen[g]);
            }
        for (int g = 0; g < 4; g++)
            WRITE(total[g] + vlog_rising(vsplat(half_dof), half_seen[g], half_dof < 8) -
                  (half_dof + half_seen[g]) * vlog1p(q[g]));
    }
}

/* For an extreme member the difference can round to zero or below. */
static double FB(score_member)(const double *row, int d, const double *seat) {
#define FROM(line) vload(fb_line(seat, line, d) + at)
    vec total = vsplat(0.0);
    for (int at = 0; at < d; at += FB_LANES) {
        const vec x = vload(row + at), z = FROM(FB_DIAGONAL) * x - FROM(FB_BIAS);
        const vec rest = 1.0 - FROM(FB_ROUNDING) - FROM(FB_MEMBER_PULL) * z * z;
        const vec shape = vlog(vmax(rest, vsplat(1e-16)));
        total += SEEN(x, FROM(FB_MEMBER_TERMS) - (FROM(FB_SLOPES) + 1.0) * shape);
    }
    return vsum(total);
#undef FROM
}

static const fb_axes_kernels FB(axes_kernels) = {
    FB(add_row),        FB(accumulate),      FB(merge),        FB(score_normal),
    FB(score_whole_students), FB(score_students), FB(score_spherical), FB(score_member),
};

#undef SEEN
#undef EACH_GROUP
#undef EACH_VECTOR
#undef CELLS
#undef OF
#undef WHITE
#undef WRITE
