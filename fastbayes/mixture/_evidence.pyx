"""A chain that walks between the posteriors of more and of fewer rows, and weighs each step.

A step joins a block of rows to a state s of the rows before it. Each takes a component with a
probability q that goes by the predictives of s, or founds one that the later rows may join. With
the components' parameters and the weights integrated out,

    W = p(s with the block, their rows) / (p(s, its rows) q)

has the mean Z(with the block) / Z(without). The same W can be read off a state of all those rows,
by taking the block out and replaying q. The states are partitions, so no labelling is preferred.

Where a kernel is not collapsible, the changed components propose their parameters afresh, as in a
split. Latents are drawn under a guide, a parameter draw from s, and their density is part of q.
"""

from libc.math cimport INFINITY, fmin, isfinite, log
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale, choice_kernels
from fastbayes.core._random cimport Stream, exponential, seed, uniform
from fastbayes.core._tile cimport TILE, Tile
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._sweeper cimport Sweeper
from fastbayes.mixture._weights cimport WeightPrior

from fastbayes.mixture._truncated import TruncatedSticks


cdef class Proposal:
    """The choices of q. Line 0 founds a component, and each other line is one slot's.

    `plain` is a kernel whose latents are never drawn, so that a founder's line is the same
    whichever latents it has.
    """

    cdef Kernel kernel
    cdef Kernel plain
    cdef Labelling data
    cdef WeightPrior prior
    cdef int count
    cdef Scale scale
    cdef Buffer slots
    cdef Buffer guides
    cdef Buffer _predictives
    cdef Buffer _listed
    cdef Buffer _log_weights
    cdef Buffer _scores
    cdef Buffer _odds
    cdef Buffer _stats

    def __init__(self, Labelling data, Kernel plain, WeightPrior prior):
        self.data, self.kernel, self.plain, self.prior = data, data.kernel, plain, prior
        self.slots, self.guides, self._predictives = Buffer(), Buffer(), Buffer()
        self._listed, self._log_weights = Buffer(), Buffer()
        self._scores, self._odds, self._stats = Buffer(), Buffer(), Buffer(plain.stats_size)

    cdef int start(self, Stream *stream) except -1 nogil:
        """List the components of the state that the prior is attached to."""
        cdef int slot
        self.count = 0
        memset(self._stats.data, 0, self.kernel.stats_size * sizeof(double))
        self._add(-1, self._stats.data, stream)
        for slot in range(self.prior.components.span):
            if self.prior.components.count(slot) > 0:
                self._add(slot, self.prior.components.stats(slot), stream)
        return 0

    cdef int found(self, int slot, int row, Stream *stream) except -1 nogil:
        memset(self._stats.data, 0, self.kernel.stats_size * sizeof(double))
        self.plain.add_row(self.data.desks.tile, row, 1.0, self._stats.data)
        self._add(slot, self._stats.data, stream)
        return self.weigh(self.count - 1)

    cdef int _add(self, int slot, const double *stats, Stream *stream) except -1 nogil:
        cdef Py_ssize_t line = self.count, size = self.kernel.predictive_size
        cdef double *guide
        self.count += 1
        self.slots.reserve(self.count)
        self._log_weights.reserve(self.count)
        self._predictives.reserve(self.count * size)
        self.slots.integers()[line] = slot
        self._log_weights.data[line] = log(stats[0] - self.prior.discount) if line else 0.0
        self.kernel.predict(stats, NULL, self._predictives.data + line * size)
        if self.kernel.has_latents and line:
            self.guides.reserve(self.count * <Py_ssize_t>self.kernel.parameters_size)
            guide = self.guides.data + line * self.kernel.parameters_size
            self.kernel.propose(stats, guide, stream)
            self.kernel.draw(stats, guide, stream)
        return 0

    cdef int weigh(self, int first_line) except -1 nogil:
        """Score the tile on the lines from this one on, and refresh the odds of all."""
        cdef Py_ssize_t line, size = self.kernel.predictive_size
        self._listed.reserve(self.count)
        self._scores.reserve(self.count * TILE)
        self._odds.reserve(self.count * TILE)
        for line in range(first_line, self.count):
            self._listed.records()[line] = self._predictives.data + line * size
        self.kernel.score_predictive(
            self.data.desks.tile, self._listed.records() + first_line, self.count - first_line,
            self._scores.data + first_line * TILE,
        )
        if 0 < self.prior.limit < self.count:
            self._log_weights.data[0] = -INFINITY
        elif self.count > 1:
            self._log_weights.data[0] = self.prior.log_open(self.count - 1)
        choice_kernels().exponentiate(
            self._scores.data, self._log_weights.data, self.count, self._odds.data, &self.scale
        )
        return 0

    cdef int pick(self, int row, Stream *stream) noexcept nogil:
        cdef double threshold = uniform(stream) * self.scale.total[row]
        cdef int line
        for line in range(self.count - 1):
            threshold -= self._odds.data[line * TILE + row]
            if threshold < 0:
                return line
        return self.count - 1

    cdef int line_of(self, int slot) noexcept nogil:
        cdef int line = self.count - 1
        while line > 0 and self.slots.integers()[line] != slot:
            line -= 1
        return line

    cdef double log_q(self, int row, int line) noexcept nogil:
        return (
            self._scores.data[line * TILE + row] + self._log_weights.data[line]
            - self.scale.peak[row] - log(self.scale.total[row])
        )

    cdef int _sticks_below(self, const int32_t *sticks, int stick) noexcept nogil:
        cdef int line, total = 0
        for line in range(1, self.count):
            total += sticks[self.slots.integers()[line]] < stick
        return total

    cdef double place(self, int32_t *sticks, int slot, Stream *stream) noexcept nogil:
        """Return the log probability of a founder's stick, and draw it first if given a stream.

        It skips at least r empty sticks with the probability c / (c + r).
        """
        cdef double c = 1.0 + self.prior.alpha
        cdef int skipped, stick = -1, most = self.prior.limit - self.count
        if stream != NULL:
            skipped = sticks[slot] = <int>fmin(c / (1.0 - uniform(stream)) - c, most)
            while stick != sticks[slot]:
                stick = sticks[slot]
                sticks[slot] = skipped + self._sticks_below(sticks, stick + 1)
        skipped = sticks[slot] - self._sticks_below(sticks, sticks[slot])
        return log(c / (c + skipped) / (c + skipped + 1 if skipped < most else 1.0))


