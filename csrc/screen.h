/* The scan that finds the rows which a screened sweep must look at. */
#ifndef FB_SCREEN_H
#define FB_SCREEN_H

#include <string.h>

#include "random.h"

#define FB_STRETCH 2048

/* Draws a random byte per row into `drawn`, and lists the rows whose byte is below their level or
 * that are away from home. count <= FB_STRETCH. Returns the length of the list. */
static inline int fb_select_rows(const uint8_t *levels, const uint16_t *homes,
                                 const int32_t *labels, int count, fb_stream *stream,
                                 uint8_t *restrict drawn, int32_t *restrict selected) {
    uint8_t flags[FB_STRETCH + 64];
    fb_stream local = *stream;
    int n_selected = 0;
    for (int at = 0; at < count; at += 8) {
        const uint64_t word = fb_bits(&local);
        memcpy(drawn + at, &word, 8);
    }
    *stream = local;
    for (int at = 0; at < count; at++)
        flags[at] = (drawn[at] < levels[at]) | ((uint16_t)labels[at] != homes[at]);
    memset(flags + count, 0, 64);
    for (int at = 0; at < count; at += 64) {
        uint64_t mask = 0;
        for (int byte = 0; byte < 64; byte += 8) {
            uint64_t eight = 0;
            for (int k = 0; k < 8; k++)
                eight |= (uint64_t)flags[at + byte + k] << 8 * k;
            mask |= (eight * 0x0102040810204080u >> 56) << byte; /* one bit from each byte */
        }
        for (; mask; mask &= mask - 1) {
#ifdef __GNUC__
            selected[n_selected++] = at + __builtin_ctzll(mask);
#else
            int lowest = 0;
            while (!(mask >> lowest & 1))
                lowest++;
            selected[n_selected++] = at + lowest;
#endif
        }
    }
    return n_selected;
}

#endif
