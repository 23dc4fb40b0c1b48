/* The vector targets, and which of them this processor can run. */
#ifndef FB_TARGET_H
#define FB_TARGET_H

enum { FB_SCALAR, FB_BASELINE, FB_AVX2, FB_AVX512 };

/* FB(name) is the name of a kernel's copy for the target being compiled. */
#define FB(name) FB_JOIN(name, FB_LANES)
#define FB_JOIN(name, lanes) FB_JOIN_EXPANDED(name, lanes)
#define FB_JOIN_EXPANDED(name, lanes) name##_x##lanes

/* FB_PICK(name, target) is the address of one target's copy of a function or a table. */
#if defined(__GNUC__) && defined(__x86_64__)
#define FB_PICK(name, target)                                                       \
    ((target) == FB_AVX512 ? &name##_x8 : (target) == FB_AVX2 ? &name##_x4 :        \
     (target) == FB_BASELINE ? &name##_x2 : &name##_x1)
static inline int fb_widest_target(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return FB_BASELINE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? FB_AVX512
                                                                                   : FB_AVX2;
}
#elif defined(__GNUC__)
#define FB_PICK(name, target) ((target) == FB_BASELINE ? &name##_x2 : &name##_x1)
static inline int fb_widest_target(void) { return FB_BASELINE; }
#else
#define FB_PICK(name, target) (&name##_x1)
static inline int fb_widest_target(void) { return FB_SCALAR; }
#endif

#ifdef __GNUC__
#define FB_INLINE static inline __attribute__((always_inline))
#define FB_UNROLL _Pragma("GCC unroll 16")
#else
#define FB_INLINE static inline
#define FB_UNROLL
#endif

#endif
