"""Rows against a fixed mixture, a tile at a time, so that no rows x terms table is ever built."""

from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport ChoiceKernels, Scale, choice_kernels
from fastbayes.core._random cimport Stream, seed, subkey, uniform
from fastbayes.core._tile cimport TILE, Record
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace

cdef double NEGLIGIBLE = 1e-4  # of a row
cdef double UNFELT = 1e-5  # of a mean

cdef const ChoiceKernels *choice = choice_kernels()


cdef void _keep_one(double *odds, int count, double threshold) noexcept nogil:
    """Leave only the odds at which their running sum reaches the threshold."""
    cdef int k, kept = 0
    for k in range(count):
        if threshold > 0 and odds[k * TILE] > 0:
            kept = k
        threshold -= odds[k * TILE]
        odds[k * TILE] = 0.0
    odds[kept * TILE] = 1.0


cdef class Terms:
    """Weighted records of one kernel: predictives, or else parameters. Several threads may call
    its methods at once, on the rows from `first` up to `stop`."""

    cdef Kernel kernel
    cdef bint predictive
    cdef int count
    cdef const double[:, ::1] records
    cdef const double[::1] log_weights
    cdef Buffer _listed

    def __init__(self, Kernel kernel, records, log_weights, bint predictive=True):
        self.kernel, self.predictive, self.count = kernel, predictive, len(records)
        size = kernel.predictive_size if predictive else kernel.parameters_size
        if self.count == 0 or np.shape(records) != (len(log_weights), size):
            raise ValueError(f"Expected {len(log_weights)} records of {size} values.")
        self.records = np.ascontiguousarray(records)
        self.log_weights = np.ascontiguousarray(log_weights)
        self._listed = Buffer(self.count)
        for k in range(self.count):
            self._listed.records()[k] = &self.records[k, 0]

    cdef Workspace _workspace(self, Rows rows, Py_ssize_t first, Py_ssize_t stop, int extra):
        if not 0 <= first <= stop <= rows.count:
            raise IndexError(f"Rows {first} to {stop} are not within {rows.count}.")
        cdef Workspace space = Workspace(rows.width, self.kernel.scratch_size)
        space.scores.reserve((self.count + extra) * TILE)
        return space

    cdef void _score(
        self, Rows rows, Py_ssize_t first, Py_ssize_t stop, Workspace space
    ) noexcept nogil:
        cdef Record *records = self._listed.records()
        rows.load(&space.tile, first, stop)
        if self.predictive:
            self.kernel.score_predictive(&space.tile, records, self.count, space.scores.data)
        else:
            self.kernel.score(&space.tile, records, self.count, space.scores.data)

    cdef void _weigh(
        self, Rows rows, Py_ssize_t first, Py_ssize_t stop, Workspace space, Scale *scale
    ) noexcept nogil:
        cdef double *scores = space.scores.data
        self._score(rows, first, stop, space)
        choice.exponentiate(scores, &self.log_weights[0], self.count, scores, scale)

    def log_density(self, Rows rows, Py_ssize_t first, double[::1] out):
        cdef Py_ssize_t row, at = 0, stop = first + out.shape[0]
        cdef Workspace space = self._workspace(rows, first, stop, 0)
        cdef Scale scale
        with nogil:
            while first + at < stop:
                self._weigh(rows, first + at, stop, space, &scale)
                for row in range(space.tile.count):
                    out[at + row] = scale.peak[row] + log(scale.total[row])
                at += TILE

    def likeliest(self, Rows rows):
        """Return each row's likeliest term."""
        result = np.empty(rows.count + TILE, np.int32)
        cdef int32_t[::1] labels = result
        cdef Workspace space = self._workspace(rows, 0, rows.count, 0)
        cdef Py_ssize_t first = 0
        with nogil:
            while first < rows.count:
                self._score(rows, first, rows.count, space)
                choice.best(space.scores.data, &self.log_weights[0], self.count, &labels[first])
                first += TILE
        return result[:rows.count]

    def fill(self, Rows rows, Py_ssize_t first, double[:, ::1] out, key=None):
        """Add the means of the rows' missing cells to `out`, or with a key a draw of them. The
        terms must be predictives."""
        cdef Py_ssize_t row, j, k, at = 0, stop = first + out.shape[0], d = self.kernel.n_columns
        if out.shape[1] != d or not self.predictive:
            raise ValueError(f"Expected predictives, and room for {d} columns.")
        cdef Workspace space = self._workspace(rows, first, stop, 0)
        cdef Buffer cells = Buffer(2 * d)
        cdef bint drawn = key is not None
        cdef uint64_t own_key = key or 0
        cdef double *odds
        cdef double least, total
        cdef Stream stream
        cdef Scale scale
        with nogil:
            while first + at < stop:
                self._weigh(rows, first + at, stop, space, &scale)
                for row in range(space.tile.count):
                    odds, least = space.scores.data + row, UNFELT * scale.total[row]
                    if drawn:
                        seed(&stream, subkey(own_key, first + at + row))
                        _keep_one(odds, self.count, scale.total[row] * uniform(&stream))
                        least = 0.0
                    total = 0.0
                    for k in range(self.count):
                        total += odds[k * TILE] if odds[k * TILE] > least else 0.0
                    for k in range(self.count):
                        if odds[k * TILE] > least:
                            self.kernel.fill(
                                &space.tile, row, self._listed.records()[k],
                                &stream if drawn else NULL, cells.data,
                            )
                            for j in range(d):
                                out[at + row, j] += odds[k * TILE] / total * cells.data[j]
                at += TILE

    def overlaps(self, Rows rows, const double[::1] weights):
        """Return each row's likeliest term, and the weighted sum over the rows of the products of
        two terms' responsibilities. A line of that matrix sums to the term's own total."""
        if weights.shape[0] != rows.count:
            raise ValueError("Expected one weight per row.")
        likeliest, products = np.empty(rows.count, np.int32), np.zeros((self.count, self.count))
        cdef int32_t[::1] labels = likeliest
        cdef double[:, ::1] out = products
        cdef Workspace space = self._workspace(rows, 0, rows.count, 0)
        cdef Buffer zeros = Buffer(self.count), listed = Buffer(self.count)
        cdef int32_t *near = listed.integers()
        cdef int32_t picks[TILE]
        cdef Py_ssize_t first = 0
        cdef int row, k, a, b, n_near
        cdef const double *odds
        cdef double factor, least
        cdef Scale scale
        with nogil:
            while first < rows.count:
                self._weigh(rows, first, rows.count, space, &scale)
                choice.best(space.scores.data, zeros.data, self.count, picks)
                for row in range(space.tile.count):
                    labels[first + row], odds, n_near = picks[row], space.scores.data + row, 0
                    least = NEGLIGIBLE * scale.total[row]
                    if scale.total[row] < 1.0 + least:  # the likeliest term's odds are 1
                        out[picks[row], picks[row]] += weights[first + row]
                        continue
                    for k in range(self.count):
                        near[n_near] = k
                        n_near += odds[k * TILE] > least
                    for a in range(n_near):
                        factor = weights[first + row] * odds[near[a] * TILE] / scale.total[row] ** 2
                        for b in range(n_near):
                            out[near[a], near[b]] += factor * odds[near[b] * TILE]
                first += TILE
        return likeliest, products


