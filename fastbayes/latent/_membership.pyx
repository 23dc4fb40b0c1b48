"""The probability that a row has each feature, at fixed loadings.

Up to MOST_ENUMERATED features, every code is scored. Beyond that the probabilities are
Rao-Blackwellised Gibbs averages from the rounded linear estimate. Every row uses the same random
numbers, so its answer does not depend on the other rows.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, isnan
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream, seed
from fastbayes.core._tile cimport TILE, Tile, padded
from fastbayes.latent._flips cimport RowState, draw_shift, flip, flip_gain, update_row
from fastbayes.latent._kernels cimport MOST_ENUMERATED, Lines, feature_kernels
from fastbayes.rows._source cimport Rows, Workspace

cdef enum:
    DISCARDED_SWEEPS = 4
    WATCHED_SWEEPS = 12
    KEPT_SWEEPS = 160


def memberships(
    Rows rows, loadings, noise_sd, shares, Control control, int most_sweeps=KEPT_SWEEPS
):
    """``loadings`` has the offset first, and ``shares`` the features' prior probabilities.

    Cells that are NaN are left out. ``most_sweeps`` is how many a Gibbs average may take.
    """
    if (noise_sd.shape, shares.ndim, loadings.shape) != (
        (rows.width,), 1, (shares.size + 1, rows.width)
    ):
        raise ValueError("The loadings do not fit the rows and the shares.")
    cdef _Coder coder = _Coder(loadings, noise_sd, shares, most_sweeps)
    cdef Workspace space = Workspace(rows.width, 0)
    result = np.zeros((rows.count, len(shares)))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t first = 0
    while first < rows.count and out.shape[1] and not control.is_cancelled():
        with nogil:
            rows.load(&space.tile, first, rows.count)
            coder.code(&space.tile, &out[first, 0])
        first += TILE
        PyErr_CheckSignals()
    return result


cdef class _Coder:
    cdef RowState _row
    cdef int _most_sweeps
    cdef const double[:, ::1] _by_column, _gram, _linear
    cdef const double[::1] _variances, _means
    cdef double[:, ::1] _fields, _own_gram, _lines
    cdef double[1 << MOST_ENUMERATED] _whole_scores, _own_scores

    def __init__(self, loadings, noise_sd, shares, int most_sweeps):
        self._most_sweeps = most_sweeps
        cdef int size = len(loadings), pitch = padded(size)
        whitened = np.zeros((pitch, len(noise_sd)))
        whitened[:size] = loadings / noise_sd
        self._gram = gram = whitened @ whitened.T
        self._by_column = np.ascontiguousarray((whitened / noise_sd).T)
        self._variances, self._means = noise_sd**2, np.append(1.0, shares)
        self._fields, self._own_gram = np.zeros((TILE, pitch)), np.zeros((pitch, pitch))
        self._lines = lines = np.zeros((4, pitch))
        lines[3, 1:size] = np.log(shares / (1.0 - shares))
        self._row.kernels, self._row.size, self._row.pitch = feature_kernels(), size, pitch
        self._row.on, self._row.log_odds = &self._lines[0, 0], &self._lines[3, 0]
        self._row.gram = <double *>&self._gram[0, 0]
        if size - 1 <= MOST_ENUMERATED:
            _score_codes(&self._row, self._whole_scores)
        else:
            self._linear = linear = np.zeros((size, pitch))
            precision = gram[1:size, 1:size] + np.diag(1.0 / (shares * (1.0 - shares)))
            linear[1:, 1:size] = np.linalg.pinv(precision, hermitian=True)

    cdef void code(self, Tile *tile, double *out) noexcept nogil:
        cdef RowState *row = &self._row
        cdef bint is_whole
        cdef int at, n_features = row.size - 1
        row.kernels.multiply(
            Lines(tile.rows, tile.stride), Lines(<double *>&self._by_column[0, 0], row.pitch),
            self._by_column.shape[0], row.pitch, Lines(&self._fields[0, 0], row.pitch),
        )
        if n_features <= MOST_ENUMERATED:
            row.kernels.enumerate_codes(
                Lines(&self._fields[0, 1], row.pitch), tile.count, n_features, self._whole_scores,
                out,
            )
        for at in range(tile.count):
            row.fields, row.gram = &self._fields[at, 0], <double *>&self._gram[0, 0]
            is_whole = not isnan(row.fields[0])
            if not is_whole:
                self._leave_out_holes(tile.rows + at * tile.stride)
            if n_features > MOST_ENUMERATED:
                self._start_near_linear()
                _average(row, self._most_sweeps, out)
            elif not is_whole:
                _score_codes(row, self._own_scores)
                row.kernels.enumerate_codes(
                    Lines(row.fields + 1, row.pitch), 1, n_features, self._own_scores, out
                )
            out += n_features

    cdef void _leave_out_holes(self, const double *cells) noexcept nogil:
        cdef RowState *row = &self._row
        cdef const double *line
        cdef int j, k
        memcpy(&self._own_gram[0, 0], row.gram, row.size * row.pitch * sizeof(double))
        memset(row.fields, 0, row.pitch * sizeof(double))
        row.gram = &self._own_gram[0, 0]
        for j in range(self._by_column.shape[0]):
            line = &self._by_column[j, 0]
            if not isnan(cells[j]):
                row.kernels.add(line, row.size, cells[j], row.fields)
                continue
            for k in range(row.size):
                row.kernels.add(
                    line, row.size, -line[k] * self._variances[j], row.gram + k * row.pitch
                )

    cdef void _start_near_linear(self) noexcept nogil:
        cdef RowState *row = &self._row
        cdef double *centred = &self._lines[1, 0]
        cdef double *guess = &self._lines[2, 0]
        cdef int k
        memset(row.on, 0, row.pitch * sizeof(double))
        memcpy(centred, row.fields, row.pitch * sizeof(double))
        row.kernels.combine(row.gram, row.size, row.pitch, row.size, &self._means[0], -1.0, centred)
        row.kernels.dots(&self._linear[0, 0], row.size, row.pitch, centred, guess)
        for k in range(row.size):
            if self._means[k] + guess[k] > 0.5:
                flip(row, k)


cdef void _score_codes(const RowState *row, double *scores) noexcept nogil:
    """The part of each code's log probability that does not depend on the row's values."""
    cdef int j, k, code
    cdef const double *line
    scores[0] = 0.0
    for k in range(1, row.size):
        line = row.gram + k * row.pitch
        scores[1 << (k - 1)] = row.log_odds[k] - line[0] - 0.5 * line[k]
        for j in range(1, k):
            for code in range(1 << (k - 1), (1 << (k - 1)) + (1 << (j - 1))):
                scores[code + (1 << (j - 1))] = scores[code] - line[j]
        for code in range(1, 1 << (k - 1)):
            scores[(1 << (k - 1)) + code] += scores[code]


cdef void _average(RowState *state, int most_sweeps, double *out) noexcept nogil:
    """A row that does not move while it is watched needs no further sweeps."""
    cdef double gain, change
    cdef int k, n_sweeps = 0
    cdef bint moved = False
    cdef Stream stream
    seed(&stream, 0)
    for _ in range(DISCARDED_SWEEPS):
        draw_shift(state, &stream)
        update_row(state, &stream, 0, 1.0)
    while n_sweeps < most_sweeps and (moved or n_sweeps < WATCHED_SWEEPS):
        draw_shift(state, &stream)
        moved |= update_row(state, &stream, 0, 1.0)
        n_sweeps += 1
        for k in range(1, state.size):
            gain = flip_gain(state, k)
            change = 1.0 / (1.0 + exp(-gain)) if gain > -20.0 else 0.0
            out[k - 1] += 1.0 - change if state.on[k] else change
    for k in range(1, state.size):
        out[k - 1] /= n_sweeps