cdef class Step:
    """Between the chain's `own` components and the `other` ones, with or without rows
    first..stop."""

    cdef bint joining
    cdef bint has_sticks
    cdef Py_ssize_t first
    cdef Py_ssize_t stop
    cdef Labelling data
    cdef Kernel kernel
    cdef Components own
    cdef Components other
    cdef WeightPrior own_prior
    cdef WeightPrior other_prior
    cdef Proposal proposal

    def __init__(self, Sweeper sweeper, Kernel plain, WeightPrior other_prior, bint joining):
        self.joining, self.has_sticks = joining, isinstance(other_prior, TruncatedSticks)
        self.data, self.kernel = sweeper.data, sweeper.kernel
        self.own, self.other = sweeper.components, Components(sweeper.kernel)
        self.own_prior, self.other_prior = sweeper.prior, other_prior
        self.proposal = Proposal(self.data, plain, self.own_prior if joining else other_prior)

    cdef int aim(self, Py_ssize_t first, Py_ssize_t stop) except -1:
        self.first, self.stop = first, stop
        self.other_prior.attach(self.other, stop if self.joining else first)
        return 0

    cdef double log_weight(self, Stream *stream) except? -1 nogil:
        """Build the other state, and return log W. Joining writes the block's labels."""
        cdef int slot
        cdef double rise
        _copy(self.own, self.other)
        self.other_prior.alpha = self.own_prior.alpha
        if not self.joining:
            self._take_out()
        cdef double log_q = self._allocate(stream)
        rise = _log_partition(self.other_prior) - _log_partition(self.own_prior)
        for slot in range(self.other.span):
            if slot < self.own.span and self.own.count(slot) == self.other.count(slot):
                continue
            if slot < self.own.span and self.own.count(slot) > 0:
                rise -= self.kernel.log_marginal(self.own.stats(slot), self.own.parameters(slot))
            if self.other.count(slot) > 0:
                self.kernel.propose(self.other.stats(slot), self.other.parameters(slot), stream)
                rise += self.kernel.log_marginal(
                    self.other.stats(slot), self.other.parameters(slot)
                )
        return (rise if self.joining else -rise) - log_q

    cdef void _take_out(self) noexcept nogil:
        cdef Tile *tile = self.data.desks.tile
        cdef Py_ssize_t first = self.first
        cdef int row, slot
        while first < self.stop:
            self.data.rows.load(tile, first, self.stop)
            for row in range(tile.count):
                slot = self.data.labels[first + row]
                if self.other.count(slot) > 1:
                    self.kernel.add_row(tile, row, -1.0, self.other.stats(slot))
                else:
                    self.other.clear(slot)
            first += TILE

    cdef double _allocate(self, Stream *stream) except? -1 nogil:
        """Draw or replay the block's labels, and return log q."""
        cdef Tile *tile = self.data.desks.tile
        cdef Py_ssize_t first = self.first
        cdef int32_t lines[TILE]
        cdef int32_t *labels
        cdef double log_q = 0.0
        cdef int row
        self.proposal.start(stream)
        while first < self.stop:
            self.data.rows.load(tile, first, self.stop)
            self.proposal.weigh(0)
            labels = self.data.labels + first
            for row in range(tile.count):
                if self.joining:
                    lines[row] = self.proposal.pick(row, stream)
                    labels[row] = self.proposal.slots.integers()[lines[row]]
                else:
                    lines[row] = self.proposal.line_of(labels[row])
                log_q += self.proposal.log_q(row, lines[row])
                if lines[row] == 0:
                    lines[row] = self.proposal.count
                    log_q += self._found(labels, row, stream)
            if self.kernel.has_latents:
                if self.joining:
                    self.kernel.draw_latents(tile, lines, self.proposal.guides.data, stream)
                log_q += self.kernel.log_latents(tile, lines, self.proposal.guides.data)
            if self.joining:
                self.kernel.accumulate(tile, labels, self.other.stats(0))
            first += TILE
        return log_q

    cdef double _found(self, int32_t *labels, int row, Stream *stream) except? -1 nogil:
        cdef double log_q = 0.0
        if self.joining:
            labels[row] = self.other.span
            self.other.extend(labels[row] + 1)
        if self.has_sticks:
            log_q = self.proposal.place(
                self.other.sticks, labels[row], stream if self.joining else NULL
            )
        self.proposal.found(labels[row], row, stream)
        return log_q