cdef class Classes(Terms):
    """Terms that belong to classes. `shares` is a (term, class) array whose lines sum to 1."""

    cdef int n_classes
    cdef const Py_ssize_t[:] terms
    cdef const Py_ssize_t[:] classes
    cdef const double[::1] values
    cdef Buffer zeros

    def __init__(self, Kernel kernel, records, log_weights, shares, bint predictive=True):
        super().__init__(kernel, records, log_weights, predictive)
        if len(shares) != self.count:
            raise ValueError(f"Expected the shares of {self.count} terms.")
        entries = np.nonzero(shares)
        self.terms, self.classes, self.values = entries[0], entries[1], shares[entries]
        self.n_classes, self.zeros = shares.shape[1], Buffer(shares.shape[1])

    def classify(self, Rows rows, Py_ssize_t first, int32_t[::1] labels, double[:, ::1] out=None):
        """Write each row's likeliest class, and if asked its probabilities."""
        cdef int n_classes = self.n_classes
        cdef bint wanted = out is not None
        if wanted and (out.shape[0], out.shape[1]) != (labels.shape[0], n_classes):
            raise ValueError("The outputs do not match the classes.")
        cdef Py_ssize_t entry, row, at = 0, stop = first + labels.shape[0]
        cdef Workspace space = self._workspace(rows, first, stop, n_classes)
        cdef double *odds = space.scores.data + self.count * TILE
        cdef int32_t picks[TILE]
        cdef double inverse
        cdef Scale scale
        with nogil:
            while first + at < stop:
                self._weigh(rows, first + at, stop, space, &scale)
                memset(odds, 0, n_classes * TILE * sizeof(double))
                for entry in range(self.values.shape[0]):
                    choice.add_scaled(
                        odds + self.classes[entry] * TILE,
                        space.scores.data + self.terms[entry] * TILE, self.values[entry],
                    )
                choice.best(odds, self.zeros.data, n_classes, picks)
                for row in range(space.tile.count):
                    labels[at + row] = picks[row]
                    inverse = 1.0 / scale.total[row]
                    for entry in range(n_classes if wanted else 0):
                        out[at + row, entry] = odds[entry * TILE + row] * inverse
                at += TILE
