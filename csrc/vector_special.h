/* Special functions on the vectors of vector.h. A kernel header includes this once per target. */
#ifndef vlog1p
#define vlog1p FB(vlog1p)
#define vstirling FB(vstirling)
#define vlog_rising FB(vlog_rising)
#endif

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
