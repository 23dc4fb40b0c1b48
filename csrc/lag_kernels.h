/* Sums of lagged products, for autocorrelations. Included by each_target.h. */
#ifndef FB_LAG_BLOCK
#include <stddef.h>
#define FB_LAG_BLOCK 8
#endif

/* Adds sum_t x[t] x[t + lag] to sums[lag], for the block of lags that begins at `first`. */
static void FB(fb_add_lagged)(const double *x, ptrdiff_t length, ptrdiff_t first, double *sums) {
    vec totals[FB_LAG_BLOCK];
    for (int k = 0; k < FB_LAG_BLOCK; k++)
        totals[k] = vsplat(0.0);
    ptrdiff_t t = 0;
    for (; t + first + FB_LAG_BLOCK + FB_LANES <= length; t += FB_LANES) {
        const vec here = vload(x + t);
        for (int k = 0; k < FB_LAG_BLOCK; k++)
            totals[k] += here * vload(x + t + first + k);
    }
    for (int k = 0; k < FB_LAG_BLOCK; k++) {
        double total = vsum(totals[k]);
        for (ptrdiff_t rest = t; rest + first + k < length; rest++)
            total += x[rest] * x[rest + first + k];
        sums[first + k] += total;
    }
}
