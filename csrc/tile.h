/* A tile: the few rows that every kernel works on at once, held in both layouts. */
#ifndef FB_TILE_H
#define FB_TILE_H

#include <stdint.h>

/* Rows in a tile. A table of scores has one line of FB_TILE doubles per component. */
#define FB_TILE 32

/* Lines of a matrix are padded to this many doubles, a whole number of vectors on any target. */
#define FB_PAD 8

static inline int fb_padded(int length) { return (length + FB_PAD - 1) / FB_PAD * FB_PAD; }

typedef struct {
    int count;              /* rows in use; the lanes past them hold stale but harmless values */
    int stride;             /* doubles from one of `rows` to the next */
    double *columns;        /* cell (row, column) is columns[column * FB_TILE + row] */
    double *rows;           /* and also rows[row * stride + column] */
    double *scratch;        /* the family's own, one per thread */
    int64_t index[FB_TILE]; /* where each row is in the user's table */
} fb_tile;

#endif
