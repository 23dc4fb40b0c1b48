"""Sequentially allocated split-merge (Dahl and Newcomb 2022), in growing batches.

Two rows are picked. If they share a component they found two halves, and its other members join
one or the other in random order, by the halves' predictives. Otherwise their components are
merged, and the same allocation is replayed for the probability q of the way back. The predictives
are frozen within a batch, which is half as long as all before it, so a move costs one vectorised
pass over the members. A split is accepted with the probability

    min(1, p(split) / (p(merged) q)),

and a merge with the inverse. Since q <= 1, most merges are refused from the statistics alone.
"""

from libc.math cimport log
from libc.string cimport memcpy, memset

from fastbayes.core._choice cimport ChoiceKernels, Scale, choice_kernels
from fastbayes.core._random cimport below, exponential, uniform
from fastbayes.core._tile cimport TILE, Record, Tile

cdef const ChoiceKernels *choice = choice_kernels()


cdef class SplitMerge:
    """`halves` holds two statistics and `whole` one; `proposals` holds their three parameters."""

    def __init__(self, Labelling data, WeightPrior prior):
        self.data, self.prior = data, prior
        self.components, self.kernel = data.components, data.kernel
        self._members, self._sides = Buffer(), Buffer()
        self._records = Buffer(
            3 * self.kernel.stats_size + 3 * self.kernel.parameters_size
            + 2 * self.kernel.predictive_size
        )
        self.halves = self._records.data
        self.whole = self.halves + 2 * self.kernel.stats_size
        self.proposals = self.whole + self.kernel.stats_size
        self.predictives = self.proposals + 3 * self.kernel.parameters_size

    cdef int attempt(self, Stream *stream) except -1 nogil:
        """Return whether the state changed."""
        cdef int32_t *labels = self.data.labels
        cdef Py_ssize_t n = self.data.rows.count
        if n < 2:
            return False
        cdef int first = below(stream, n), second = (first + 1 + below(stream, n - 1)) % n
        cdef int kept = labels[first], other = labels[second]
        cdef bint splitting = kept == other
        cdef double log_ratio = 0.0, needed = -exponential(stream)
        if splitting:
            other = self.components.free_slot(0)
            if not self.prior.place(other, stream):
                return False
        else:
            log_ratio = self.log_merge_bound(kept, other, stream)
            if not log_ratio > needed:
                return False
        labels[first] = labels[second] = -1
        try:
            self.gather(kept, other, 2, self.components.count(kept) + self.components.count(other))
        finally:
            labels[first], labels[second] = kept, kept if splitting else other
        self.members[0], self.members[1] = first, second
        self.plant()
        if splitting:
            log_ratio = -self.grow(2, self.n_members, -1, stream)
            log_ratio += self.log_halves(stream) - self.kernel.log_marginal(
                self.components.stats(kept), self.components.parameters(kept)
            )
            log_ratio += self.prior.log_split(
                kept, other, self.halves[0], self.halves[self.kernel.stats_size]
            )
        else:
            log_ratio += self.grow(2, self.n_members, other, stream)
        if self.data.control.is_cancelled():
            raise InterruptedError
        if not log_ratio > needed:
            return False
        if splitting:
            self.commit_split(kept, other)
        else:
            self.commit_merge(kept, other)
        return True

    cdef int gather(self, int first, int second, Py_ssize_t start, double size) except -1 nogil:
        """List the rows of two slots in members[start:]; `size` is at least the list's length."""
        self._members.reserve(<Py_ssize_t>size // 2 + TILE)
        self._sides.reserve(<Py_ssize_t>size // 8 + TILE)
        self.members, self.sides = self._members.integers(), <uint8_t *>self._sides.data
        cdef const int32_t *labels = self.data.labels
        cdef int32_t *members = self.members
        cdef Py_ssize_t row, n = self.data.rows.count
        for row in range(n):
            members[start] = row
            start += (labels[row] == first) | (labels[row] == second)
        self.n_members = start
        return 0

    cdef void shuffle(self, Py_ssize_t start, Py_ssize_t stop, Stream *stream) noexcept nogil:
        """Fill members[start:stop] with a random draw from members[start:]."""
        cdef int32_t *members = self.members
        cdef Py_ssize_t at, other
        for at in range(start, stop):
            other = at + below(stream, self.n_members - at)
            members[at], members[other] = members[other], members[at]

    cdef void read_sides(self, Py_ssize_t start, Py_ssize_t stop, int second) noexcept nogil:
        cdef Py_ssize_t at
        for at in range(start, stop):
            self.sides[at] = self.data.labels[self.members[at]] == second

    cdef void freeze(self, const double *first, const double *second) noexcept nogil:
        """Fix the two predictives that `allocate` goes by."""
        self.kernel.predict(first, NULL, self.predictives)
        self.kernel.predict(second, NULL, self.predictives + self.kernel.predictive_size)
        self.log_weights[0] = log(max(first[0] - self.prior.discount, 0.01))
        self.log_weights[1] = log(max(second[0] - self.prior.discount, 0.01))

    cdef double allocate(
        self, Py_ssize_t start, Py_ssize_t stop, Sides rule, Stream *stream
    ) noexcept nogil:
        """Add members[start:stop] to the halves, and return the log probability of their sides."""
        cdef Tile *tile = self.data.desks.tile
        cdef double *scores = self.data.desks.scores
        cdef double *odds = scores + 2 * TILE
        cdef Record[2] records = [self.predictives, self.predictives + self.kernel.predictive_size]
        cdef int32_t picks[TILE]
        cdef double totals, log_q = 0.0
        cdef int row, side
        cdef Scale scale
        while start < stop and not self.data.control.is_cancelled():
            self.data.rows.gather(tile, self.members + start, stop - start)
            self.kernel.score_predictive(tile, records, 2, scores)
            choice.exponentiate(scores, self.log_weights, 2, odds, &scale)
            totals = 1.0
            for row in range(tile.count):
                if rule == DRAWN:
                    side = uniform(stream) * scale.total[row] > odds[row]
                elif rule == LIKELIEST:
                    side = odds[TILE + row] > odds[row]
                else:
                    side = self.sides[start + row]
                self.sides[start + row] = picks[row] = side
                log_q += scores[side * TILE + row] + self.log_weights[side] - scale.peak[row]
                totals *= scale.total[row]
            log_q -= log(totals)
            self.kernel.accumulate(tile, picks, self.halves)
            start += TILE
        return log_q

    cdef void plant(self) noexcept nogil:
        """Start the halves from the first two members."""
        cdef int32_t[2] picks = [0, 1]
        memset(self.halves, 0, 2 * self.kernel.stats_size * sizeof(double))
        self.sides[0], self.sides[1] = 0, 1
        self.data.rows.gather(self.data.desks.tile, self.members, 2)
        self.kernel.accumulate(self.data.desks.tile, picks, self.halves)

    cdef double grow(
        self, Py_ssize_t start, Py_ssize_t stop, int second, Stream *stream
    ) noexcept nogil:
        """Allocate random members up to `stop` in batches, and return log q. The sides are drawn,
        unless `second` is the slot that holds the second half now."""
        cdef double log_q = 0.0
        cdef Py_ssize_t end
        while start < stop:
            end = min(stop, start + start // 2)
            self.shuffle(start, end, stream)
            if second >= 0:
                self.read_sides(start, end, second)
            self.freeze(self.halves, self.halves + self.kernel.stats_size)
            log_q += self.allocate(start, end, GIVEN if second >= 0 else DRAWN, stream)
            start = end
        return log_q

    cdef double log_halves(self, Stream *stream) noexcept nogil:
        """Propose the halves' parameters, and return their log marginal."""
        cdef double total = 0.0
        cdef double *stats
        cdef double *parameters
        cdef int side
        for side in range(2):
            stats = self.halves + side * self.kernel.stats_size
            parameters = self.proposals + side * self.kernel.parameters_size
            self.kernel.propose(stats, parameters, stream)
            total += self.kernel.log_marginal(stats, parameters)
        return total

    cdef double log_union(
        self, const double *first, const double *second, Stream *stream
    ) noexcept nogil:
        """Pool two statistics in `whole`, propose its parameters and return its log marginal."""
        cdef double *parameters = self.proposals + 2 * self.kernel.parameters_size
        if first[0] < second[0]:  # the larger set lends the origin
            first, second = second, first
        memcpy(self.whole, first, self.kernel.stats_size * sizeof(double))
        self.kernel.merge(self.whole, second)
        self.kernel.propose(self.whole, parameters, stream)
        return self.kernel.log_marginal(self.whole, parameters)

    cdef double log_merge_bound(self, int kept, int other, Stream *stream) noexcept nogil:
        """log p(merged) / p(split), for two occupied slots."""
        cdef const double *first = self.components.stats(kept)
        cdef const double *second = self.components.stats(other)
        return (
            self.log_union(first, second, stream)
            - self.kernel.log_marginal(first, self.components.parameters(kept))
            - self.kernel.log_marginal(second, self.components.parameters(other))
            - self.prior.log_split(kept, other, first[0], second[0])
        )

    cdef void commit_split(self, int kept, int other) noexcept nogil:
        cdef Py_ssize_t at, n_stats = self.kernel.stats_size, size = self.kernel.parameters_size
        for at in range(self.n_members):
            self.data.labels[self.members[at]] = other if self.sides[at] else kept
        memcpy(self.components.stats(kept), self.halves, n_stats * sizeof(double))
        memcpy(self.components.stats(other), self.halves + n_stats, n_stats * sizeof(double))
        memcpy(self.components.parameters(kept), self.proposals, size * sizeof(double))
        memcpy(self.components.parameters(other), self.proposals + size, size * sizeof(double))

    cdef void commit_merge(self, int kept, int other) noexcept nogil:
        cdef Py_ssize_t at, size = self.kernel.parameters_size
        for at in range(self.n_members):
            self.data.labels[self.members[at]] = kept
        memcpy(self.components.stats(kept), self.whole, self.kernel.stats_size * sizeof(double))
        memcpy(self.components.parameters(kept), self.proposals + 2 * size, size * sizeof(double))
        self.components.clear(other)
