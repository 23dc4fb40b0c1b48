from libc.stdint cimport uint64_t

from fastbayes.latent._kernels cimport FeatureKernels, prefetch_line


cdef class Allocation:
    cdef readonly Py_ssize_t n_rows
    cdef readonly int size, capacity
    cdef Py_ssize_t n_words
    cdef int stride, pitch
    cdef const double[:, ::1] table
    cdef uint64_t *bits
    cdef double *overlaps
    cdef double *sums
    cdef const FeatureKernels *kernels
    cdef list _memory

    cdef void copy_from(self, Allocation other) noexcept nogil
    cdef void toggle(self, int k, Py_ssize_t row) noexcept nogil
    cdef int append(self) noexcept nogil
    cdef void swap(self, int j, int k) noexcept nogil
    cdef void remove(self, int k) noexcept nogil
    cdef bint exclusive_or(self, int j, int k) noexcept nogil
    cdef void recount(self, int k) noexcept nogil
    cdef double log_prior(self, double alpha) noexcept nogil

    cdef inline uint64_t *column(self, int k) noexcept nogil:
        return self.bits + k * self.n_words

    cdef inline bint has(self, int k, Py_ssize_t row) noexcept nogil:
        return (self.bits[k * self.n_words + (row >> 6)] >> (row & 63)) & 1

    cdef inline uint64_t bits_from(self, int k, Py_ssize_t row) noexcept nogil:
        """Feature k in up to 64 rows, this one lowest."""
        cdef const uint64_t *words = self.column(k) + (row >> 6)
        if row & 63 == 0 or (row >> 6) + 1 == self.n_words:
            return words[0] >> (row & 63)
        return words[0] >> (row & 63) | words[1] << (64 - (row & 63))

    cdef inline void mark(self, int k, Py_ssize_t row) noexcept nogil:
        self.bits[k * self.n_words + (row >> 6)] ^= (<uint64_t>1) << (row & 63)

    cdef inline double count(self, int k) noexcept nogil:
        return self.overlaps[k]

    cdef inline const double *row(self, Py_ssize_t row) noexcept nogil:
        return &self.table[row, 0]

    cdef inline void prefetch(self, Py_ssize_t row) noexcept nogil:
        if row < self.n_rows:
            prefetch_line(self.row(row), self.stride)


cdef double log_column_prior(double count, double n_rows) noexcept nogil
