/* The kernels of markov.h, compiled for each vector target. */
#include "markov.h"

/* Four lines of a tile, FB_LANES rows of each, become four entries in each of those rows' lines. */
FB_INLINE void FB(transpose)(const vec *states, int stride, double *lines) {
#if FB_LANES == 8
    const __m512i pairs[2] = {{0, 1, 8, 9, 2, 3, 10, 11}, {4, 5, 12, 13, 6, 7, 14, 15}};
    FB_UNROLL for (int odd = 0; odd < 2; odd++) {
        const vec first = odd ? _mm512_unpackhi_pd(states[0], states[1])
                              : _mm512_unpacklo_pd(states[0], states[1]);
        const vec second = odd ? _mm512_unpackhi_pd(states[2], states[3])
                               : _mm512_unpacklo_pd(states[2], states[3]);
        FB_UNROLL for (int half = 0; half < 2; half++) {
            const vec rows = _mm512_permutex2var_pd(first, pairs[half], second);
            double *line = lines + (4 * half + odd) * stride;
            _mm256_storeu_pd(line, _mm512_castpd512_pd256(rows));
            _mm256_storeu_pd(line + 2 * stride, _mm512_extractf64x4_pd(rows, 1));
        }
    }
#elif FB_LANES == 1
    memcpy(lines, states, 4 * sizeof(double));
#else
    FB_UNROLL for (int row = 0; row < FB_LANES; row++)
        FB_UNROLL for (int k = 0; k < 4; k++)
            lines[row * stride + k] = states[k][row];
#endif
}

static double FB(spread)(const double *restrict scores, int count, const fb_square *shape,
                         int as_logs, double *restrict lines) {
    const int n_states = shape->n_states, stride = shape->stride;
    double peaks[FB_TILE];
    for (int row = 0; row < FB_TILE; row += FB_LANES) {
        vec peak = vsplat(-INFINITY);
        for (int k = 0; k < n_states; k++)
            peak = vmax(vload(scores + k * FB_TILE + row), peak);
        vstore(peaks + row, peak);
    }
    for (int k = 0; k < n_states; k += 4)
        for (int row = 0; row < count; row += FB_LANES) {
            vec odds[4];
            FB_UNROLL for (int next = 0; next < 4; next++) {
                const int state = k + next < n_states ? k + next : k;
                const vec gap = vload(scores + state * FB_TILE + row) - vload(peaks + row);
                odds[next] = vmax(gap, vsplat(FB_LOG_FAINTEST));
            }
            if (!as_logs)
                FB_UNROLL for (int next = 0; next < 4; next++)
                    odds[next] = vexp(odds[next]);
            FB(transpose)(odds, stride, lines + row * stride + k);
        }
    vec total = vsplat(0.0);
    for (int row = count; row < FB_TILE; row++)
        peaks[row] = 0.0;
    for (int row = 0; row < FB_TILE; row += FB_LANES)
        total += vload(peaks + row);
    return vsum(total);
}

/* ---- One step ---- */

/* A term of the product with the matrix. A tagged log has the state that it comes from in the last
 * byte of its significand, so that one max finds both the best score and its origin. */
FB_INLINE vec FB(term)(double value, vec line, int state, const int form) {
    if (form != FB_TAGGED_LOGS)
        return form == FB_LOGS ? value + line : value * line;
    return vfrom_bits((vbits(value + line) & ~(uint64_t)255) | (uint64_t)state);
}

FB_INLINE vec FB(join)(vec a, vec b, const int form) {
    return form == FB_ODDS ? a + b : vmax(a, b);
}

/* Four running results for each vector keep the chain of dependent additions short. */
FB_INLINE void FB(product_panel)(const double *values, int count, const double *matrix, int stride,
                                 const int width, const int form, double *out) {
    vec part[4][3];
    FB_UNROLL for (int p = 0; p < 4; p++)
        FB_UNROLL for (int v = 0; v < width; v++)
            part[p][v] = FB(term)(values[p], vload(matrix + p * stride + v * FB_LANES), p, form);
    for (int k = 4; k < count; k += 4)
        FB_UNROLL for (int p = 0; p < 4; p++)
            FB_UNROLL for (int v = 0; v < width; v++) {
                const vec line = vload(matrix + (k + p) * stride + v * FB_LANES);
                part[p][v] =
                    FB(join)(FB(term)(values[k + p], line, k + p, form), part[p][v], form);
            }
    FB_UNROLL for (int v = 0; v < width; v++)
        vstore(out + v * FB_LANES, FB(join)(FB(join)(part[0][v], part[1][v], form),
                                            FB(join)(part[2][v], part[3][v], form), form));
}

