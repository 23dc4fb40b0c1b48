/* The kernels of matrix.h, compiled for each vector target. */
#include "matrix.h"

/* Vectors of rows whitened at once: four lines of W times this many fill half the registers. */
#if FB_LANES == 8 || defined(__aarch64__)
#define GROUP 4
#else
#define GROUP 2
#endif

/* The start of the vector that holds element j. */
#define FLOOR(j) ((j) / FB_LANES * FB_LANES)

/* ---- Scores ---- */

/* q += the squares of lines first .. first + height - 1 of W x - bias. */
FB_INLINE void FB(whiten_panel)(const double *columns, const double *bias, const double *whitener,
                                int stride, int first, const int height, vec *q) {
    const double *lines = whitener + first * stride;
    vec z[4][GROUP];
    FB_UNROLL for (int h = 0; h < height; h++)
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            z[h][g] = vsplat(bias[first + h]);
    for (int k = 0; k < first; k++)
        FB_UNROLL for (int h = 0; h < height; h++)
            FB_UNROLL for (int g = 0; g < GROUP; g++)
                z[h][g] -= lines[h * stride + k] * vload(columns + k * FB_TILE + g * FB_LANES);
    FB_UNROLL for (int k = 0; k < height; k++)
        FB_UNROLL for (int h = k; h < height; h++)
            FB_UNROLL for (int g = 0; g < GROUP; g++)
                z[h][g] -= lines[h * stride + first + k] *
                           vload(columns + (first + k) * FB_TILE + g * FB_LANES);
    FB_UNROLL for (int h = 0; h < height; h++)
        FB_UNROLL for (int g = 0; g < GROUP; g++)
            q[g] += z[h][g] * z[h][g];
}

/* The short panel comes first, where the triangle is narrow. */
FB_INLINE void FB(score_with_head)(const double *columns, int d, const int head,
                                   const double *const *ellipses, int count, const int student,
                                   double *restrict scores) {
    const int stride = fb_padded(d);
    for (int k = 0; k < count; k++, scores += FB_TILE) {
        const fb_ellipse *ellipse = (const fb_ellipse *)ellipses[k];
        const double *bias = fb_bias(ellipse), *whitener = bias + stride;
        for (int row = 0; row < FB_TILE; row += GROUP * FB_LANES) {
            vec q[GROUP];
            FB_UNROLL for (int g = 0; g < GROUP; g++)
                q[g] = vsplat(0.0);
            FB(whiten_panel)(columns + row, bias, whitener, stride, 0, head, q);
            for (int first = head; first < d; first += 4)
                FB(whiten_panel)(columns + row, bias, whitener, stride, first, 4, q);
            FB_UNROLL for (int g = 0; g < GROUP; g++) {
                const vec shape = student ? vlog(1.0 + ellipse->curvature * q[g]) : q[g];
                vstore(scores + row + g * FB_LANES, ellipse->offset + ellipse->slope * shape);
            }
        }
    }
}

FB_INLINE void FB(score_ellipses)(const double *columns, int d, const double *const *ellipses,
                                  int count, const int student, double *scores) {
    switch (d % 4) {
    case 1: FB(score_with_head)(columns, d, 1, ellipses, count, student, scores); break;
    case 2: FB(score_with_head)(columns, d, 2, ellipses, count, student, scores); break;
    case 3: FB(score_with_head)(columns, d, 3, ellipses, count, student, scores); break;
    default: FB(score_with_head)(columns, d, 4, ellipses, count, student, scores);
    }
}

static void FB(score_normal)(const double *columns, int d, const double *const *ellipses,
                             int count, double *scores) {
    FB(score_ellipses)(columns, d, ellipses, count, 0, scores);
}

static void FB(score_student)(const double *columns, int d, const double *const *ellipses,
                              int count, double *scores) {
    FB(score_ellipses)(columns, d, ellipses, count, 1, scores);
}

