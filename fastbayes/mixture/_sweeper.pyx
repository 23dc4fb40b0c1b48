"""One chain's state, and the sweep that advances it without the GIL.

A sweep is: the labels, collapsed or blocked; split-merge attempts; the components' parameters;
the shared parameters; the weight prior's own; the weights. Its random numbers are keyed by the
chain and the sweep's number.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fastbayes.chains._control cimport Control
from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale, choice_kernels
from fastbayes.core._random cimport Stream, bits, seed, subkey, uniform
from fastbayes.core._team cimport Team
from fastbayes.core._tile cimport TILE, Record
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._atoms cimport Atoms
from fastbayes.mixture._collapsed cimport CollapsedGibbs
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Desk, Labelling
from fastbayes.mixture._screen cimport Screen
from fastbayes.mixture._split_merge cimport SplitMerge
from fastbayes.mixture._weights cimport WeightPrior
from fastbayes.rows._source cimport Rows

cdef enum:
    SWEEPS_PER_RECOUNT = 16  # adding and removing rows lets the statistics drift

TRACE = np.dtype(
    [("n_components", float), ("alpha", float), ("log_joint", float), ("log_density", float)]
)

ctypedef struct Trace:
    double n_components
    double alpha
    double log_joint
    double log_density


def _narrowed(labels):
    return labels.astype(np.min_scalar_type(labels.max()))


cdef class Sweeper:
    """`attempts` is the mean number of split-merge attempts in a sweep. If `collapsed`, there are
    `blocked_between` blocked sweeps between two collapsed ones. It starts with every row in one
    component."""

    def __init__(
        self, Kernel kernel, Rows rows, WeightPrior prior, uint64_t key, Team team=None,
        Control control=None,
    ):
        self.kernel, self._key, self._team = kernel, key, team or Team()
        self.components = Components(kernel)
        self.atoms = Atoms(self.components)
        self.moves_labels, self.best_log_joint = True, -INFINITY
        self._stats, self._parameters, self._log_weights = Buffer(), Buffer(), Buffer()
        self._empty = Buffer(kernel.stats_size)
        self.data = Labelling(rows, self.components, self._team, control or Control())
        self.use_prior(prior)
        self.set_labels(0)

    # Warm-up may change the state in any way, and then calls `settle`.

    def use_prior(self, WeightPrior prior):
        self.prior, self.screen = prior, None
        prior.attach(self.components, self.data.n_rows)
        self._gibbs = CollapsedGibbs(self.data, prior)
        self._split_merge = SplitMerge(self.data, prior)

    def use_data(self, Labelling data):
        """Go on with other rows, which have no labels until the next blocked sweep."""
        self.data = data
        self.use_prior(self.prior)

    def use_screen(self, bint forced):
        self.screen = Screen(self.data, self.atoms, forced)
        return self.screen

    def set_labels(self, labels):
        self.data.array[:] = labels
        if self.data.array.min() < 0:
            raise ValueError("Labels must not be negative.")
        self.components.extend(self.data.array.max() + 1)
        with nogil:
            self.data.recount()
        self.settle(restart=True)

    def reassign(self, Rows rows=None):
        """Label these rows, or the present ones, by the components' predictives."""
        cdef int at
        if rows is not None:
            self.data = Labelling(rows, self.components, self._team, self.data.control)
        self._next_stream()
        with nogil:
            self.atoms.predict(
                self.prior.log_open(self.components.n_occupied()), self.prior.discount
            )
            # The rows' latents need parameters, which the new component borrows.
            for at in range(self.atoms.count):
                if self.components.count(self.atoms.slots[at]) == 0:
                    memcpy(
                        self.components.parameters(self.atoms.slots[at]),
                        self.components.parameters(self.atoms.slots[at == 0]),
                        self.kernel.parameters_size * sizeof(double),
                    )
            self.data.assign(self.atoms, bits(&self._stream))
        self.settle(restart=True)

    def settle(self, bint restart=False):
        """Draw the parameters and weights for the present labels, afresh if `restart`."""
        cdef int slot
        self._next_stream()
        with nogil:
            self.data.compact()
            for slot in range(self.components.span if restart else 0):
                self.kernel.propose(
                    self.components.stats(slot), self.components.parameters(slot), &self._stream
                )
        self.use_prior(self.prior)
        with nogil:
            self._draw_parameters()

    def recount(self):
        """Recompute the statistics alone, after the rows' values have changed."""
        self.data.recount()

    def log_joint(self):
        return self._log_joint()

    def next_key(self):
        self._next_stream()
        return bits(&self._stream)

    # Sampling

    def run(self, Py_ssize_t n_sweeps, double work_per_sweep=0.0):
        """Sweep without keeping a trace, and stop early when hurried."""
        with nogil:
            for _ in range(n_sweeps):
                if self.data.control.is_hurried():
                    break
                self._sweep()
                self.data.control.report(work_per_sweep)

    def watch(self, Py_ssize_t n_sweeps):
        """As `run`, and return the log joint density after each sweep."""
        log_joints = np.empty(n_sweeps)
        cdef double[::1] out = log_joints
        cdef Py_ssize_t at = 0
        with nogil:
            while at < n_sweeps and not self.data.control.is_hurried():
                self._sweep()
                out[at] = self._log_joint()
                self.data.control.report(1.0)
                at += 1
        return log_joints[:at]

    def trace(self, Py_ssize_t n_sweeps, Rows probes):
        """Sweep, and return a line of TRACE's fields for each. log_density is the mean over the
        probe rows."""
        if self.best_labels is None:
            self.best_labels = np.zeros_like(self.data.array)
        trace = np.empty((n_sweeps, sizeof(Trace) // sizeof(double)))
        cdef double[:, ::1] lines = trace
        cdef Trace *out = <Trace *>&lines[0, 0]
        cdef int32_t[::1] best = self.best_labels
        cdef Py_ssize_t at
        with nogil:
            for at in range(n_sweeps):
                self._sweep()
                out[at] = Trace(
                    self._n_listed, self.prior.alpha, self._log_joint(), self._log_density(probes)
                )
                if out[at].log_joint > self.best_log_joint:
                    self.best_log_joint = out[at].log_joint
                    memcpy(&best[0], self.data.labels, best.shape[0] * sizeof(int32_t))
                self.data.control.report(1.0)
        return trace

    def snapshot(self):
        """Return the fields of a `Snapshot`, but for its labels."""
        cdef Py_ssize_t at, count = self._n_listed
        numbers = np.empty((3, count + 1))
        parameters = np.zeros((count + 1, self.kernel.parameters_size))
        predictives = np.zeros((count + 1, self.kernel.predictive_size))
        cdef double[:, ::1] number = numbers, drawn = parameters, expected = predictives
        cdef Record stats
        cdef Stream stream
        seed(&stream, subkey(~self._key, self.n_sweeps))
        for at in range(count):
            stats = self._stats.records()[at]
            number[0, at], number[1, at] = stats[0], self._log_weights.data[at]
            memcpy(&drawn[at, 0], self._parameters.records()[at], drawn.shape[1] * sizeof(double))
            self.kernel.predict(stats, &drawn[at, 0], &expected[at, 0])
            self.kernel.normalise(&drawn[at, 0])
        number[1, count] = self.prior.log_rest
        self.prior.mean_log_weights(count, &number[0, 0], &number[1, 0], &number[2, 0])
        self.kernel.draw(self._empty.data, &drawn[count, 0], &stream)
        self.kernel.predict(self._empty.data, &drawn[count, 0], &expected[count, 0])
        return numbers[0, :count], numbers[1], parameters[:count], predictives, numbers[2]

    def lines(self):
        """Return the line that each row's component has in a snapshot, as int16."""
        result = np.empty(self.data.rows.count + self.components.span, np.int16)
        cdef int16_t[::1] out = result
        cdef int16_t *line_of = &out[self.data.rows.count]
        cdef Py_ssize_t at, count = 0
        for at in range(self.components.span):
            line_of[at] = count
            count += self.components.count(at) > 0
        for at in range(self.data.rows.count):
            out[at] = line_of[self.data.labels[at]]
        return result[:self.data.rows.count]

    # Checkpoints. The rows' latents are left out, since every sweep begins by redrawing them.

    def state(self):
        """Return copies of all that the next sweep depends on, apart from the screen."""
        return {
            "labels": _narrowed(self.data.array),
            "best_labels": None if self.best_labels is None else _narrowed(self.best_labels),
            "components": [array.copy() for array in self.components.arrays()],
            "shared": self.kernel.shared.copy(),
            "prior": self.prior.state(),
            "numbers": [
                self._key, self.n_sweeps, self.collapsed, self.attempts, self.best_log_joint,
                self.atoms.small, self.atoms.most_visible, self.blocked_between,
            ],
        }

    def restore(self, state):
        self.components.load(*state["components"])
        self.data.array[:] = state["labels"]
        if state["best_labels"] is not None:
            self.best_labels = state["best_labels"].astype(np.int32)
        self.kernel.load_shared(state["shared"])
        self.prior.restore(state["prior"])
        (
            self._key, self.n_sweeps, self.collapsed, self.attempts, self.best_log_joint,
            self.atoms.small, self.atoms.most_visible, self.blocked_between,
        ) = state["numbers"]

    cdef void _next_stream(self) noexcept nogil:
        self.n_sweeps += 1
        seed(&self._stream, subkey(self._key, self.n_sweeps))

    cdef int _sweep(self) except -1 nogil:
        cdef Stream *stream = &self._stream
        cdef uint64_t key
        self._next_stream()
        if self.moves_labels and self.collapsed and self.n_sweeps % (self.blocked_between + 1) == 0:
            self.n_moves = self._gibbs.sweep(stream)
            if self.n_sweeps % SWEEPS_PER_RECOUNT == 0 and self.blocked_between == 0:
                self.data.recount()
        elif self.moves_labels:
            self.atoms.draw(self.prior, stream)
            key = bits(stream)
            if self.screen is None or not self.screen.assign(key, stream):
                self.data.assign(self.atoms, key)
        for _ in range(<int>(self.attempts + uniform(stream))):
            self._split_merge.attempt(stream)
        self.components.trim()
        return self._draw_parameters()

    cdef int _draw_parameters(self) except -1 nogil:
        cdef int slot, count = 0, span = self.components.span
        self._stats.reserve(span)
        self._parameters.reserve(span)
        self._log_weights.reserve(span)
        for slot in range(span):
            if self.components.count(slot) > 0:
                self._stats.records()[count] = self.components.stats(slot)
                self._parameters.records()[count] = self.components.parameters(slot)
                self.kernel.draw(
                    self.components.stats(slot), self.components.parameters(slot), &self._stream
                )
                count += 1
        self.kernel.update_shared(
            self._stats.records(), self._parameters.records(), count, &self._stream
        )
        self.prior.update(&self._stream)
        self.prior.draw_weights(&self._stream)
        self._n_listed = 0
        for slot in range(span):
            if self.components.count(slot) > 0:
                self._log_weights.data[self._n_listed] = self.components.log_weights[slot]
                self._n_listed += 1
        return 0

    cdef double _log_joint(self) noexcept nogil:
        cdef double total = self.prior.log_partition() + self.kernel.log_prior_shared()
        cdef int at
        for at in range(self._n_listed):
            total += self.kernel.log_marginal(
                self._stats.records()[at], self._parameters.records()[at]
            )
        return total - self.prior.alpha if self.prior.learns_alpha else total

    cdef double _log_density(self, Rows probes) except? -1 nogil:
        self.data.reserve_scores(self._n_listed)
        cdef Desk *desk = self.data.desks
        cdef Py_ssize_t first = 0
        cdef double product, total = 0.0
        cdef int row
        cdef Scale scale
        while first < probes.count:
            probes.load(desk.tile, first, probes.count)
            self.kernel.score(desk.tile, self._parameters.records(), self._n_listed, desk.scores)
            choice_kernels().exponentiate(
                desk.scores, self._log_weights.data, self._n_listed, desk.scores, &scale
            )
            product = 1.0
            for row in range(desk.tile.count):
                total += scale.peak[row]
                product *= scale.total[row]
            total += log(product)
            first += TILE
        return total / probes.count
