from libc.math cimport log, log1p

from fastbayes.inference._hermite cimport hermite


cdef class Scores:
    cdef object prior, tables
    cdef const double[::1] log_by_size
    cdef Py_ssize_t[::1] addresses
    cdef Py_ssize_t n_nodes
    cdef readonly Py_ssize_t largest
    cdef double g, half_dof, log_gain, per_step, floor

    # Subsets of up to this size can be scored afterwards.
    cdef int prepare(self, Py_ssize_t size) except -1 nogil

    cdef inline double log_weight(
        self, Py_ssize_t size, double unexplained, double *shrinkage
    ) noexcept nogil:
        """log(prior * Bayes factor over the empty subset); and E[g / (1 + g)] if wanted."""
        unexplained = min(max(unexplained, self.floor), 1.0)
        if self.g > 0:
            if shrinkage != NULL:
                shrinkage[0] = self.g / (1 + self.g)
            return self.log_by_size[size] - size * self.log_gain / 2 + self.half_dof * (
                self.log_gain - log1p(self.g * unexplained)
            )
        cdef const double *table = <const double *>self.addresses[size]
        cdef double slope, position = -log(unexplained) * self.per_step
        if shrinkage != NULL:
            shrinkage[0] = hermite(table + 2 * self.n_nodes, position, &slope)
        return hermite(table, position, &slope)
