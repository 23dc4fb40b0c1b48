/* One pass over a long column: its fingerprint, and its sums. */

#ifndef FB_DIGEST_SUMS
#define FB_DIGEST_SUMS
/* Of x - shift, with weights 1 / sd^2. `least` is of x itself. */
typedef struct {
    double weight, sum, squares, log_sd, variance, least;
    uint64_t digest;
} fb_column_sums;
#endif

/* Two rounds of a 32 x 32 bit multiply, which every vector unit has. Sums of these are integers, so
 * every target gives the same. Adding 0 turns -0 into 0, and a missing cell counts for nothing. */
FB_INLINE uint64_t FB(scrambled)(double value) {
    const double plain = value + 0.0;
    uint64_t word;
    memcpy(&word, &plain, sizeof word);
    word ^= 0x9E3779B97F4A7C15u;
    word += (uint64_t)(uint32_t)word * (uint32_t)(word >> 32);
    word ^= (word >> 29) ^ 0xBF58476D1CE4E5B9u;
    word += (uint64_t)(uint32_t)word * (uint32_t)(word >> 32);
    return value == value ? word : 0;
}

static void FB(add_scrambled)(const double *restrict rows, int64_t n_rows, int64_t n_columns,
                              uint64_t *restrict totals) {
    if (n_columns == 1) {
        uint64_t total = 0;
        for (int64_t row = 0; row < n_rows; row++)
            total += FB(scrambled)(rows[row]);
        totals[0] += total;
        return;
    }
    for (int64_t row = 0; row < n_rows; row++)
        for (int64_t column = 0; column < n_columns; column++)
            totals[column] += FB(scrambled)(rows[row * n_columns + column]);
}

/* For a multiple of 8 values. sd may be NULL. */
static void FB(add_sums)(const double *x, const double *sd, int64_t count, double shift,
                         fb_column_sums *sums) {
    vec weight = vsplat(0.0), sum = weight, squares = weight, log_sd = weight, variance = weight;
    vec most = vsplat(-INFINITY);
    for (int64_t start = 0; start < count; start += 128) {
        const int64_t stop = start + 128 < count ? start + 128 : count;
        for (int64_t at = start; at < stop; at += FB_LANES) {
            const vec value = vload(x + at), gap = value - shift;
#ifdef __GNUC__
            __builtin_prefetch(x + at + 512);
#endif
            most = vmax(-value, most);
            if (sd) {
                const vec bar = vload(sd + at), square = bar * bar, own = 1.0 / square;
                weight += own, variance += square, log_sd += vlog(bar);
                sum += own * gap, squares += own * gap * gap;
            } else {
                sum += gap, squares += gap * gap;
            }
        }
        FB(add_scrambled)(x + start, stop - start, 1, &sums->digest);
    }
    double lanes[FB_LANES];
    vstore(lanes, most);
    for (int lane = 0; lane < FB_LANES; lane++)
        sums->least = fmin(sums->least, -lanes[lane]);
    sums->weight += sd ? vsum(weight) : count;
    sums->variance += sd ? vsum(variance) : count;
    sums->sum += vsum(sum), sums->squares += vsum(squares), sums->log_sd += vsum(log_sd);
}
