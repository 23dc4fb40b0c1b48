"""The large half of a blocked sweep: assign a block of rows, and return its statistics.

Blocks depend on the problem alone. Each has its own random stream and its own table of
statistics, and the tables are summed in block order, so the threads never change a result.
"""

from libc.string cimport memset

import numpy as np

from fastbayes.core._choice cimport ChoiceKernels, choice_kernels
from fastbayes.core._random cimport Stream, seed, subkey, uniform
from fastbayes.core._tile cimport TILE
from fastbayes.rows._source cimport Workspace

cdef enum:
    FEWEST_BLOCK_ROWS = 2048
    MOST_BLOCKS = 32
    DOUBLES_PER_COMPONENT = 1 << 15  # in all the blocks' tables together

cdef const ChoiceKernels *choice = choice_kernels()


cdef int weigh(Atoms atoms, Desk *desk, const double *slices, Scale *scale) noexcept nogil:
    """Leave the odds of the atoms that any row of the tile sees in the desk's scores, and return
    their number."""
    cdef int at, count = atoms.n_large
    cdef double lowest = 1.0
    if atoms.sliced:
        for at in range(desk.tile.count):
            lowest = min(lowest, slices[at])
        while count < atoms.count and atoms.visibility[atoms.slots[count]] >= lowest:
            count += 1
    if atoms.predictive:
        atoms.components.kernel.score_predictive(desk.tile, atoms.records, count, desk.scores)
    else:
        atoms.components.kernel.score(desk.tile, atoms.records, count, desk.scores)
    for at in range(atoms.n_large, count):
        choice.hide(desk.scores + at * TILE, slices, atoms.visibility[atoms.slots[at]])
    choice.exponentiate(desk.scores, atoms.log_weights, count, desk.scores, scale)
    return count


cdef void _count_task(void *labelling, int block, int worker) noexcept nogil:
    (<Labelling>labelling)._count_block(block, (<Labelling>labelling).desks + worker)


cdef void _assign_task(void *labelling, int block, int worker) noexcept nogil:
    (<Labelling>labelling)._assign_block(block, (<Labelling>labelling).desks + worker)


