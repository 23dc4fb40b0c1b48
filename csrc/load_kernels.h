/* Fills a tile from a table that is stored by rows, a square of cells at a time. Compiled for each
 * vector target. */
#include "load.h"

#if FB_LANES >= 4
FB_INLINE vec FB(read_cells)(const char *cells, const int is_float32) {
#if FB_LANES == 8
    return is_float32 ? _mm512_cvtps_pd(_mm256_loadu_ps((const float *)cells))
                      : _mm512_loadu_pd(cells);
#else
    return is_float32 ? _mm256_cvtps_pd(_mm_loadu_ps((const float *)cells))
                      : _mm256_loadu_pd((const double *)cells);
#endif
}

/* Each round interleaves pairs of vectors, in blocks twice as long as the last round's. */
FB_INLINE void FB(transpose)(vec *square) {
    vec a[FB_LANES];
#if FB_LANES == 8
    vec b[8];
    FB_UNROLL for (int i = 0; i < 8; i += 2) {
        a[i] = _mm512_unpacklo_pd(square[i], square[i + 1]);
        a[i + 1] = _mm512_unpackhi_pd(square[i], square[i + 1]);
    }
    FB_UNROLL for (int i = 0; i < 8; i += 4)
        FB_UNROLL for (int j = i; j < i + 2; j++) {
            b[j] = _mm512_shuffle_f64x2(a[j], a[j + 2], 0x88);
            b[j + 2] = _mm512_shuffle_f64x2(a[j], a[j + 2], 0xDD);
        }
    FB_UNROLL for (int j = 0; j < 4; j++) {
        square[j] = _mm512_shuffle_f64x2(b[j], b[j + 4], 0x88);
        square[j + 4] = _mm512_shuffle_f64x2(b[j], b[j + 4], 0xDD);
    }
#else
    FB_UNROLL for (int i = 0; i < 4; i += 2) {
        a[i] = _mm256_unpacklo_pd(square[i], square[i + 1]);
        a[i + 1] = _mm256_unpackhi_pd(square[i], square[i + 1]);
    }
    FB_UNROLL for (int j = 0; j < 2; j++) {
        square[j] = _mm256_permute2f128_pd(a[j], a[j + 2], 0x20);
        square[j + 2] = _mm256_permute2f128_pd(a[j], a[j + 2], 0x31);
    }
#endif
}

FB_INLINE void FB(load_squares)(const fb_column *first, int width, const double *centres,
                                const double *factors, const int is_float32, fb_tile *tile) {
    const size_t size = is_float32 ? sizeof(float) : sizeof(double);
    const ptrdiff_t stride = tile->stride;
    double *rows = tile->rows, *columns = tile->columns;
    for (int row = 0; row < tile->count; row += FB_LANES) {
        const char *stored[FB_LANES];
        FB_UNROLL for (int r = 0; r < FB_LANES; r++)
            stored[r] = first->data + tile->index[row + r < tile->count ? row + r : row] * first->step;
        for (int next = 0; next < width; next += FB_LANES) {
            const int j = next + FB_LANES <= width ? next : width - FB_LANES;
            const vec centre = vload(centres + j), factor = vload(factors + j);
            vec square[FB_LANES];
            FB_UNROLL for (int r = 0; r < FB_LANES; r++) {
                square[r] = (FB(read_cells)(stored[r] + j * size, is_float32) - centre) * factor;
                vstore(rows + (row + r) * stride + j, square[r]);
            }
            FB(transpose)(square);
            FB_UNROLL for (int c = 0; c < FB_LANES; c++)
                vstore(columns + (j + c) * FB_TILE + row, square[c]);
        }
    }
}
#endif

/* As fb_load, for columns that lie side by side. `units` holds their centres, then their factors. */
static void FB(load_adjacent)(const fb_column *columns, int width, const double *units,
                              fb_tile *tile) {
#if FB_LANES >= 4
    if (width >= FB_LANES && columns->is_float32)
        FB(load_squares)(columns, width, units, units + width, 1, tile);
    else if (width >= FB_LANES)
        FB(load_squares)(columns, width, units, units + width, 0, tile);
    else
#endif
        fb_load(columns, width, tile);
}