cdef int _copy(Components source, Components into) except -1 nogil:
    cdef Py_ssize_t slot, span = source.span
    for slot in range(span, into.span):
        into.clear(slot)
    into.extend(span)
    into.span = span
    memcpy(into.stats(0), source.stats(0), span * source.kernel.stats_size * sizeof(double))
    memcpy(
        into.parameters(0), source.parameters(0),
        span * source.kernel.parameters_size * sizeof(double),
    )
    memcpy(into.sticks, source.sticks, span * sizeof(int32_t))
    return 0


cdef inline double _log_partition(WeightPrior prior) noexcept nogil:
    return prior.log_partition() if prior.n_rows else 0.0


cdef class Walker:
    """It takes over a sweeper and its rows, of which it shows the sweeper the first `n_rows`."""

    cdef Sweeper sweeper
    cdef Step up
    cdef Step down
    cdef Py_ssize_t most_rows
    cdef Stream stream
    cdef Py_ssize_t _n_shared
    cdef Buffer _saved

    def __init__(self, Sweeper sweeper, Kernel plain, weight_prior, uint64_t key):
        self.sweeper, self.most_rows = sweeper, sweeper.data.rows.count
        self.up = Step(sweeper, plain, weight_prior(), True)
        self.down = Step(sweeper, plain, weight_prior(), False)
        self._n_shared = len(sweeper.kernel.shared)
        self._saved = Buffer(self._n_shared)
        seed(&self.stream, key)

    @property
    def n_rows(self):
        return self.sweeper.data.rows.count

    def go_to(self, Py_ssize_t n_rows):
        """Join rows or take them out, in one step."""
        cdef Step step = self._aimed(n_rows)
        cdef WeightPrior prior = self.sweeper.prior
        with nogil:
            step.log_weight(&self.stream)
            _copy(step.other, step.own)
        self.sweeper.data.rows.count = n_rows
        if step.has_sticks:  # attaching would deal the sticks anew
            prior.n_rows = n_rows
        else:
            prior.attach(step.own, n_rows)
        if n_rows:
            with nogil:
                self.sweeper.data.recount()
                self.sweeper._draw_parameters()

    def sample(self, Py_ssize_t n_sweeps, Py_ssize_t below, Py_ssize_t above):
        """Sweep, and return each state's log W for the steps to these numbers of rows. A step to
        the present number is left out."""
        cdef bint descends = below < self.n_rows, ascends = above > self.n_rows
        if descends:
            self._aimed(below)
        if ascends:
            self._aimed(above)
        result = np.zeros((2, n_sweeps))
        cdef double[:, ::1] log_weights = result
        cdef Py_ssize_t at
        with nogil:
            for at in range(n_sweeps):
                if self.sweeper.data.control.is_cancelled():
                    raise InterruptedError
                if self.sweeper.data.rows.count:
                    self.sweeper._sweep()
                else:
                    self._sweep_prior()
                if descends:
                    log_weights[0, at] = self.down.log_weight(&self.stream)
                if ascends:
                    log_weights[1, at] = self.up.log_weight(&self.stream)
        return result

    cdef Step _aimed(self, Py_ssize_t n_rows):
        if not 0 <= n_rows <= self.most_rows:
            raise ValueError(f"n_rows must lie between 0 and {self.most_rows}; got {n_rows}.")
        cdef Step step = self.up if n_rows > self.n_rows else self.down
        step.aim(min(n_rows, self.n_rows), max(n_rows, self.n_rows))
        return step

    cdef void _sweep_prior(self) noexcept nogil:
        """Without rows a shared covariance can overflow. Such a draw is undone."""
        cdef double *shared = self.up.kernel._shared
        memcpy(self._saved.data, shared, self._n_shared * sizeof(double))
        self.up.kernel.update_shared(NULL, NULL, 0, &self.stream)
        if not isfinite(self.up.kernel.log_prior_shared()):
            memcpy(shared, self._saved.data, self._n_shared * sizeof(double))
            self.up.kernel.refresh()
        if self.sweeper.prior.learns_alpha:
            self.sweeper.prior.alpha = exponential(&self.stream)