cdef class Labelling:
    """The rows of one chain with their labels, in `array`."""

    def __init__(self, Rows rows, Components components, Team team, Control control):
        self.rows, self.components, self.kernel = rows, components, components.kernel
        self.team, self.control, self.n_rows = team, control, rows.count
        self.array = np.zeros(rows.count, np.int32)
        cdef int32_t[::1] view = self.array
        self.labels = &view[0]
        cdef int most = np.clip(DOUBLES_PER_COMPONENT // self.kernel.stats_size, 4, MOST_BLOCKS)
        self.n_blocks = 1
        while 2 * self.n_blocks <= min(most, rows.count // FEWEST_BLOCK_ROWS):
            self.n_blocks *= 2
        self._workspaces = [
            Workspace(rows.width, self.kernel.scratch_size) for _ in range(team.size)
        ]
        self._desks, self._tables, self._renumbering = Buffer(2 * team.size), Buffer(), Buffer()
        self.desks = <Desk *>self._desks.data
        self.reserve_scores(8)

    cdef int reserve_scores(self, int n_lines) except -1 nogil:
        if n_lines <= self._score_lines:
            return 0
        with gil:
            self._score_lines = 2 * n_lines
            for worker in range(self.team.size):
                (<Workspace>self._workspaces[worker]).scores.reserve(self._score_lines * TILE)
                self.desks[worker].tile = &(<Workspace>self._workspaces[worker]).tile
                self.desks[worker].scores = (<Workspace>self._workspaces[worker]).scores.data
        return 0

    cdef Py_ssize_t block_start(self, int block) noexcept nogil:
        if block == self.n_blocks:
            return self.rows.count
        return self.rows.count * block // self.n_blocks // TILE * TILE

    cdef int run(self, Task task, void *context, int table_lines) except -1 nogil:
        """Run a task on every block, with room for this many statistics in its table."""
        self._table_lines = table_lines
        self._tables.reserve(<Py_ssize_t>self.n_blocks * table_lines * self.kernel.stats_size)
        self.team.run(task, context, self.n_blocks)
        if self.control.is_cancelled():
            raise InterruptedError
        return 0

    cdef double *table(self, int block) noexcept nogil:
        """A block's table, emptied. A line whose count is zero is zero throughout."""
        cdef Py_ssize_t line, size = self.kernel.stats_size
        cdef double *table = self._tables.data + block * size * self._table_lines
        for line in range(self._table_lines):
            if table[line * size] != 0:
                memset(table + line * size, 0, size * sizeof(double))
        return table

    cdef void reduce(self, int first_line, int n_lines, double *into) noexcept nogil:
        """Merge some lines of every block's table into consecutive statistics."""
        cdef Py_ssize_t block, line, size = self.kernel.stats_size
        cdef const double *stats
        for block in range(self.n_blocks):
            for line in range(n_lines):
                stats = self._tables.data + (block * self._table_lines + first_line + line) * size
                if stats[0] != 0:
                    self.kernel.merge(into + line * size, stats)

    cdef void _collect(self) noexcept nogil:
        cdef int slot
        for slot in range(self.components.span):
            self.components.clear(slot)
        self.reduce(0, self.components.span, self.components.stats(0))
        self.components.trim()

    cdef int recount(self) except -1 nogil:
        """Recompute the statistics from the labels."""
        self.run(_count_task, <void *>self, self.components.span)
        self._collect()
        return 0

    cdef void _count_block(self, int block, Desk *desk) noexcept nogil:
        cdef Py_ssize_t first = self.block_start(block), stop = self.block_start(block + 1)
        cdef double *table = self.table(block)
        while first < stop and not self.control.is_cancelled():
            self.rows.load(desk.tile, first, stop)
            self.kernel.accumulate(desk.tile, self.labels + first, table)
            first += TILE

    cdef int assign(self, Atoms atoms, uint64_t key) except -1 nogil:
        """Draw every label, and recompute the statistics."""
        if self._atoms is not atoms:
            with gil:
                self._atoms = atoms
        self._key = key
        self.reserve_scores(atoms.count)
        self.run(_assign_task, <void *>self, self.components.span)
        self._collect()
        return 0

    cdef void _assign_block(self, int block, Desk *desk) noexcept nogil:
        cdef Py_ssize_t first = self.block_start(block), stop = self.block_start(block + 1)
        cdef double *table = self.table(block)
        cdef const double *visibility = self._atoms.visibility
        cdef const int32_t *slots = self._atoms.slots
        cdef bint sliced = self._atoms.sliced
        cdef int32_t *labels
        cdef int32_t picks[TILE]
        cdef double slices[TILE]
        cdef double own
        cdef int row, count, n_rows
        cdef Scale scale
        cdef Stream stream
        seed(&stream, subkey(self._key, block))
        memset(slices, 0, sizeof(slices))
        while first < stop and not self.control.is_cancelled():
            self.rows.load(desk.tile, first, stop)
            labels, n_rows = self.labels + first, desk.tile.count
            if sliced:
                for row in range(n_rows):
                    own = visibility[labels[row]]
                    slices[row] = own * uniform(&stream) if own > 0 else 1.0
            count = weigh(self._atoms, desk, slices, &scale)
            for row in range(n_rows):
                scale.total[row] *= uniform(&stream)
            choice.pick(desk.scores, count, scale.total, picks)
            for row in range(n_rows):
                if not sliced or visibility[labels[row]] > 0:
                    labels[row] = slots[picks[row]]
            self.kernel.draw_latents(desk.tile, labels, self.components.parameters(0), &stream)
            self.kernel.accumulate(desk.tile, labels, table)
            first += TILE

    cdef int compact(self) except -1 nogil:
        """Close the gaps between the occupied slots."""
        cdef int slot, n_kept = 0
        cdef Py_ssize_t row
        self.components.trim()
        if self.components.n_occupied() == self.components.span:
            return 0
        self._renumbering.reserve(self.components.span)
        cdef int32_t *renumbered = self._renumbering.integers()
        for slot in range(self.components.span):
            if self.components.count(slot) > 0:
                if slot != n_kept:
                    self.components.move(slot, n_kept)
                renumbered[slot] = n_kept
                n_kept += 1
        for row in range(self.rows.count):
            self.labels[row] = renumbered[self.labels[row]]
        self.components.trim()
        return 0
