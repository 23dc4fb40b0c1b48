"""From rows to the log odds of their classes, and from those to probabilities."""

from libc.math cimport log

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale, choice_kernels
from fastbayes.core._tile cimport TILE, padded
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace


cdef class ClassDensities:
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
        self.space = Workspace(rows.width, kernel.scratch_size)
        self.space.scores.reserve(count * TILE)
        self._listed, self._log_weights = Buffer(count), Buffer(n_draws)
        for at in range(count):
            self._listed.records()[at] = &predictives[at // n_draws, at % n_draws, 0]
        for at in range(n_draws):
            self._log_weights.data[at] = -log(n_draws)

    def add(self, Py_ssize_t first, double[:, ::1] out):
        """Add the log densities of the rows from `first` to a (row, class) array."""
        cdef int n_classes = self.predictives.shape[0], n_draws = self.predictives.shape[1]
        cdef Py_ssize_t k, row, at = 0, stop = first + out.shape[0]
        if not 0 <= first <= stop <= self.rows.count or out.shape[1] != n_classes:
            raise ValueError("The output does not match the rows and the classes.")
        cdef double *scores = self.space.scores.data
        cdef double *own
        cdef Scale scale
        with nogil:
            while first + at < stop:
                self.rows.load(&self.space.tile, first + at, stop)
                self.kernel.score_predictive(
                    &self.space.tile, self._listed.records(), n_classes * n_draws, scores
                )
                for k in range(n_classes if n_draws > 1 else 0):
                    own = scores + k * n_draws * TILE
                    choice_kernels().exponentiate(own, self._log_weights.data, n_draws, own, &scale)
                    choice_kernels().log(scale.total, TILE)
                    for row in range(TILE):
                        scores[k * TILE + row] = scale.peak[row] + scale.total[row]
                for row in range(self.space.tile.count):
                    for k in range(n_classes):
                        out[at + row, k] += scores[k * TILE + row]
                at += TILE


def normalise(double[:, ::1] scores, bint logs):
    """Turn each line of log odds into probabilities, or their logs, in place."""
    cdef Py_ssize_t k, row, n_rows = scores.shape[0], n_classes = scores.shape[1]
    cdef Buffer work = Buffer(padded(n_rows * n_classes))
    cdef double *odds = work.data
    cdef double peak, total
    with nogil:
        for row in range(n_rows):
            peak = scores[row, 0]
            for k in range(n_classes):
                peak = max(peak, scores[row, k])
            for k in range(n_classes):
                odds[row * n_classes + k] = scores[row, k] = scores[row, k] - peak
        choice_kernels().exp(odds, padded(n_rows * n_classes))
        for row in range(n_rows):
            total = 0.0
            for k in range(n_classes):
                total += odds[k]
            total = log(total) if logs else 1.0 / total
            for k in range(n_classes):
                scores[row, k] = scores[row, k] - total if logs else odds[k] * total
            odds += n_classes
