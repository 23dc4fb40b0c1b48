"""From rows to the log odds of their classes, and from those to probabilities."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport ChoiceKernels, Scale, choice_kernels
from fastbayes.core._tile cimport TILE
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace

cdef const ChoiceKernels *choice = choice_kernels()


cdef class Part:
    """What some of the columns say of the class."""

    cdef Py_ssize_t n_rows
    cdef int n_classes

    cdef void add(self, Py_ssize_t first, double *odds) noexcept nogil:
        """Add the log densities of a tile of rows to a line for each class."""


cdef class Scored(Part):
    """Log densities that are already in a (row, class) array."""

    cdef const double[:, :] scores

    def __init__(self, const double[:, :] scores):
        self.scores, self.n_rows, self.n_classes = scores, scores.shape[0], scores.shape[1]

    cdef void add(self, Py_ssize_t first, double *odds) noexcept nogil:
        cdef Py_ssize_t k, row
        for k in range(self.n_classes):
            for row in range(min(<Py_ssize_t>TILE, self.n_rows - first)):
                odds[k * TILE + row] += self.scores[first + row, k]


cdef class ClassDensities(Part):
    """`predictives` is (class, draw, record), and a class's density is the mean over its draws."""

    cdef Kernel kernel
    cdef Rows rows
    cdef const double[:, :, ::1] predictives
    cdef Workspace space
    cdef Buffer _listed
    cdef Buffer _log_weights

    def __init__(self, Kernel kernel, Rows rows, const double[:, :, ::1] predictives):
        cdef Py_ssize_t at, n_draws = predictives.shape[1], count = len(predictives) * n_draws
        if predictives.shape[2] != kernel.predictive_size:
            raise ValueError(f"Expected records of {kernel.predictive_size} values.")
        self.kernel, self.rows, self.predictives = kernel, rows, predictives
        self.n_rows, self.n_classes = rows.count, len(predictives)
        self.space = Workspace(rows.width, kernel.scratch_size)
        self.space.scores.reserve(count * TILE)
        self._listed, self._log_weights = Buffer(count), Buffer(n_draws)
        for at in range(count):
            self._listed.records()[at] = &predictives[at // n_draws, at % n_draws, 0]
        for at in range(n_draws):
            self._log_weights.data[at] = -log(n_draws)

    cdef void add(self, Py_ssize_t first, double *odds) noexcept nogil:
        cdef Py_ssize_t n_draws = self.predictives.shape[1]
        cdef double *scores = self.space.scores.data
        cdef Scale scale
        self.rows.load(&self.space.tile, first, self.n_rows)
        self.kernel.score_predictive(
            &self.space.tile, self._listed.records(), self.n_classes * n_draws, scores
        )
        for _ in range(self.n_classes):
            if n_draws == 1:
                choice.add_scaled(odds, scores, 1.0)
            else:
                choice.exponentiate(scores, self._log_weights.data, n_draws, scores, &scale)
                choice.log(scale.total, TILE)
                choice.add_scaled(odds, scale.peak, 1.0)
                choice.add_scaled(odds, scale.total, 1.0)
            odds, scores = odds + TILE, scores + n_draws * TILE


cdef int _sum_parts(list parts, Py_ssize_t first, Buffer odds, int n_classes) except -1:
    memset(odds.data, 0, n_classes * TILE * sizeof(double))
    for part in parts:
        (<Part>part).add(first, odds.data)
    if first % (256 * TILE) == 0:
        with nogil:  # other threads get their turn
            pass
        PyErr_CheckSignals()
    return 0


cdef Buffer _room(list parts, Py_ssize_t n_rows, int n_classes):
    cdef Part part
    for part in parts:
        if part is None or part.n_rows != n_rows or part.n_classes != n_classes:
            raise ValueError(f"Expected densities of {n_rows} rows in {n_classes} classes.")
    return Buffer(<Py_ssize_t>n_classes * TILE)


def likeliest(list parts, Py_ssize_t n_rows, const double[::1] log_prior):
    """Return the position of each row's likeliest class."""
    cdef int n_classes = log_prior.shape[0]
    cdef Buffer odds = _room(parts, n_rows, n_classes)
    result = np.empty(n_rows + TILE, np.int32)
    cdef int32_t[::1] picks = result
    cdef Py_ssize_t first = 0
    while first < n_rows:
        _sum_parts(parts, first, odds, n_classes)
        choice.best(odds.data, &log_prior[0], n_classes, &picks[first])
        first += TILE
    return result[:n_rows]


def probabilities(list parts, Py_ssize_t n_rows, const double[::1] log_prior, bint logs):
    """Return the (row, class) probabilities, or their logs."""
    cdef int n_classes = log_prior.shape[0]
    cdef Buffer odds = _room(parts, n_rows, n_classes), powers = Buffer(odds.size)
    result = np.empty((n_rows, n_classes))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t k, row, first = 0
    cdef double factor
    cdef Scale scale
    while first < n_rows:
        _sum_parts(parts, first, odds, n_classes)
        choice.exponentiate(odds.data, &log_prior[0], n_classes, powers.data, &scale)
        for row in range(min(<Py_ssize_t>TILE, n_rows - first)):
            factor = log(scale.total[row]) if logs else 1.0 / scale.total[row]
            for k in range(n_classes):
                out[first + row, k] = (
                    (odds.data[k * TILE + row] + log_prior[k] - scale.peak[row]) - factor
                    if logs else powers.data[k * TILE + row] * factor
                )
        first += TILE
    return result
