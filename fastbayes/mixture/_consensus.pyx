"""The partition that minimises the expected variation of information (Wade and Ghahramani 2018).

With f(x) = x log x, cluster sizes n_c, and n_sgc the weight that cluster c shares with group g of
draw s, the expectation over S draws is, up to a constant and a factor,

    sum over c of f(n_c)  -  2 / S * sum over s, g and c of f(n_sgc).

A descent moves single items and merges clusters for as long as that lowers it. It has many local
minima, so descents start from several of the best draws, and from any partition that is suggested.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    N_CANDIDATES = 24
    MOST_DESCENTS = 8
    MOST_PASSES = 20
    N_SPARE = 4  # empty clusters, into which an item may move
    N_TABULATED = 1 << 14

cdef double DESCENT_CELLS = 1e6  # items times draws, over all the descents from draws

cdef double[N_TABULATED] tabulated
for _whole in range(1, N_TABULATED):
    tabulated[_whole] = _whole * log(_whole)


cdef inline double f(double x) noexcept nogil:
    if x < N_TABULATED and x == <int>x:
        return tabulated[max(<int>x, 0)]
    return x * log(x) if x > 1e-9 else 0.0


cdef class _Descent:
    """`cells[item, s]` is the item's group in draw s, numbered across all the draws."""

    cdef const int32_t[:, ::1] cells
    cdef const double[::1] weights
    cdef readonly int32_t[::1] labels
    cdef readonly double loss
    cdef double[::1] sizes
    cdef double[:, ::1] shared
    cdef double[:, ::1] costs
    cdef int32_t[::1] dominant
    cdef Py_ssize_t[::1] last_tried
    cdef double factor

    def __init__(self, cells, weights, labels, int n_cells):
        self.cells, self.weights, self.labels = cells, weights, np.array(labels, np.int32)
        self.factor = 2.0 / cells.shape[1]
        n_clusters = labels.max() + 1 + N_SPARE
        self.sizes, self.shared = np.zeros(n_clusters), np.zeros((n_cells, n_clusters))
        cdef Py_ssize_t item
        with nogil:
            for item in range(self.cells.shape[0]):
                self.add(item, self.weights[item])
            self.measure()

    def descend(self):
        cdef Py_ssize_t n_clusters = self.sizes.shape[0]
        cdef bint moved
        self.dominant = np.zeros(self.shared.shape[0], np.int32)
        self.last_tried, self.costs = np.zeros(n_clusters, np.intp), np.empty((n_clusters,) * 2)
        with nogil:
            for _ in range(MOST_PASSES):
                moved = self.move_items()
                while self.merge_clusters():
                    moved = True
                if not moved:
                    break
            self.measure()
        return self

    cdef void add(self, Py_ssize_t item, double weight) noexcept nogil:
        cdef Py_ssize_t s, cluster = self.labels[item]
        self.sizes[cluster] += weight
        for s in range(self.cells.shape[1]):
            self.shared[self.cells[item, s], cluster] += weight

    cdef void measure(self) noexcept nogil:
        cdef Py_ssize_t cell, cluster
        self.loss = 0.0
        for cluster in range(self.sizes.shape[0]):
            self.loss += f(self.sizes[cluster])
        for cell in range(self.shared.shape[0]):
            for cluster in range(self.sizes.shape[0]):
                self.loss -= self.factor * f(self.shared[cell, cluster])

    cdef double cost_of_joining(self, Py_ssize_t item, Py_ssize_t cluster) noexcept nogil:
        cdef double before, gain = 0.0, weight = self.weights[item]
        cdef Py_ssize_t s
        for s in range(self.cells.shape[1]):
            before = self.shared[self.cells[item, s], cluster]
            gain += f(before + weight) - f(before)
        return f(self.sizes[cluster] + weight) - f(self.sizes[cluster]) - self.factor * gain

    cdef Py_ssize_t empty_cluster(self) noexcept nogil:
        cdef Py_ssize_t cluster
        for cluster in range(self.sizes.shape[0]):
            if self.sizes[cluster] < 1e-9:
                return cluster
        return -1

    cdef bint move_items(self) noexcept nogil:
        """An item tries the clusters that hold most of one of its groups. If any is not its own,
        it also tries to stand alone."""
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
            for s in range(self.cells.shape[1]):
                cluster = self.dominant[self.cells[item, s]]
                if self.last_tried[cluster] == item:
                    continue
                if least == INFINITY:
                    self.add(item, -self.weights[item])
                    least = self.cost_of_joining(item, start) - 1e-9 * self.weights[item]
                self.last_tried[cluster], cost = item, self.cost_of_joining(item, cluster)
                if cost < least:
                    best, least = cluster, cost
            if least == INFINITY:
                continue
            if -f(self.weights[item]) < least and self.empty_cluster() >= 0:
                best = self.empty_cluster()
            self.labels[item] = best
            self.add(item, self.weights[item])
            moved |= best != start
        return moved

    cdef bint merge_clusters(self) noexcept nogil:
        """Merge the pair that gains most, if any does. Only clusters that share a group can."""
        cdef Py_ssize_t cell, a, b, item, source = 0, target = 0, count = self.sizes.shape[0]
        cdef double x, y, least = -1e-9
        for a in range(count):
            for b in range(a):
                self.costs[a, b] = 0.0
        for cell in range(self.shared.shape[0]):
            for a in range(count):
                x = self.shared[cell, a]
                for b in range(a if x > 1e-9 else 0):
                    y = self.shared[cell, b]
                    if y > 1e-9:
                        self.costs[a, b] -= self.factor * (f(x + y) - f(x) - f(y))
        for a in range(count):
            for b in range(a):
                x, y = self.sizes[a], self.sizes[b]
                if self.costs[a, b] < 0 and self.costs[a, b] + f(x + y) - f(x) - f(y) < least:
                    source, target, least = a, b, self.costs[a, b] + f(x + y) - f(x) - f(y)
        for item in range(self.cells.shape[0] if source else 0):
            if self.labels[item] == source:
                self.add(item, -self.weights[item])
                self.labels[item] = target
                self.add(item, self.weights[item])
        return source > 0