static void FB(score_axes)(const double *columns, int d, const double *const *ellipses, int count,
                           double *restrict scores) {
    for (int k = 0; k < count; k++, scores += FB_TILE) {
        const fb_ellipse *ellipse = (const fb_ellipse *)ellipses[k];
        const double *bias = fb_bias(ellipse), *diagonal = fb_whitener(ellipse, d);
        for (int row = 0; row < FB_TILE; row += 4 * FB_LANES) {
            vec q[4];
            FB_UNROLL for (int g = 0; g < 4; g++)
                q[g] = vsplat(0.0);
            for (int j = 0; j < d; j++) {
                const double *column = columns + j * FB_TILE + row;
                FB_UNROLL for (int g = 0; g < 4; g++) {
                    const vec z = diagonal[j] * vload(column + g * FB_LANES) - bias[j];
                    q[g] += z * z;
                }
            }
            FB_UNROLL for (int g = 0; g < 4; g++)
                vstore(scores + row + g * FB_LANES, ellipse->offset + ellipse->slope * q[g]);
        }
    }
}

static double FB(distance)(const double *row, int d, const fb_ellipse *transposed) {
    const int stride = fb_padded(d);
    const double *bias = fb_bias(transposed), *lines = bias + stride;
    vec q = vsplat(0.0);
    for (int at = 0; at < d; at += FB_LANES) {
        const int reach = at + FB_LANES < d ? at + FB_LANES : d;
        vec z = vload(bias + at);
        for (int k = 0; k < reach; k++)
            z -= row[k] * vload(lines + k * stride + at);
        q += z * z;
    }
    return vsum(q);
}

/* ---- Statistics ---- */

/* line += factor * other, from the vector at `start` to element `stop`. */
FB_INLINE void FB(add_line)(double *line, const double *other, double factor, int start,
                            int stop) {
    for (int at = start; at < stop; at += FB_LANES)
        vstore(line + at, vload(line + at) + factor * vload(other + at));
}

/* Adds `rank` rows in one pass over the scatter matrix. */
FB_INLINE void FB(add_rows)(const double *const *rows, const double *weights, const int rank,
                            int d, fb_moments *moments, double *restrict deltas) {
    const int stride = fb_padded(d);
    double *origin = fb_origin(moments), *sum = origin + stride, *scatter = sum + stride;
    if (moments->count == 0)
        for (int j = 0; j < d; j++)
            origin[j] = rows[0][j];
    for (int at = 0; at < d; at += FB_LANES) {
        const int reach = at + FB_LANES < d ? at + FB_LANES : d;
        vec weighted[4], total = vload(sum + at);
        FB_UNROLL for (int r = 0; r < rank; r++) {
            const vec delta = vload(rows[r] + at) - vload(origin + at);
            vstore(deltas + r * stride + at, delta);
            total += weighted[r] = weights[r] * delta;
        }
        vstore(sum + at, total);
        for (int j = 0; j < reach; j++) {
            vec cell = vload(scatter + j * stride + at);
            FB_UNROLL for (int r = 0; r < rank; r++)
                cell += deltas[r * stride + j] * weighted[r];
            vstore(scatter + j * stride + at, cell);
        }
    }
    FB_UNROLL for (int r = 0; r < rank; r++)
        moments->weight += weights[r];
}

static void FB(add_row)(const double *row, int d, double count, double weight,
                        fb_moments *moments, double *scratch) {
    FB(add_rows)(&row, &weight, 1, d, moments, scratch);
    moments->count += count;
}

FB_INLINE void FB(accumulate_singly)(const fb_tile *tile, const int d, const int32_t *labels,
                                     const double *weights, double *table, int size) {
    const int count = tile->count, stride = tile->stride;
    const double *row = tile->rows;
    double *scratch = tile->scratch;
    for (int r = 0; r < count; r++, row += stride) {
        fb_moments *moments = (fb_moments *)(table + (size_t)labels[r] * size);
        const double weight = weights ? weights[r] : 1.0;
        FB(add_rows)(&row, &weight, 1, d, moments, scratch);
        moments->count += 1;
    }
}

