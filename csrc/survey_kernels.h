/* One pass over a column's values, compiled for each vector target. */
#ifndef FB_SURVEY
#define FB_SURVEY
/* `fraction` is the largest distance of a value from a whole number. NaN counts only as missing. */
typedef struct {
    double low, high, total, n_missing, fraction;
} fb_survey;
#endif

/* Adds a multiple of 2 * FB_PAD values, which need not be aligned. */
static void FB(survey)(const char *values, int length, fb_survey *survey) {
    vec depth[2], high[2], total[2], missing[2], fraction[2];
    const vec zero = vsplat(0.0);
    FB_UNROLL for (int g = 0; g < 2; g++) {
        depth[g] = vsplat(-survey->low);
        high[g] = vsplat(survey->high);
        fraction[g] = vsplat(survey->fraction);
        total[g] = missing[g] = zero;
    }
    for (int at = 0; at < length; at += 2 * FB_LANES) {
        FB_UNROLL for (int g = 0; g < 2; g++) {
            vec x;
            memcpy(&x, values + (at + g * FB_LANES) * sizeof(double), sizeof x);
            const vec size = vmax(x, -x), rest = size - ((size + 0x1p52) - 0x1p52);
            depth[g] = vmax(-x, depth[g]);
            high[g] = vmax(x, high[g]);
            fraction[g] = vmax(vmax(rest, -rest), fraction[g]);
            total[g] += vif_equal(x, x, x, zero);
            missing[g] += vif_equal(x, x, zero, vsplat(1.0));
        }
    }
    double lanes[3][FB_LANES];
    vstore(lanes[0], -vmax(depth[0], depth[1]));
    vstore(lanes[1], vmax(high[0], high[1]));
    vstore(lanes[2], vmax(fraction[0], fraction[1]));
    for (int lane = 0; lane < FB_LANES; lane++) {
        survey->low = lanes[0][lane] < survey->low ? lanes[0][lane] : survey->low;
        survey->high = lanes[1][lane] > survey->high ? lanes[1][lane] : survey->high;
        survey->fraction = lanes[2][lane] > survey->fraction ? lanes[2][lane] : survey->fraction;
    }
    survey->total += vsum(total[0] + total[1]);
    survey->n_missing += vsum(missing[0] + missing[1]);
}