FB_INLINE void FB(product)(const double *values, const fb_square *matrix, const int form,
                           double *out) {
    const int count = matrix->n_states, stride = matrix->stride;
    int at = 0;
    for (; at + 3 * FB_LANES <= stride; at += 3 * FB_LANES)
        FB(product_panel)(values, count, matrix->lines + at, stride, 3, form, out + at);
    if (at + 2 * FB_LANES == stride)
        FB(product_panel)(values, count, matrix->lines + at, stride, 2, form, out + at);
    else if (at < stride)
        FB(product_panel)(values, count, matrix->lines + at, stride, 1, form, out + at);
}

#if FB_LANES >= 4
/* When a line is one vector, the whole recursion stays in registers. Its speed is its latency, so
 * the odds join the matrix, which need not wait for the previous step. */
FB_INLINE vec FB(step_in_registers)(vec now, const double *odds, const vec *matrix,
                                    const int form) {
    const int plain = form == FB_ODDS ? FB_ODDS : FB_LOGS;
    vec part[FB_LANES];
    FB_UNROLL for (int k = 0; k < FB_LANES; k++)
        part[k] = FB(term)(now[k], FB(term)(odds[k], matrix[k], k, plain), k, form);
    FB_UNROLL for (int half = FB_LANES / 2; half > 0; half /= 2)
        FB_UNROLL for (int k = 0; k < half; k++)
            part[k] = FB(join)(part[k], part[k + half], form);
    return part[0];
}
#endif

/* The last byte of each lane. */
FB_INLINE void FB(store_origins)(vec_bits tagged, uint8_t *origins) {
#if FB_LANES == 8
    _mm_storel_epi64((__m128i *)origins, _mm512_cvtepi64_epi8((__m512i)tagged));
#elif FB_LANES == 4
    const __m128i low = _mm256_castsi256_si128((__m256i)tagged);
    const __m128i high = _mm256_extracti128_si256((__m256i)tagged, 1);
    const __m128i words = (__m128i)_mm_shuffle_ps((__m128)low, (__m128)high, 0x88);
    const int32_t bytes = _mm_cvtsi128_si32(_mm_shuffle_epi8(words, _mm_set1_epi32(0x0C080400)));
    memcpy(origins, &bytes, sizeof bytes);
#else
    uint64_t words[FB_LANES];
    memcpy(words, &tagged, sizeof words);
    FB_UNROLL for (int lane = 0; lane < FB_LANES; lane++)
        origins[lane] = (uint8_t)words[lane];
#endif
}

/* ---- Sums over paths ---- */

/* No predicted entry is below FB_RAREST of the total, so the first vouches for all. */
#define IS_LARGE(predicted) ((predicted)[0] > 1e-15 * FB_RAREST)

static double FB(normalise)(double *line, int stride) {
    double total = 0.0;
    for (int k = 0; k < stride; k++)
        total += line[k];
    for (int at = 0; at < stride; at += FB_LANES)
        vstore(line + at, vload(line + at) * (1.0 / total));
    return log(total);
}

/* Steps lie `step` doubles apart. `kept` receives the predicted lines or the filtered ones. */
FB_INLINE double FB(filter_in_memory)(const fb_square *matrix, double *predicted,
                                      const double *odds, int n_steps, int step,
                                      const int keep_predicted, double *kept) {
    const int stride = matrix->stride;
    double log_scale = 0.0, filtered[256];
    for (int t = 0; t < n_steps; t++, odds += step, kept += step) {
        for (int k = 0; k < stride; k += FB_LANES) {
            const vec now = vload(predicted + k), seen = now * vload(odds + k);
            vstore(filtered + k, seen);
            vstore(kept + k, keep_predicted ? now : seen);
        }
        FB(product)(filtered, matrix, FB_ODDS, predicted);
        if (!IS_LARGE(predicted))
            log_scale += FB(normalise)(predicted, stride);
    }
    return log_scale + FB(normalise)(predicted, stride);
}

