"""The probability that a row has each feature, at fixed loadings.

Up to MOST_ENUMERATED features, every combination is visited in Gray-code order. Beyond that the
probabilities are Rao-Blackwellised Gibbs averages from the rounded linear estimate. Every row uses
the same random numbers, so its answer does not depend on the other rows.
"""

from libc.math cimport exp, isnan
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._random cimport Stream, seed
from fastbayes.core._tile cimport padded
from fastbayes.latent._flips cimport RowState, flip, flip_gain, update_row
from fastbayes.latent._kernels cimport feature_kernels

cdef enum:
    MOST_ENUMERATED = 8
    DISCARDED_SWEEPS = 4
    WATCHED_SWEEPS = 12
    KEPT_SWEEPS = 160


def memberships(rows, loadings, noise_sd, shares, Control control):
    """``loadings`` has the offset first, and ``shares`` the features' prior probabilities.

    Cells that are NaN are left out.
    """
    cdef int j, k, size = len(loadings), d = loadings.shape[1], pitch = padded(size)
    whitened = np.pad(loadings / noise_sd, [(0, pitch - size), (0, 0)])
    gram = whitened @ whitened.T
    variances = shares * (1.0 - shares)
    cdef const double[:, :] cells = rows
    cdef const double[::1] sd = noise_sd
    cdef const double[:, ::1] by_column = np.ascontiguousarray(whitened.T), whole_gram = gram
    cdef const double[::1] means = np.append(1.0, shares)
    cdef const double[:, ::1] linear = np.pad(
        np.linalg.inv(gram[1:size, 1:size] + np.diag(1.0 / variances)),
        [(1, 0), (1, pitch - size)],
    )
    cdef double[:, ::1] own_gram = np.zeros((pitch, pitch)), lines = np.zeros((4, pitch))
    cdef double[::1] log_odds = np.append(0.0, np.log(shares / (1.0 - shares)))
    cdef double[::1] values = np.zeros(d)
    cdef double[:, ::1] result = np.zeros((len(rows), size))
    cdef double *guess = &lines[2, 0]
    cdef double *centred = &lines[3, 0]
    cdef Py_ssize_t row
    cdef RowState state
    state.kernels, state.size, state.pitch = feature_kernels(), size, pitch
    state.on, state.fields, state.log_odds = &lines[0, 0], &lines[1, 0], &log_odds[0]
    with nogil:
        for row in range(cells.shape[0]):
            if control.is_cancelled():
                break
            state.gram = <double *>&whole_gram[0, 0]
            for j in range(d):
                values[j] = cells[row, j] / sd[j]
                if isnan(values[j]):
                    values[j] = 0.0
                    if state.gram != &own_gram[0, 0]:
                        memcpy(&own_gram[0, 0], state.gram, size * pitch * sizeof(double))
                        state.gram = &own_gram[0, 0]
                    for k in range(size):
                        state.kernels.add(
                            &by_column[j, 0], size, -by_column[j, k], state.gram + k * pitch
                        )
            memset(&lines[0, 0], 0, 4 * pitch * sizeof(double))
            state.kernels.combine(&by_column[0, 0], d, pitch, size, &values[0], 1.0, state.fields)
            if size - 1 <= MOST_ENUMERATED:
                flip(&state, 0)
                _enumerate(&state, &result[row, 0])
                continue
            memcpy(centred, state.fields, size * sizeof(double))
            state.kernels.combine(state.gram, size, pitch, size, &means[0], -1.0, centred)
            state.kernels.dots(&linear[0, 0], size, pitch, centred, guess)
            for k in range(size):
                if means[k] + guess[k] > 0.5:
                    flip(&state, k)
            _average(&state, &result[row, 0])
    return np.asarray(result)[:, 1:]


cdef void _enumerate(RowState *state, double *out) noexcept nogil:
    cdef double[1 << MOST_ENUMERATED] scores
    cdef double peak = 0.0, total = 0.0, weight
    cdef int k, step, n_steps = 1 << (state.size - 1)
    scores[0] = 0.0
    for step in range(1, n_steps):
        k = 1
        while not (step >> (k - 1)) & 1:
            k += 1
        scores[step] = scores[step - 1] + flip_gain(state, k)
        peak = max(peak, scores[step])
        flip(state, k)
    for step in range(n_steps):
        if scores[step] > peak - 40.0:
            weight = exp(scores[step] - peak)
            total += weight
            for k in range(1, state.size):
                out[k] += weight * (((step ^ (step >> 1)) >> (k - 1)) & 1)
    for k in range(1, state.size):
        out[k] /= total


cdef void _average(RowState *state, double *out) noexcept nogil:
    """A row that does not move while it is watched needs no further sweeps."""
    cdef double gain, change
    cdef int k, n_sweeps = 0
    cdef bint moved = False
    cdef Stream stream
    seed(&stream, 0)
    for _ in range(DISCARDED_SWEEPS):
        update_row(state, &stream)
    while n_sweeps < (KEPT_SWEEPS if moved else WATCHED_SWEEPS):
        moved |= update_row(state, &stream)
        n_sweeps += 1
        for k in range(1, state.size):
            gain = flip_gain(state, k)
            change = 1.0 / (1.0 + exp(-gain)) if gain > -20.0 else 0.0
            out[k] += 1.0 - change if state.on[k] else change
    for k in range(1, state.size):
        out[k] /= n_sweeps
