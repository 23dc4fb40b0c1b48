/* The recursions of a hidden Markov model, with one step's states across the lanes of a vector.
 *
 * A line holds one value per state and is `stride` long: a multiple of 4 and of the lanes.
 * Probabilities are at least FB_RAREST, so no state is ever out of reach. A step's emission odds
 * are relative to its best state and at least exp(FB_LOG_FAINTEST), which changes no result by
 * more than rounding. The two floors keep every product a normal number, so a line is rescaled
 * only when it has become small, off the chain of dependent operations. */
#ifndef FB_MARKOV_H
#define FB_MARKOV_H

#include "random.h"
#include "tile.h"

#define FB_RAREST 1e-40
#define FB_LOG_FAINTEST (-230.0)

/* The log probability of the states that pad a line. */
#define FB_LOG_PADDING (-1e6)

enum { FB_ODDS, FB_LOGS, FB_TAGGED_LOGS };

typedef struct {
    int n_states, stride;
    double *lines; /* `stride` lines, padded with zeros (or FB_LOG_PADDING, if they are logs) */
} fb_square;

typedef struct {
    /* From a tile's scores to one line of odds (or log odds) per row, with room for FB_TILE lines.
     * Returns the sum of the rows' best scores. It serves any stride. */
    double (*spread)(const double *scores, int count, const fb_square *shape, int as_logs,
                     double *lines);
    /* For each step, predicted = (predicted * odds) matrix; the odds may be overwritten. On return
     * `predicted` adds up to 1, and the result is the log of all that it was divided by. */
    double (*filter)(const fb_square *matrix, double *predicted, double *odds, int n_steps);
    /* Filters `predicted` forwards and `later` backwards. At no particular scale, `before` gets
     * each step's law given the earlier ones, and `after` the likelihood of it and the rest. */
    void (*filter_both_ways)(const fb_square *matrix, const fb_square *transposed,
                             double *predicted, double *later, const double *odds, int n_steps,
                             double *before, double *after);
    /* For each step, adds a * b, normalised, to out[step * width + columns[state]]. */
    void (*add_products)(const fb_square *shape, const double *a, const double *b, int n_steps,
                         const int32_t *columns, int width, double *out);
    /* As `filter`, and then draws a path backwards given the state after the last step (or -1),
     * adding its transitions to counts[to * stride + from]. For working space, `predicted` has a
     * second line, and `origins` FB_PAD bytes per step. */
    double (*draw_path)(const fb_square *matrix, const fb_square *transposed, double *predicted,
                        double *odds, int n_steps, int after, fb_stream *stream, uint8_t *origins,
                        int32_t *path, int64_t *counts);
    /* `filter` with max for sum, in logs. origins[step * stride + state] is the best state at
     * that step, given the state at the next. `scores` receives the last filtered line. */
    void (*maximise)(const fb_square *log_matrix, double *predicted, const double *log_odds,
                     int n_steps, uint8_t *origins, double *scores);
} fb_markov_kernels;

#endif