/* A large scatter matrix lives outside the first cache, so rows that share one go together. */
static void FB(accumulate_grouped)(const fb_tile *tile, int d, const int32_t *labels,
                                   const double *weights, double *table, int size) {
    uint32_t done = 0;
    for (int first = 0; first < tile->count; first++) {
        if (done >> first & 1)
            continue;
        fb_moments *moments = (fb_moments *)(table + (size_t)labels[first] * size);
        const double *rows[4];
        double group_weights[4];
        int rank = 0;
        for (int r = first; r < tile->count && rank < 4; r++) {
            if (labels[r] == labels[first]) {
                done |= (uint32_t)1 << r;
                rows[rank] = tile->rows + r * tile->stride;
                group_weights[rank++] = weights ? weights[r] : 1.0;
            }
        }
        switch (rank) {
        case 1: FB(add_rows)(rows, group_weights, 1, d, moments, tile->scratch); break;
        case 2: FB(add_rows)(rows, group_weights, 2, d, moments, tile->scratch); break;
        case 3: FB(add_rows)(rows, group_weights, 3, d, moments, tile->scratch); break;
        case 4: FB(add_rows)(rows, group_weights, 4, d, moments, tile->scratch);
        }
        moments->count += rank;
    }
}

static void FB(accumulate)(const fb_tile *tile, int d, const int32_t *labels,
                           const double *weights, double *table, int size) {
    switch (d) {
    case 1: FB(accumulate_singly)(tile, 1, labels, weights, table, size); break;
    case 2: FB(accumulate_singly)(tile, 2, labels, weights, table, size); break;
    case 3: FB(accumulate_singly)(tile, 3, labels, weights, table, size); break;
    case 4: FB(accumulate_singly)(tile, 4, labels, weights, table, size); break;
    default:
        if (d <= 16)
            FB(accumulate_singly)(tile, d, labels, weights, table, size);
        else
            FB(accumulate_grouped)(tile, d, labels, weights, table, size);
    }
}

/* Moving the origin by -gap turns sums (w, s, S) into (w, s + w gap, S + gap s' + (s + w gap) gap'). */
static void FB(merge)(fb_moments *into, const fb_moments *other, int d, double *scratch) {
    const int stride = fb_padded(d);
    if (into->count == 0) {
        memcpy(into, other, sizeof(double) * fb_moments_size(d));
        return;
    }
    const double *sum = fb_sum(other, d);
    double *gap = scratch, *moved = scratch + stride;
    for (int at = 0; at < d; at += FB_LANES) {
        vstore(gap + at, vload(fb_origin(other) + at) - vload(fb_origin(into) + at));
        vstore(moved + at, vload(sum + at) + other->weight * vload(gap + at));
    }
    FB(add_line)(fb_sum(into, d), moved, 1.0, 0, d);
    for (int j = 0; j < d; j++) {
        double *line = fb_scatter(into, d) + j * stride;
        const double *added = fb_scatter(other, d) + j * stride;
        for (int at = FLOOR(j); at < d; at += FB_LANES)
            vstore(line + at, vload(line + at) + (vload(added + at) + gap[j] * vload(sum + at) +
                                                  moved[j] * vload(gap + at)));
    }
    into->count += other->count;
    into->weight += other->weight;
}

static void FB(centre)(const fb_moments *moments, int d, const double *base, double *matrix,
                       double *mean) {
    const int stride = fb_padded(d);
    const double *sum = fb_sum(moments, d), *scatter = fb_scatter(moments, d);
    const double inverse = moments->weight > 0 ? 1.0 / moments->weight : 0.0;
    for (int at = 0; at < d; at += FB_LANES)
        vstore(mean + at, vload(fb_origin(moments) + at) + inverse * vload(sum + at));
    for (int j = 0; j < d; j++) {
        const double share = sum[j] * inverse;
        for (int at = FLOOR(j); at < d; at += FB_LANES) {
            const vec centred = vload(scatter + j * stride + at) - share * vload(sum + at);
            vstore(matrix + j * stride + at, centred + vload(base + j * stride + at));
        }
    }
}

/* ---- Triangular factors ---- */

