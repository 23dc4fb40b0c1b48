"""What the families of counts share: independent groups of parameters, each with a conjugate
prior that has a mean and a strength.

A learned strength has log strength ~ N(its usual value, 1.5^2), within 6 standard deviations.
`shared` holds the logs. They move by Metropolis with the parameters integrated out, all groups at
once, and the parameters are then drawn afresh.

Where a group is one column with one parameter, a kernel need only say how to `read` a cell: as a
pair of statistics in which its log likelihood is linear. Each column's pair of sums then follows
the header of the statistics, and its pair of coefficients that of the parameters.
"""

from libc.math cimport INFINITY, exp, fabs, isnan
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._random cimport Stream, exponential, normal, uniform
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, TILE, padded
from fastbayes.families._holes cimport rows_with_holes
from fastbayes.families._learned cimport WEIGHT_LOG_SD, log_prior_weight


cdef extern from *:
    """
    #define FB_KERNELS "count_kernels.h"
    #include "each_target.h"
    #define fb_counts_for(target) FB_PICK(count_kernels, target)
    """
    const CountKernels *fb_counts_for(int target) nogil

cdef int whole
for whole in range(2, N_FACTORIALS):
    LOG_FACTORIALS[whole] = log_gamma(whole + 1.0)


cdef const CountKernels *count_kernels() noexcept nogil:
    return fb_counts_for(target())


cdef double _log_prior(double departure) noexcept nogil:
    return log_prior_weight(departure) if fabs(departure) <= 6 * WEIGHT_LOG_SD else -INFINITY


