/* Keyed random streams: xoshiro256++ (Blackman and Vigna), started by SplitMix64 hashing.
 *
 * A stream is a pure function of a 64-bit key, and fb_subkey derives keys from keys, so work
 * keyed by (chain, sweep, block) draws the same numbers on any thread and in any order. */
#ifndef FB_RANDOM_H
#define FB_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t state[4];
} fb_stream;

static inline uint64_t fb_scramble(uint64_t word) {
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9u;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBu;
    return word ^ (word >> 31);
}

/* The index is scrambled first so that (key, index) and (key + 1, index - 1) are unrelated. */
static inline uint64_t fb_subkey(uint64_t key, uint64_t index) {
    return fb_scramble(key + fb_scramble((index + 1) * 0x9E3779B97F4A7C15u));
}

static inline void fb_seed(fb_stream *stream, uint64_t key) {
    for (int word = 0; word < 4; word++)
        stream->state[word] = fb_subkey(~key, (uint64_t)word);
}

static inline uint64_t fb_rotate(uint64_t word, int by) {
    return (word << by) | (word >> (64 - by));
}

static inline uint64_t fb_bits(fb_stream *stream) {
    uint64_t *s = stream->state;
    const uint64_t result = fb_rotate(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = fb_rotate(s[3], 45);
    return result;
}

/* Uniform on the open interval (0, 1), so that its logarithm is always finite. */
static inline double fb_uniform(fb_stream *stream) {
    return ((double)(int64_t)(fb_bits(stream) >> 12) + 0.5) * 0x1p-52;
}

/* Uniform on 0 .. bound - 1, by Lemire's multiplication with rejection. */
static inline uint32_t fb_below(fb_stream *stream, uint32_t bound) {
    for (;;) {
        const uint64_t product = (fb_bits(stream) >> 32) * bound;
        const uint32_t low = (uint32_t)product;
        if (low >= bound || low >= (0u - bound) % bound)
            return (uint32_t)(product >> 32);
    }
}

#endif
