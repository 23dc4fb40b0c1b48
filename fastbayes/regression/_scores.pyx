"""A subset's weight in a compiled loop: by formula for a fixed g, and else from tables."""

import numpy as np

from .scores import TABLE_STEP


cdef class Scores:
    """``floor`` is the least 1 - R^2 that a subset can have."""

    def __init__(self, prior, double floor):
        self.prior, self.log_by_size, self.floor = prior, prior.log_by_size, floor
        self.largest = len(prior.log_by_size) - 1
        self.g, self.half_dof = prior.g or 0.0, (prior.n_rows - 1) / 2
        self.log_gain, self.per_step = log1p(self.g), 1 / TABLE_STEP
        self.n_nodes = int(-log(floor) * self.per_step) + 3
        self.tables, self.addresses = [], np.zeros(self.largest + 1, np.intp)

    cdef int prepare(self, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t each
        size = min(size, self.largest)
        if self.g == 0 and self.addresses[size] == 0:
            with gil:
                for each in range(size + 1):
                    if self.addresses[each] == 0:
                        table = self.prior.table(each, self.n_nodes)
                        self.tables.append(table)
                        self.addresses[each] = table.ctypes.data
        return 0