static double FB(filter)(const fb_square *matrix, double *predicted, double *odds, int n_steps) {
#if FB_LANES >= 4
    if (matrix->stride == FB_LANES) {
        double log_scale = 0.0;
        for (int t = 0; t < n_steps;) {
            vec lines[FB_LANES], now = vload(predicted);
            memcpy(lines, matrix->lines, sizeof lines);
            do
                now = FB(step_in_registers)(now, odds + t * FB_LANES, lines, FB_ODDS);
            while (++t < n_steps && IS_LARGE(now));
            vstore(predicted, now);
            log_scale += FB(normalise)(predicted, FB_LANES);
        }
        return log_scale;
    }
#endif
    return FB(filter_in_memory)(matrix, predicted, odds, n_steps, matrix->stride, 0, odds);
}

static void FB(filter_both_ways)(const fb_square *matrix, const fb_square *transposed,
                                 double *predicted, double *later, const double *odds, int n_steps,
                                 double *before, double *after) {
    const int stride = matrix->stride, last = (n_steps - 1) * stride;
#if FB_LANES >= 4
    if (stride == FB_LANES) {
        for (int at = 0; at <= last;) {
            vec lines[FB_LANES], columns[FB_LANES], now = vload(predicted), then = vload(later);
            memcpy(lines, matrix->lines, sizeof lines);
            memcpy(columns, transposed->lines, sizeof columns);
            do {
                vstore(before + at, now);
                vstore(after + last - at, then * vload(odds + last - at));
                now = FB(step_in_registers)(now, odds + at, lines, FB_ODDS);
                then = FB(step_in_registers)(then, odds + last - at, columns, FB_ODDS);
            } while ((at += FB_LANES) <= last && IS_LARGE(now) && IS_LARGE(then));
            vstore(predicted, now);
            vstore(later, then);
            FB(normalise)(predicted, FB_LANES);
            FB(normalise)(later, FB_LANES);
        }
        return;
    }
#endif
    FB(filter_in_memory)(matrix, predicted, odds, n_steps, stride, 1, before);
    FB(filter_in_memory)(transposed, later, odds + last, n_steps, -stride, 0, after + last);
}

FB_INLINE double FB(dot)(const double *a, const double *b, int stride) {
    vec total = vload(a) * vload(b);
    for (int at = FB_LANES; at < stride; at += FB_LANES)
        total += vload(a + at) * vload(b + at);
    return vsum(total);
}

static void FB(add_products)(const fb_square *shape, const double *restrict a,
                             const double *restrict b, int n_steps, const int32_t *columns,
                             int width, double *restrict out) {
    const int n_states = shape->n_states, stride = shape->stride;
    for (int t = 0; t < n_steps; t++, a += stride, b += stride, out += width) {
        const double share = 1.0 / FB(dot)(a, b, stride);
        for (int k = 0; k < n_states; k++)
            out[columns[k]] += a[k] * b[k] * share;
    }
}

/* ---- Random paths ---- */

static int FB(draw_last)(const double *filtered, int n_states, fb_stream *stream) {
    double point = 0.0;
    int state = 0;
    for (int k = 0; k < n_states; k++)
        point += filtered[k];
    point *= fb_uniform(stream);
    while (state < n_states - 1 && (point -= filtered[state]) > 0.0)
        state++;
    return state;
}

/* The state at a step, given the state at the next. */
FB_INLINE int FB(draw_before)(const fb_square *transposed, const double *filtered, int next,
                              fb_stream *stream) {
    const double *into = transposed->lines + next * transposed->stride;
    const double point = fb_uniform(stream) * FB(dot)(filtered, into, transposed->stride);
    double running = filtered[next] * into[next];
    int passed = 0;
    /* Staying comes first: where it is usual, the branch predictor runs ahead of the sums. */
    if (point < running || transposed->n_states == 1)
        return next;
    for (int other = 0; other < transposed->n_states - 2; other++) {
        const int k = other + (other >= next);
        running += filtered[k] * into[k];
        passed += point >= running;
    }
    return passed + (passed >= next);
}

#if FB_LANES >= 4
/* Filters, and meanwhile draws each step's state for every possible next state, a lane each. That
 * work fills the recursion's idle cycles, and leaves the way back free of arithmetic and branches.
 * `filtered` receives the last filtered line. */