/* Gaussian elimination on [matrix | I], a whole line at a time. */
static double FB(factor)(double *restrict matrix, int d, double *restrict whitener) {
    static const double unit[2 * FB_PAD] = {[FB_PAD] = 1.0};
    const int stride = fb_padded(d);
    double log_det = 0.0, product = 1.0;
    for (int j = 0; j < d; j++)
        for (int at = 0; at < stride; at += FB_LANES)
            vstore(whitener + j * stride + at,
                   at == FLOOR(j) ? vload(unit + FB_PAD - (j - at)) : vsplat(0.0));
    for (int j = 0; j < d; j++) {
        const double *pivot_line = matrix + j * stride;
        double *line = whitener + j * stride;
        /* Rounding can leave a pivot that should be tiny at or below zero. */
        const double pivot = pivot_line[j] > 0 ? pivot_line[j] : 0x1p-500 - pivot_line[j];
        const double inverse = 1.0 / pivot, root = sqrt(inverse);
        for (int i = j + 1; i < d; i++) {
            const double factor = -pivot_line[i] * inverse;
            FB(add_line)(matrix + i * stride, pivot_line, factor, FLOOR(i), d);
            FB(add_line)(whitener + i * stride, line, factor, 0, j + 1);
        }
        for (int at = 0; at <= j; at += FB_LANES)
            vstore(line + at, root * vload(line + at));
        if (product > 1e-100 && product < 1e100 && pivot > 1e-100 && pivot < 1e100) {
            product *= pivot;
        } else {
            log_det += log(product);
            product = pivot;
        }
    }
    return log_det + log(product);
}

static void FB(apply)(const double *whitener, int d, const double *v, double *out) {
    const int stride = fb_padded(d);
    for (int j = 0; j < d; j++) {
        const double *line = whitener + j * stride;
        vec total = vsplat(0.0);
        double tail = 0.0;
        int at = 0;
        for (; at + FB_LANES <= j + 1; at += FB_LANES)
            total += vload(line + at) * vload(v + at);
        for (int k = at; k <= j; k++)
            tail += line[k] * v[k];
        out[j] = at ? tail + vsum(total) : tail;
    }
}

/* With u = W v and t_j = 1 + weight (u_0^2 + .. + u_j^2), line j of the new whitener is
 * sqrt(t_{j-1} / t_j) (W_j - weight u_j / t_{j-1} sum_{k<j} u_k W_k). M + weight v v' is never
 * formed, so a huge v cannot swamp M. */
static double FB(stretch)(double *whitener, int d, const double *v, double weight,
                          double *scratch) {
    const int stride = fb_padded(d);
    double *u = scratch, *running = scratch + stride, before = 1.0;
    FB(apply)(whitener, d, v, u);
    for (int at = 0; at < d; at += FB_LANES)
        vstore(running + at, vsplat(0.0));
    for (int j = 0; j < d; j++) {
        double *line = whitener + j * stride;
        const double after = before + weight * u[j] * u[j];
        const double pull = weight * u[j] / before, shrink = sqrt(before / after);
        for (int at = 0; at <= j; at += FB_LANES) {
            const vec old = vload(line + at), sum = vload(running + at);
            vstore(line + at, shrink * (old - pull * sum));
            vstore(running + at, sum + u[j] * old);
        }
        before = after;
    }
    return log(before);
}

static void FB(premultiply)(double *whitener, int d, const double *lower) {
    const int stride = fb_padded(d);
    for (int j = d - 1; j >= 0; j--) {
        for (int at = 0; at <= j; at += FB_LANES) {
            vec total = vsplat(0.0);
            for (int k = at; k <= j; k++)
                total += lower[j * stride + k] * vload(whitener + k * stride + at);
            vstore(whitener + j * stride + at, total);
        }
    }
}

static const fb_matrix_kernels FB(matrix_kernels) = {
    FB(score_normal), FB(score_student), FB(score_axes),  FB(distance),
    FB(accumulate),   FB(add_row),       FB(merge),       FB(centre),
    FB(factor),       FB(stretch),       FB(premultiply), FB(apply),
};

#undef GROUP
#undef FLOOR
