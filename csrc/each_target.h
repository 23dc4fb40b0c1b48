/* Compiles the header named by FB_KERNELS once for each vector target:
 *
 *     #define FB_KERNELS "topic_kernels.h"
 *     #include "each_target.h"
 *
 * That header has no include guard, is written in terms of vector.h, and wraps each name that it
 * defines in FB(). FB_PICK then selects a copy. Use once in a translation unit. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "target.h"

#define FB_LANES 1
#include "vector.h"
#include FB_KERNELS
#undef FB_LANES

#ifdef __GNUC__
#define FB_LANES 2
#include "vector.h"
#include FB_KERNELS
#undef FB_LANES
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif
#define FB_LANES 4
#include "vector.h"
#include FB_KERNELS
#undef FB_LANES

#ifdef __clang__
#pragma clang attribute pop
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq")
#endif
#define FB_LANES 8
#include "vector.h"
#include FB_KERNELS
#undef FB_LANES

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