FB_INLINE double FB(draw_origins)(const fb_square *matrix, double *predicted, const double *odds,
                                  int n_steps, fb_stream *stream, uint8_t *origins,
                                  double *filtered) {
    double log_scale = 0.0;
    for (int t = 0; t < n_steps;) {
        vec lines[FB_LANES], running[FB_LANES], now = vload(predicted), last;
        memcpy(lines, matrix->lines, sizeof lines);
        do {
            const double *seen = odds + t * FB_LANES;
            vec_bits passed = {0};
            running[0] = now[0] * (seen[0] * lines[0]);
            FB_UNROLL for (int k = 1; k < FB_LANES; k++)
                running[k] = running[k - 1] + now[k] * (seen[k] * lines[k]);
            const vec point = fb_uniform(stream) * running[FB_LANES - 1];
            FB_UNROLL for (int k = 0; k < FB_LANES - 1; k++)
                passed += vbits(running[k] - point) >> 63;
            FB(store_origins)(passed, origins + t * FB_LANES);
            last = now;
            now = FB(step_in_registers)(now, seen, lines, FB_ODDS);
        } while (++t < n_steps && IS_LARGE(now));
        vstore(filtered, last * vload(odds + (t - 1) * FB_LANES));
        vstore(predicted, now);
        log_scale += FB(normalise)(predicted, FB_LANES);
    }
    return log_scale;
}
#endif

static double FB(draw_path)(const fb_square *matrix, const fb_square *transposed,
                            double *predicted, double *odds, int n_steps, int after,
                            fb_stream *shared_stream, uint8_t *origins, int32_t *path,
                            int64_t *counts) {
    const int stride = matrix->stride;
    fb_stream stream = *shared_stream;
    double *last = odds + (n_steps - 1) * stride, log_scale;
    int t = n_steps - 1, state = after;
#if FB_LANES >= 4
    if (stride == FB_LANES) {
        last = predicted + stride;
        log_scale = FB(draw_origins)(matrix, predicted, odds, n_steps, &stream, origins, last);
    } else
#endif
    {
        log_scale = FB(filter)(matrix, predicted, odds, n_steps);
        origins = NULL;
    }
    *shared_stream = stream;
    if (state < 0)
        path[t--] = state = FB(draw_last)(last, matrix->n_states, shared_stream);
    for (stream = *shared_stream; t >= 0; t--) {
        const int next = state;
        path[t] = state = origins ? origins[t * FB_LANES + next]
                                  : FB(draw_before)(transposed, odds + t * stride, next, &stream);
        counts[next * stride + state]++;
    }
    *shared_stream = stream;
    return log_scale;
}

/* ---- The best path ---- */

/* Scores are recentred at every call, so short runs keep their last byte insignificant. */
static void FB(maximise)(const fb_square *log_matrix, double *predicted, const double *log_odds,
                         int n_steps, uint8_t *origins, double *scores) {
    const int stride = log_matrix->stride;
#if FB_LANES >= 4
    if (stride == FB_LANES) {
        vec lines[FB_LANES], now = vload(predicted), seen = now;
        memcpy(lines, log_matrix->lines, sizeof lines);
        for (int at = 0; at < n_steps * FB_LANES; at += FB_LANES) {
            seen = now + vload(log_odds + at);
            const vec tagged = FB(step_in_registers)(now, log_odds + at, lines, FB_TAGGED_LOGS);
            FB(store_origins)(vbits(tagged), origins + at);
            now = FB(step_in_registers)(now, log_odds + at, lines, FB_LOGS);
        }
        vstore(scores, seen);
        vstore(predicted, now);
    } else
#endif
        for (int at = 0; at < n_steps * stride; at += stride) {
            for (int k = 0; k < stride; k += FB_LANES)
                vstore(scores + k, vload(predicted + k) + vload(log_odds + at + k));
            FB(product)(scores, log_matrix, FB_TAGGED_LOGS, predicted);
            for (int k = 0; k < stride; k += FB_LANES)
                FB(store_origins)(vbits(vload(predicted + k)), origins + at + k);
        }
    /* The first state is within log FB_RAREST of the best. The extra 1 keeps scores off zero,
     * where a tag would make a subnormal number. */
    const double centre = predicted[0] - log(FB_RAREST) + 1.0;
    for (int k = 0; k < stride; k += FB_LANES)
        vstore(predicted + k, vload(predicted + k) - centre);
}

static const fb_markov_kernels FB(markov_kernels) = {
    FB(spread), FB(filter), FB(filter_both_ways), FB(add_products), FB(draw_path), FB(maximise),
};

#undef IS_LARGE
