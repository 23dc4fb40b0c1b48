/* Fills a tile from columns that stay where the user keeps them. */
#ifndef FB_LOAD_H
#define FB_LOAD_H

#include <stddef.h>
#include <string.h>

#include "tile.h"

/* A cell is (stored value - centre) * factor. The data need not be aligned. */
typedef struct {
    const char *data;
    ptrdiff_t step;
    int is_float32;
    int neighbours; /* this column and those right after it that share its cache line */
    double centre, factor;
} fb_column;

static inline void fb_prefetch_row(const fb_column *columns, int width, int64_t index) {
#ifdef __GNUC__
    for (int j = 0; j < width; j += columns[j].neighbours)
        __builtin_prefetch(columns[j].data + index * columns[j].step);
#endif
}

#define FB_LOAD_COLUMN(type)                                                    \
    for (int r = 0; r < count; r++) {                                           \
        type stored;                                                            \
        memcpy(&stored, column.data + index[r] * column.step, sizeof stored);   \
        line[r] = cell[r * stride] = (stored - column.centre) * column.factor;  \
    }

/* Reads the rows named in tile->index. */
static inline void fb_load(const fb_column *columns, int width, fb_tile *tile) {
    const int count = tile->count;
    const ptrdiff_t stride = tile->stride;
    const int64_t *restrict index = tile->index;
    for (int j = 0; j < width; j++) {
        const fb_column column = columns[j];
        double *restrict line = tile->columns + j * FB_TILE, *restrict cell = tile->rows + j;
        if (column.is_float32)
            FB_LOAD_COLUMN(float)
        else
            FB_LOAD_COLUMN(double)
    }
}

#endif
