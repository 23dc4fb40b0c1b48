/* Special functions on the vectors of vector.h. A kernel header includes this once per target. */
#ifndef vlog1p
#define vlog1p FB(vlog1p)
#define vstirling FB(vstirling)
#define vlog_rising FB(vlog_rising)
#define vgroup FB(vgroup)
#define vacross FB(vacross)
#define vproduct FB(vproduct)
#define vmultiply FB(vmultiply)
#define vlog_of FB(vlog_of)
#endif

/* Lists a record for each lane, the first again if there are too few. Returns how many are real. */
FB_INLINE int vgroup(const double *const *records, int count, const double **group) {
    for (int lane = 0; lane < FB_LANES; lane++)
        group[lane] = records[lane < count ? lane : 0];
    return count < FB_LANES ? count : FB_LANES;
}

/* One value of each record of a group. */
FB_INLINE vec vacross(const double *const *records, int64_t at) {
#if FB_LANES == 8
    return (vec){records[0][at], records[1][at], records[2][at], records[3][at],
                 records[4][at], records[5][at], records[6][at], records[7][at]};
#elif FB_LANES == 4
    return (vec){records[0][at], records[1][at], records[2][at], records[3][at]};
#elif FB_LANES == 2
    return (vec){records[0][at], records[1][at]};
#else
    return records[0][at];
#endif
}

/* mantissa 2^exponent, so that one logarithm serves for any number of positive factors. */
typedef struct {
    vec mantissa, exponent;
} vproduct;

FB_INLINE void vmultiply(vproduct *product, vec factor) {
    const vec_bits word = vbits(product->mantissa * factor);
    product->mantissa = vfrom_bits((word & 0x000FFFFFFFFFFFFFu) | 0x3FF0000000000000u);
    product->exponent += vfrom_bits((word >> 52) | 0x4330000000000000u) - (0x1p52 + 1023);
}

FB_INLINE vec vlog_of(vproduct product) {
    return vlog(product.mantissa) + 0.6931471805599453 * product.exponent;
}

/* log(1 + x) for x >= 0; the second term returns what rounding took from 1 + x. */
FB_INLINE vec vlog1p(vec x) {
    const vec sum = 1.0 + x;
    return vlog(sum) + (x - (sum - 1.0)) / sum;
}

/* The tail of Stirling's series for log Gamma(z), exact to rounding from z = 8. */
FB_INLINE vec vstirling(vec z) {
    const vec inverse = 1.0 / z, r = inverse * inverse;
    return inverse * (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 -
           r * (1.0 / 1188 - r * (691.0 / 360360 - r * (1.0 / 156)))))));
}

/* log Gamma(a + x) - log Gamma(a) for x >= 0, without forming either: a may be 1e15. `lift` is
 * needed unless a >= 8. */
FB_INLINE vec vlog_rising(vec a, vec x, const int lift) {
    vec lifted = vsplat(0.0);
    if (lift) {
        vec above = a, below = a + x;
        FB_UNROLL for (int i = 1; i < 8; i++) {
            above *= a + (double)i;
            below *= a + x + (double)i;
        }
        lifted = vlog(above / below);
        a += 8.0;
    }
    return lifted + (a - 0.5) * vlog1p(x / a) + x * (vlog(a + x) - 1.0) +
           (vstirling(a + x) - vstirling(a));
}
