"""The binary matrix Z, as columns of bits, with the statistics Z'Z and Z'X.

Column 0 is all ones and carries the offset. The others are the features, none of them empty, and
every move keeps their order uniformly random: scanning them in an order that told of their
history would bias the sampler.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport TILE, padded
from fastbayes.latent._kernels cimport feature_kernels, swap_symmetric, swap_values, zeros
from fastbayes.rows._source cimport Rows, Workspace


cdef double log_column_prior(double count, double n_rows) noexcept nogil:
    return log_gamma(count) + log_gamma(n_rows - count + 1.0) - log_gamma(n_rows + 1.0)


def padded_table(Rows rows):
    """Return a copy of the rows, padded with zeros to whole vectors."""
    table = np.zeros((rows.count, padded(rows.width)))
    cdef double[:, ::1] out = table
    cdef Workspace space = Workspace(rows.width, 0)
    cdef Py_ssize_t at, first = 0
    while first < rows.count:
        rows.load(&space.tile, first, rows.count)
        for at in range(space.tile.count):
            memcpy(
                &out[first + at, 0], space.tile.rows + at * space.tile.stride,
                rows.width * sizeof(double),
            )
        first += TILE
        PyErr_CheckSignals()
    return table


cdef class Allocation:
    """No features yet, for a table whose rows are padded with zeros."""

    def __init__(self, const double[:, ::1] table, int most_features):
        self.table, self.n_rows, self.stride = table, table.shape[0], table.shape[1]
        self.capacity, self.pitch = most_features + 1, padded(most_features + 1)
        self.n_words = (self.n_rows + 63) // 64
        self.kernels = feature_kernels()
        self._memory = []
        self.bits = <uint64_t *>zeros(self._memory, self.capacity * self.n_words)
        self.overlaps = zeros(self._memory, self.capacity * self.pitch)
        self.sums = zeros(self._memory, <Py_ssize_t>self.capacity * self.stride)
        self.assign(np.zeros((self.n_rows, 0), bool))

    def assign(self, features):
        """Take the columns of a boolean matrix that are not empty."""
        cdef const unsigned char[:, :] columns = np.vstack(
            [np.ones(self.n_rows, bool), features.T[features.any(axis=0)]]
        ).view(np.uint8)
        cdef Py_ssize_t row
        cdef int k
        if columns.shape[0] > self.capacity:
            raise ValueError("The features do not fit the allocation.")
        self.size = 0
        with nogil:
            for k in range(columns.shape[0]):
                self.append()
                for row in range(self.n_rows):
                    if columns[k, row]:
                        self.mark(k, row)
                self.recount(k)

    def features(self):
        words = np.asarray(<uint64_t[:self.size, :self.n_words]>self.bits)[1:].astype("<u8")
        return np.unpackbits(words.view(np.uint8), 1, self.n_rows, "little").T.view(bool)

    def shared_rows(self):
        """Return Z'Z, with the column of ones first."""
        return np.array(<double[:self.size, :self.pitch]>self.overlaps)[:, :self.size]

    def copy(self, Allocation into):
        into.copy_from(self)

    def drop(self, int k):
        self.remove(k)

    def recode(self, int j, int k):
        return self.exclusive_or(j, k)

    cdef void copy_from(self, Allocation other) noexcept nogil:
        cdef int k
        self.size = other.size
        memcpy(self.bits, other.bits, self.size * self.n_words * sizeof(uint64_t))
        memcpy(self.sums, other.sums, self.size * sizeof(double) * self.stride)
        for k in range(self.size):
            memcpy(
                self.overlaps + k * self.pitch, other.overlaps + k * self.pitch,
                self.size * sizeof(double),
            )

    cdef void toggle(self, int k, Py_ssize_t row) noexcept nogil:
        cdef double change = 1.0 - 2.0 * self.has(k, row)
        cdef double *line = self.overlaps + k * self.pitch
        cdef int other
        for other in range(self.size):
            line[other] += change * (other == k or self.has(other, row))
            self.overlaps[other * self.pitch + k] = line[other]
        self.mark(k, row)
        self.kernels.add(self.row(row), self.stride, change, self.sums + k * self.stride)

    cdef int append(self) noexcept nogil:
        """Add an empty column, and return its index."""
        cdef int other, k = self.size
        self.size += 1
        memset(self.column(k), 0, self.n_words * sizeof(uint64_t))
        memset(self.sums + k * self.stride, 0, self.stride * sizeof(double))
        for other in range(self.size):
            self.overlaps[k * self.pitch + other] = self.overlaps[other * self.pitch + k] = 0.0
        return k

    cdef void swap(self, int j, int k) noexcept nogil:
        cdef uint64_t *a = self.column(j)
        cdef uint64_t *b = self.column(k)
        cdef Py_ssize_t at
        for at in range(self.n_words):
            a[at], b[at] = b[at], a[at]
        swap_values(self.sums + j * self.stride, self.sums + k * self.stride, self.stride, 1)
        swap_symmetric(self.overlaps, self.size, self.pitch, j, k)

    cdef void remove(self, int k) noexcept nogil:
        """Drop a column. The last takes its place."""
        self.swap(k, self.size - 1)
        self.size -= 1

    cdef bint exclusive_or(self, int j, int k) noexcept nogil:
        """Flip column j in the rows of column k, unless that would empty it."""
        cdef double shared = self.overlaps[j * self.pitch + k]
        cdef Py_ssize_t at
        if shared == self.count(j) and shared == self.count(k):
            return False
        for at in range(self.n_words):
            self.column(j)[at] ^= self.column(k)[at]
        self.recount(j)
        return True

    cdef void recount(self, int k) noexcept nogil:
        """Compute a column's statistics from its bits."""
        cdef double *sums = self.sums + k * self.stride
        cdef double[64] weights
        cdef Py_ssize_t word
        cdef uint64_t bits
        cdef int other, bit
        for other in range(self.size):
            self.overlaps[k * self.pitch + other] = self.overlaps[other * self.pitch + k] = (
                self.kernels.overlap(self.column(k), self.column(other), self.n_words)
            )
        memset(sums, 0, self.stride * sizeof(double))
        for word in range(self.n_words):
            bits = self.column(k)[word]
            if bits == 0:
                continue
            for bit in range(64):
                weights[bit] = <int>((bits >> bit) & 1)
            self.kernels.combine(
                self.row(64 * word), min(64, self.n_rows - 64 * word), self.stride, self.stride,
                weights, 1.0, sums,
            )

    cdef double log_prior(self, double alpha) noexcept nogil:
        """The buffet's log probability of the columns in this order, but for -alpha H_n."""
        cdef double total = (self.size - 1) * log(alpha) - log_gamma(self.size)
        cdef int k
        for k in range(1, self.size):
            total += log_column_prior(self.count(k), self.n_rows)
        return total
