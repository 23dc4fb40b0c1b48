"""One chain's state, and the sweep that puts its moves in order."""

from libc.math cimport INFINITY, fmax, log
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream, gamma, normal, seed
from fastbayes.core._special cimport log_gamma
from fastbayes.latent._allocation cimport Allocation
from fastbayes.latent._loadings cimport Loadings
from fastbayes.latent._moves cimport Moves
from fastbayes.latent._rows cimport RowSweep

cpdef enum:
    ROWS = 1
    RECODE = 2
    JUMP_BY_PRIOR = 4
    JUMP_BY_DATA = 8
    HYPERPARAMETERS = 16
    EVERYTHING = 31

cdef enum:
    SWEEPS_PER_COSTLY_MOVE = 4
    MANY_ROWS = 2048

TRACED = ("n_components", "n_features", "alpha", "ratio", "log_noise", "log_joint")


cdef class Sampler:
    """The table's rows are padded with zeros. Its cells at ``missing`` (row, column pairs in row
    order) are redrawn in place."""

    cdef readonly Allocation allocation
    cdef readonly Loadings loadings
    cdef public double alpha
    cdef bint _learns_alpha
    cdef readonly double[:, ::1] table
    cdef const int64_t[:, ::1] _missing
    cdef const int64_t[::1] _n_missing
    cdef double[::1] _residual
    cdef RowSweep _rows
    cdef Moves _moves
    cdef Stream _stream
    cdef uint64_t _n_sweeps

    def __init__(self, table, resolution, missing, prior, uint64_t key, double log_rare=-5.0):
        self.table, self._missing = table, np.ascontiguousarray(missing, np.int64)
        self._n_missing = np.bincount(self._missing[:, 1], minlength=len(resolution))
        self._residual = np.zeros(table.shape[1])
        self.allocation = Allocation(table, prior.most_features)
        self.loadings = Loadings(self.allocation, resolution, prior)
        self._rows = RowSweep(self.allocation, self.loadings, log_rare)
        self._moves = Moves(self.allocation, self.loadings)
        self._learns_alpha, self.alpha = prior.alpha is None, prior.alpha or 1.0
        seed(&self._stream, key)

    def run(self, int n_sweeps, Control control, double fewest_rows=1, int moves=EVERYTHING):
        """Return a line of TRACED for each sweep. Components have at least ``fewest_rows``."""
        cdef double[:, ::1] trace = np.zeros((n_sweeps, len(TRACED)))
        cdef int sweep
        with nogil:
            for sweep in range(n_sweeps):
                if control.is_cancelled():
                    break
                self._sweep(moves, False, control)
                self._record(fewest_rows, &trace[sweep, 0])
        return np.asarray(trace)

    def settle(self, int n_sweeps, Control control, double goal=-INFINITY):
        """Sweep the rows, and return a rough log probability of the mode that the chain is in.
        It stops early once that rises too slowly to reach the goal.

        The log joint alone would favour dropping any feature whose rows are uncertain, so the
        entropy of the bits, and of the missing cells, is added back.
        """
        cdef double before, score = -INFINITY
        cdef int left
        with nogil:
            for left in range(n_sweeps - 1, -1, -1):
                if control.is_hurried() and left < n_sweeps - 1:
                    break
                before, score = score, self._sweep(ROWS | HYPERPARAMETERS, True, control)
                score += self._log_joint() + log_gamma(self.allocation.size)
                if score + left * fmax(score - before, 0.0) < goal:
                    break
        return score

    def snapshot(self, double fewest_rows):
        """Return the noise's sd, the expected row, and then the loadings of each component, with
        the share of the rows that has it in a last column.

        The expected row leaves out the rarer side of the features that are too rare to count.
        """
        cdef int j, k, kept = 2, d = self.loadings.n_columns
        cdef double share
        lines = np.zeros((self.allocation.size + 1, d + 1))
        cdef double[:, ::1] out = lines
        cdef const double *whitened
        for j in range(d):
            out[0, j] = 1.0 / self.loadings.inverse_sd[j]
        for k in range(self.allocation.size):
            whitened = self.loadings.whitened + k * self.loadings.stride
            share = self.allocation.count(k) / self.allocation.n_rows
            if self._is_component(k, fewest_rows):
                for j in range(d):
                    out[kept, j] = whitened[j] * out[0, j]
                out[kept, d] = share
                kept += 1
            else:
                share = share > 0.5
            for j in range(d):
                out[1, j] += share * whitened[j] * out[0, j]
        return lines[:kept]

    def split(self, int parent):
        """Split a feature unjudged, or with parent 0 add one. Return whether anything changed."""
        cdef bint changed
        with nogil:
            changed = self._moves.split(parent, &self._stream)
        return changed

    def estimate(self):
        """Return the conditional means of the loadings, offset first, and the noise's sd."""
        with nogil:
            self.loadings.collapse(self.allocation)
            self.loadings.estimate()
        return self.loadings.values()

    def restore(self, Allocation saved, double alpha, double ratio):
        """Go back to a saved state. Missing cells keep their present values."""
        self.alpha, self.loadings.ratio = alpha, ratio
        with nogil:
            self.allocation.copy_from(saved)
            if self._missing.shape[0]:
                self._refresh()

    def sweep_cost(self):
        """Roughly the multiply-adds of one sweep, with scalar steps counted at their worth."""
        cdef double size = self.allocation.size, width = self.allocation.stride
        return (
            self.allocation.n_rows * (200 + size * (100 + size + width))
            + size * (size * (size + width) + 100 * width)
        )

    cdef double _sweep(self, int moves, bint with_entropy, Control control) noexcept nogil:
        cdef Stream *stream = &self._stream
        cdef double entropy = 0.0, ratio = self.loadings.ratio
        cdef bint is_due = self._n_sweeps % SWEEPS_PER_COSTLY_MOVE == 0
        if moves & (RECODE | JUMP_BY_PRIOR | JUMP_BY_DATA):
            self._moves.begin(self.alpha)
        if moves & RECODE and (is_due or self.allocation.n_rows < MANY_ROWS):
            self._moves.recode(stream)
        if moves & JUMP_BY_PRIOR:
            self._moves.jump_by_prior(stream)
        if moves & JUMP_BY_DATA and is_due:
            self._moves.jump_by_data(stream)
        self._n_sweeps += 1
        self.loadings.collapse(self.allocation)
        self.loadings.draw(stream)
        if not moves & HYPERPARAMETERS:
            self.loadings.ratio = ratio
        elif self._learns_alpha:
            self.alpha = gamma(stream, self.allocation.size) / (1.0 + self._moves.harmonic)
        if moves & ROWS:
            entropy = self._rows.run(self.alpha, with_entropy, stream, control)
        if self._missing.shape[0]:
            entropy += self._impute()
        return entropy

    cdef double _impute(self) noexcept nogil:
        """Return minus the log density of the new cells, up to a constant."""
        cdef Py_ssize_t at, row, column, previous = -1
        cdef double noise, entropy = 0.0
        for at in range(self._missing.shape[0]):
            row, column = self._missing[at, 0], self._missing[at, 1]
            if row != previous:
                self.loadings.residual(self.allocation, row, &self._residual[0])
                previous = row
            noise = normal(&self._stream)
            entropy += 0.5 * noise * noise
            self.table[row, column] += (
                (noise - self._residual[column]) / self.loadings.inverse_sd[column]
            )
        for column in range(self.loadings.n_columns):
            entropy -= self._n_missing[column] * log(self.loadings.inverse_sd[column])
        self._refresh()
        return entropy

    cdef void _refresh(self) noexcept nogil:
        cdef int k
        self.loadings.measure(self.allocation)
        for k in range(self.allocation.size):
            self.allocation.recount(k)

    cdef bint _is_component(self, int k, double fewest_rows) noexcept nogil:
        cdef double count = self.allocation.count(k)
        return min(count, self.allocation.n_rows - count) >= fewest_rows

    cdef double _log_joint(self) noexcept nogil:
        return self._moves.begin(self.alpha) - self.alpha * self._moves.harmonic

    cdef void _record(self, double fewest_rows, double *line) noexcept nogil:
        cdef int k
        for k in range(1, self.allocation.size):
            line[0] += self._is_component(k, fewest_rows)
        line[1], line[2], line[3] = self.allocation.size - 1, self.alpha, self.loadings.ratio
        for k in range(self.loadings.n_columns):
            line[4] -= log(self.loadings.inverse_sd[k]) / self.loadings.n_columns
        line[5] = self._log_joint()