cdef class CountKernel(Kernel):
    def __init__(self, strength, bint learned):
        self.ops = count_kernels()
        self.collapsible, self.learned, self.n_groups = True, learned, len(strength)
        self._allocate_shared(self.n_groups)
        self.shared[:] = np.log(strength)
        self._usual, self._marginals = Buffer(self.n_groups), Buffer(3 * padded(self.n_groups))
        memcpy(self._usual.data, self._shared, self.n_groups * sizeof(double))

    def likeliest_strengths(self, const double[:, ::1] stats):
        """Return the mode of each group's log strength, to the nearest quarter: the best of a
        coarse grid, and then of its neighbours at ever smaller steps. `shared` is left there."""
        if stats.shape[1] != self.stats_size:
            raise ValueError(f"Expected records of {self.stats_size} values.")
        cdef Buffer pointers = Buffer(len(stats))
        cdef double *highest = self._marginals.data
        cdef double *heights = highest + padded(self.n_groups)
        cdef double *best = heights + padded(self.n_groups)
        cdef Buffer centres = Buffer(self.n_groups)
        cdef double step
        cdef int j
        for k in range(len(stats)):
            pointers.records()[k] = &stats[k, 0]
        for j in range(self.n_groups):
            highest[j], best[j] = -INFINITY, self._usual.data[j]
        for steps in ((0, -2, 2, -4, 4, -6, 6), (-1, 1), (-0.5, 0.5), (-0.25, 0.25)):
            memcpy(centres.data, best, self.n_groups * sizeof(double))
            for step in steps:
                for j in range(self.n_groups):
                    self._shared[j] = centres.data[j] + step
                self.refresh()
                self._log_posteriors(pointers.records(), len(stats), heights)
                for j in range(self.n_groups):
                    if heights[j] > highest[j]:
                        highest[j], best[j] = heights[j], self._shared[j]
        memcpy(self._shared, best, self.n_groups * sizeof(double))
        self.refresh()
        return np.exp(self.shared)

    # Columns that are read as pairs

    cdef int _use_pairs(self, settings, bint per_row) except -1:
        """With `per_row`, each column's settings follow the modelled columns in the tile."""
        cdef int d = self.n_groups
        self.settings, self.per_row = np.full(d, settings, dtype=float), per_row
        self.n_columns, self.score_cost, self.scratch_size = d, 2 * d, (2 * d + 3) * TILE
        return 0

    cdef void read(self, Cells cells) noexcept nogil:
        """Write each cell's pair, and the terms of its log likelihood that hold no parameter.
        Whatever it writes for NaN is ignored."""

    cdef Cells _read_row(self, Tile *tile, int row) noexcept nogil:
        cdef const double *values = tile.rows + row * tile.stride
        cdef int d = self.n_columns
        cdef Cells cells = Cells(
            d, values, &self.settings[0], tile.scratch, tile.scratch + d, tile.scratch + 2 * d
        )
        if self.per_row:
            cells.settings = values + d
        self.read(cells)
        return cells

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef Cells cells = self._read_row(tile, row)
        cdef double log_base = 0.0
        cdef int j
        for j in range(cells.length):
            if not isnan(cells.values[j]):
                stats[PAD + 2 * j] += sign * cells.first[j]
                stats[PAD + 2 * j + 1] += sign * cells.second[j]
                log_base += cells.log_base[j]
        (<Tally *>stats).count += sign
        (<Tally *>stats).log_base += sign * log_base

    cdef double *_lay_out(self, Tile *tile) noexcept nogil:
        """Fill the scratch with a pair of lines per column, and return the line of log_base that
        follows. A missing cell has zeros."""
        cdef int j, row, d = self.n_columns
        cdef double *base = tile.scratch + 2 * d * TILE
        cdef double *repeated = base + 2 * TILE
        cdef bint gappy = rows_with_holes(tile, d) != 0
        cdef Cells cells = Cells(TILE, NULL, repeated, NULL, NULL, base + TILE)
        memset(base, 0, TILE * sizeof(double))
        for j in range(d):
            cells.values, cells.first = tile.columns + j * TILE, tile.scratch + 2 * j * TILE
            cells.second = cells.first + TILE
            if self.per_row:
                cells.settings = tile.columns + (d + j) * TILE
            elif j == 0 or self.settings[j] != repeated[0]:
                for row in range(TILE):
                    repeated[row] = self.settings[j]
            self.read(cells)
            for row in range(TILE if gappy else 0):
                if isnan(cells.values[row]):
                    cells.first[row] = cells.second[row] = cells.log_base[row] = 0.0
            for row in range(TILE):
                base[row] += cells.log_base[row]
        return base

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef const double *base = self._lay_out(tile)
        self.ops.linear(tile.scratch, 2 * self.n_columns, base, parameters, PAD, count, out)

    # The prior

    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil:
        """Add each group's log marginal, without the base measure."""

    cdef void _log_posteriors(self, Record *stats, int count, double *groups) noexcept nogil:
        cdef int j, k
        for j in range(self.n_groups):
            groups[j] = _log_prior(self._shared[j] - self._usual.data[j])
        for k in range(count):
            self._add_marginals(stats[k], groups)

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double *groups = self._marginals.data
        cdef double total = (<const Tally *>stats).log_base
        cdef int j
        memset(groups, 0, self.n_groups * sizeof(double))
        self._add_marginals(stats, groups)
        for j in range(self.n_groups):
            total += groups[j]
        return total

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        if not self.learned:
            return
        cdef double *current = self._marginals.data
        cdef double *proposed = current + padded(self.n_groups)
        cdef double *before = proposed + padded(self.n_groups)
        cdef int j, k, _round
        self._log_posteriors(stats, count, current)
        for _round in range(2):
            for j in range(self.n_groups):
                before[j] = self._shared[j]
                # The posterior's width depends on the table, so the steps span a range.
                self._shared[j] += exp(1.0 - 4.0 * uniform(stream)) * normal(stream)
            self.refresh()
            self._log_posteriors(stats, count, proposed)
            for j in range(self.n_groups):
                if proposed[j] - current[j] > -exponential(stream):
                    current[j] = proposed[j]
                else:
                    self._shared[j] = before[j]
        self.refresh()
        for k in range(count):
            self.draw(stats[k], <double *>parameters[k], stream)

    cdef double log_prior_shared(self) noexcept nogil:
        cdef double total = 0.0
        cdef int j
        for j in range(self.n_groups if self.learned else 0):
            total += _log_prior(self._shared[j] - self._usual.data[j]) - self._shared[j]
        return total