class Consensus:
    """Of weighted items, given one line of labels from 0 per draw. `labels` is the best partition
    so far, also numbered from 0."""

    def __init__(self, partitions, weights):
        self.partitions = partitions = np.asarray(partitions, np.int32)
        n_groups = partitions.max(axis=1) + 1
        # Items that every draw labels alike move as one.
        codes = np.random.default_rng(0).integers(1 << 62, size=len(partitions))
        _, self._firsts, self._inverse = np.unique(
            np.einsum("s,si->i", codes, partitions), return_index=True, return_inverse=True
        )
        distinct, self._weights = partitions[:, self._firsts], np.bincount(self._inverse, weights)
        self._cells = np.ascontiguousarray(distinct.T + (n_groups.cumsum() - n_groups), np.int32)
        self._n_cells, self._loss = n_groups.sum(), INFINITY
        n_descents = min(max(int(DESCENT_CELLS / distinct.size), 1), MOST_DESCENTS)
        best = []
        for start in distinct[::(len(distinct) + N_CANDIDATES - 1) // N_CANDIDATES]:
            best = sorted([*best, self._descent(start)], key=lambda each: each.loss)[:n_descents]
        for descent in [*best, self._descent(np.zeros_like(distinct[0]))]:
            self._consider(descent)

    def suggest(self, labels):
        """Descend from these labels too, and return whether that found a better partition."""
        is_new = not np.array_equal(labels, self.labels)
        return is_new and self._consider(self._descent(labels[self._firsts]))

    def _descent(self, labels):
        return _Descent(self._cells, self._weights, labels, self._n_cells)

    def _consider(self, _Descent descent):
        if not descent.descend().loss < self._loss - 1e-9:
            return False
        self._loss = descent.loss
        self.labels = np.unique(descent.labels, return_inverse=True)[1][self._inverse]
        return True
