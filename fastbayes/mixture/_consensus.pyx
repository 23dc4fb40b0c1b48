"""The partition that minimises the expected variation of information (Wade and Ghahramani 2018).

With f(x) = x log x, cluster sizes n_c, and n_sgc the weight that cluster c shares with group g of
draw s, the expectation over S draws is, up to a constant and a factor,

    sum over c of f(n_c)  -  2 / S * sum over s, g and c of f(n_sgc).

The search starts from the best of the draws, and moves single items and merges clusters for as
long as that lowers it.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    MOST_STARTS = 12
    MOST_PASSES = 20


cdef inline double f(double x) noexcept nogil:
    return x * log(x) if x > 1e-9 else 0.0


cdef class _Search:
    """`cells[item, s]` is the item's group in draw s, numbered across all the draws."""

    cdef const int32_t[:, ::1] cells
    cdef const double[::1] weights
    cdef int32_t[::1] labels
    cdef double[::1] sizes
    cdef double[:, ::1] shared
    cdef int32_t[::1] dominant
    cdef Py_ssize_t[::1] last_tried
    cdef double factor

    def __init__(self, cells, weights, labels, int n_cells):
        self.cells, self.weights, self.labels = cells, weights, np.array(labels, np.int32)
        self.factor = 2.0 / cells.shape[1]
        n_clusters = labels.max() + 1
        self.sizes, self.shared = np.zeros(n_clusters), np.zeros((n_cells, n_clusters))
        self.dominant, self.last_tried = np.zeros(n_cells, np.int32), np.zeros(n_clusters, np.intp)
        cdef Py_ssize_t item
        with nogil:
            for item in range(self.cells.shape[0]):
                self.add(item, self.weights[item])

    cdef void add(self, Py_ssize_t item, double weight) noexcept nogil:
        cdef Py_ssize_t s, cluster = self.labels[item]
        self.sizes[cluster] += weight
        for s in range(self.cells.shape[1]):
            self.shared[self.cells[item, s], cluster] += weight

    cdef double loss(self) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t cell, cluster
        for cluster in range(self.sizes.shape[0]):
            total += f(self.sizes[cluster])
        for cell in range(self.shared.shape[0]):
            for cluster in range(self.sizes.shape[0]):
                total -= self.factor * f(self.shared[cell, cluster])
        return total

    cdef double cost_of_joining(self, Py_ssize_t item, Py_ssize_t cluster) noexcept nogil:
        cdef double before, gain = 0.0, weight = self.weights[item]
        cdef Py_ssize_t s
        for s in range(self.cells.shape[1]):
            before = self.shared[self.cells[item, s], cluster]
            gain += f(before + weight) - f(before)
        return f(self.sizes[cluster] + weight) - f(self.sizes[cluster]) - self.factor * gain

    cdef bint move_items(self) noexcept nogil:
        """An item tries the clusters that hold most of one of its groups."""
        cdef Py_ssize_t cell, item, s, cluster, best, start
        cdef double cost, least
        cdef bint moved = False
        for cell in range(self.shared.shape[0]):
            for cluster in range(self.sizes.shape[0]):
                if self.shared[cell, cluster] > self.shared[cell, self.dominant[cell]]:
                    self.dominant[cell] = cluster
        for cluster in range(self.sizes.shape[0]):
            self.last_tried[cluster] = -1
        for item in range(self.cells.shape[0]):
            best = start = self.labels[item]
            self.last_tried[start], least = item, INFINITY
            self.add(item, -self.weights[item])
            for s in range(self.cells.shape[1]):
                cluster = self.dominant[self.cells[item, s]]
                if self.last_tried[cluster] == item:
                    continue
                if least == INFINITY:
                    least = self.cost_of_joining(item, start) - 1e-9 * self.weights[item]
                self.last_tried[cluster], cost = item, self.cost_of_joining(item, cluster)
                if cost < least:
                    best, least = cluster, cost
            self.labels[item] = best
            self.add(item, self.weights[item])
            moved |= best != start
        return moved

    cdef bint merge_clusters(self):
        """Merge the pair that gains most, if any does. Only clusters that share a group can."""
        cdef Py_ssize_t cell, a, b, item, count = self.sizes.shape[0]
        costs = np.zeros((count, count))
        cdef double[:, ::1] cost = costs
        cdef double x, y
        with nogil:
            for cell in range(self.shared.shape[0]):
                for a in range(count):
                    x = self.shared[cell, a]
                    for b in range(a if x > 1e-9 else 0):
                        y = self.shared[cell, b]
                        if y > 1e-9:
                            cost[a, b] -= self.factor * (f(x + y) - f(x) - f(y))
            for a in range(count):
                for b in range(a):
                    x, y = self.sizes[a], self.sizes[b]
                    if cost[a, b] < 0:
                        cost[a, b] += f(x + y) - f(x) - f(y)
        a, b = divmod(costs.argmin(), count)
        if cost[a, b] > -1e-9:
            return False
        for item in range(self.cells.shape[0]):
            if self.labels[item] == a:
                self.add(item, -self.weights[item])
                self.labels[item] = b
                self.add(item, self.weights[item])
        return True


def least_variation(partitions, weights):
    """Return labels from 0 for weighted items, given one line of labels from 0 per draw."""
    partitions = np.asarray(partitions, np.int32)
    n_groups = partitions.max(axis=1) + 1
    # Items that every draw labels alike move as one.
    codes = np.random.default_rng(0).integers(1 << 62, size=len(partitions))
    _, firsts, inverse = np.unique(
        np.einsum("s,si->i", codes, partitions), return_index=True, return_inverse=True
    )
    distinct, pooled = partitions[:, firsts], np.bincount(inverse, weights)
    cells = np.ascontiguousarray(distinct.T + (n_groups.cumsum() - n_groups), np.int32)
    cdef _Search search, best = None
    cdef double loss, least = INFINITY
    cdef bint moved
    for start in distinct[::(len(distinct) + MOST_STARTS - 1) // MOST_STARTS]:
        search = _Search(cells, pooled, start, n_groups.sum())
        loss = search.loss()
        if loss < least:
            best, least = search, loss
    for _ in range(MOST_PASSES):
        with nogil:
            moved = best.move_items()
        while best.merge_clusters():
            moved = True
        if not moved:
            break
    return np.unique(best.labels, return_inverse=True)[1][inverse]
