/* A vector of FB_LANES doubles, with exp and log. each_target.h includes this once per target.
 * + - * / work on vectors, and between a vector and a scalar. */
#ifndef vec
#define vec FB(vec)
#define vec_bits FB(vec_bits)
#define vload FB(vload)
#define vstore FB(vstore)
#define vsplat FB(vsplat)
#define vbits FB(vbits)
#define vfrom_bits FB(vfrom_bits)
#define vif_less FB(vif_less)
#define vif_equal FB(vif_equal)
#define vmax FB(vmax)
#define vsum FB(vsum)
#define vexp FB(vexp)
#define vlog FB(vlog)
#endif

#if FB_LANES == 1
typedef double vec;
typedef uint64_t vec_bits;
#else
typedef double vec __attribute__((vector_size(8 * FB_LANES)));
typedef uint64_t vec_bits __attribute__((vector_size(8 * FB_LANES)));
#endif

FB_INLINE vec vload(const double *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

FB_INLINE void vstore(double *to, vec value) { memcpy(to, &value, sizeof value); }

FB_INLINE vec vsplat(double value) { return value - (vec){0}; }

FB_INLINE vec_bits vbits(vec value) {
    vec_bits word;
    memcpy(&word, &value, sizeof word);
    return word;
}

FB_INLINE vec vfrom_bits(vec_bits word) {
    vec value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Lane by lane: a < b ? yes : no. */
FB_INLINE vec vif_less(vec a, vec b, vec yes, vec no) {
#if FB_LANES == 1
    return a < b ? yes : no;
#elif FB_LANES == 8 /* GCC expands the generic form's mask register back into a vector */
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes);
#else
    const vec_bits mask = (vec_bits)(a < b);
    return vfrom_bits((mask & vbits(yes)) | (~mask & vbits(no)));
#endif
}

/* Lane by lane: a == b ? yes : no. With a = b it tells numbers from NaN. */
FB_INLINE vec vif_equal(vec a, vec b, vec yes, vec no) {
#if FB_LANES == 1
    return a == b ? yes : no;
#elif FB_LANES == 8
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ), no, yes);
#else
    const vec_bits mask = (vec_bits)(a == b);
    return vfrom_bits((mask & vbits(yes)) | (~mask & vbits(no)));
#endif
}

/* The larger of each pair, and b where either is NaN. */
FB_INLINE vec vmax(vec a, vec b) {
#if FB_LANES == 8
    return _mm512_max_pd(a, b);
#elif FB_LANES == 4
    return _mm256_max_pd(a, b);
#else
    return vif_less(b, a, a, b);
#endif
}

FB_INLINE double vsum(vec value) {
#if FB_LANES == 8
    return _mm512_reduce_add_pd(value);
#elif FB_LANES == 4
    return (value[0] + value[2]) + (value[1] + value[3]);
#elif FB_LANES == 2
    return value[0] + value[1];
#else
    return value;
#endif
}

/* exp(x) for x <= 709. Below -600, and for NaN, it is 0: that keeps products of the result clear
 * of subnormal numbers, which are slow. x = k log 2 + r, and exp(r) is a Taylor polynomial. */
FB_INLINE vec vexp(vec x) {
    const vec lowest = vsplat(-600.0), clamped = vmax(x, lowest);
    const vec shifted = clamped * 1.4426950408889634 + 0x1.8p52; /* k lands in the low bits */
    const vec k = shifted - 0x1.8p52;
    const vec r = (clamped - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33;
    const vec r2 = r * r;
    const vec even = 1.0 / 2 + r2 * (1.0 / 24 + r2 * (1.0 / 720 + r2 * (1.0 / 40320 +
                     r2 * (1.0 / 3628800 + r2 * (1.0 / 479001600)))));
    const vec odd = 1.0 + r2 * (1.0 / 6 + r2 * (1.0 / 120 + r2 * (1.0 / 5040 +
                    r2 * (1.0 / 362880 + r2 * (1.0 / 39916800)))));
    const vec power = 1.0 + r * (odd + r * even);
    return vif_less(lowest, x, vfrom_bits(vbits(power) + (vbits(shifted) << 52)), vsplat(0.0));
}

/* log(x) for positive normal x. x = 2^k m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
FB_INLINE vec vlog(vec x) {
    const uint64_t root_half = 0x3FE6A09E667F3BCDu, one = 0x3FF0000000000000u;
    const vec_bits moved = vbits(x) + (one - root_half);
    const vec k = vfrom_bits((moved >> 52) | 0x4330000000000000u) - (0x1p52 + 1023);
    const vec m = vfrom_bits((moved & 0x000FFFFFFFFFFFFFu) + root_half);
    const vec s = (m - 1.0) / (m + 1.0), s2 = s * s, s4 = s2 * s2;
    const vec even = 2.0 + s4 * (2.0 / 5 + s4 * (2.0 / 9 + s4 * (2.0 / 13 + s4 * (2.0 / 17))));
    const vec odd = 2.0 / 3 + s4 * (2.0 / 7 + s4 * (2.0 / 11 + s4 * (2.0 / 15 + s4 * (2.0 / 19))));
    return k * 0.6931471805599453 + s * (even + s2 * odd);
}
