"""Groups of columns that are independent within a component, each with its own kernel.

Every record is the parts' records end to end. So are `shared`, the tile's columns, and the columns
of results.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport TILE, Record, Tile
from fastbayes.families._kernel cimport Kernel

cdef enum:
    BATCH = 64  # records scored at once

# A kernel, and where its share of each thing starts.
ctypedef struct Part:
    PyObject *kernel
    int cell
    int column
    int stats
    int parameters
    int predictive
    int shared


cdef inline void _view(const Tile *tile, const Part *part, Tile *view) noexcept nogil:
    view[0] = tile[0]
    view.columns += part.cell * TILE
    view.rows += part.cell
    view.scratch += BATCH * TILE


cdef inline Record _own(Record parameters, const Part *part) noexcept nogil:
    if parameters == NULL:
        return NULL
    return parameters + part.parameters


cdef class ProductKernel(Kernel):
    """A predictive gives each part the room of its seat, so that the two score alike."""

    cdef readonly tuple kernels
    cdef int n_parts
    cdef Part *parts
    cdef Buffer _parts

    def __init__(self, kernels, widths):
        self.kernels, self.n_parts = tuple(kernels), len(kernels)
        self._parts = Buffer((self.n_parts + 1) * sizeof(Part) // sizeof(double) + 1)
        self.parts = <Part *>self._parts.data
        cdef Kernel kernel
        cdef Part *part = self.parts
        for kernel, width in zip(kernels, widths):
            part.kernel = <PyObject *>kernel
            part[1] = Part(
                NULL, part.cell + width, part.column + kernel.n_columns,
                part.stats + kernel.stats_size, part.parameters + kernel.parameters_size,
                part.predictive + max(kernel.predictive_size, kernel.seat_size),
                part.shared + len(kernel.shared),
            )
            part += 1
        self.n_columns, self.stats_size = part.column, part.stats
        self.parameters_size = part.parameters
        self.predictive_size = self.seat_size = part.predictive
        self.scratch_size = BATCH * TILE + max([each.scratch_size for each in kernels])
        self.score_cost = sum([each.score_cost for each in kernels])
        self.collapsible = all([each.collapsible for each in kernels])
        self.has_latents = any([each.has_latents for each in kernels])
        self._allocate_shared(part.shared)
        self._gather_shared()
        for kernel in kernels:
            kernel.stats_step, kernel.parameters_step = self.stats_size, self.parameters_size

    cdef void _gather_shared(self) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            memcpy(
                self._shared + part.shared, (<Kernel>part.kernel)._shared,
                (part[1].shared - part.shared) * sizeof(double),
            )

    cdef void refresh(self) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            memcpy(
                (<Kernel>part.kernel)._shared, self._shared + part.shared,
                (part[1].shared - part.shared) * sizeof(double),
            )
            (<Kernel>part.kernel).refresh()

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            (<Kernel>part.kernel).accumulate(&view, labels, table + part.stats)

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            (<Kernel>part.kernel).add_row(&view, row, sign, stats + part.stats)

    cdef void merge(self, double *into, Record other) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).merge(into + part.stats, other + part.stats)

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).temper(stats + part.stats, factor)

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).draw(stats + part.stats, parameters + part.parameters, stream)

    cdef void _score(
        self, Tile *tile, Record *records, int count, bint predictive, double *out
    ) noexcept nogil:
        cdef Record listed[BATCH]
        cdef Part *part
        cdef Tile view
        cdef double *scores
        cdef int k, batch
        while count > 0:
            batch = min(count, BATCH)
            for part in self.parts[:self.n_parts]:
                _view(tile, part, &view)
                scores = out if part == self.parts else tile.scratch
                for k in range(batch):
                    listed[k] = records[k] + (part.predictive if predictive else part.parameters)
                if predictive:
                    (<Kernel>part.kernel).score_predictive(&view, listed, batch, scores)
                else:
                    (<Kernel>part.kernel).score(&view, listed, batch, scores)
                for k in range(0 if scores == out else batch):
                    choice_kernels().add_scaled(out + k * TILE, scores + k * TILE, 1.0)
            records, out, count = records + batch, out + batch * TILE, count - batch

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        self._score(tile, parameters, count, False, out)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        self._score(tile, predictives, count, True, out)

    cdef void draw_latents(
        self, Tile *tile, const int32_t *labels, Record parameters, Stream *stream
    ) noexcept nogil:
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            (<Kernel>part.kernel).draw_latents(&view, labels, parameters + part.parameters, stream)

    cdef double log_latents(
        self, Tile *tile, const int32_t *labels, Record parameters
    ) noexcept nogil:
        cdef double total = 0.0
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            total += (<Kernel>part.kernel).log_latents(&view, labels, parameters + part.parameters)
        return total

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        """The lists are moved along the parts in place, and then back."""
        cdef Part *part
        cdef int k
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).update_shared(stats, parameters, count, stream)
            for k in range(count):
                stats[k] += part[1].stats - part.stats
                parameters[k] += part[1].parameters - part.parameters
        for k in range(count):
            stats[k] -= self.stats_size
            parameters[k] -= self.parameters_size
        self._gather_shared()

    cdef double log_prior_shared(self) noexcept nogil:
        cdef double total = 0.0
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            total += (<Kernel>part.kernel).log_prior_shared()
        return total

    cdef void normalise(self, double *parameters) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).normalise(parameters + part.parameters)

    cdef void propose(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).propose(stats + part.stats, parameters + part.parameters, stream)

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef double total = 0.0
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            total += (<Kernel>part.kernel).log_marginal(
                stats + part.stats, _own(parameters, part)
            )
        return total

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).predict(
                stats + part.stats, _own(parameters, part),
                predictive + part.predictive,
            )

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).seat(stats + part.stats, seat + part.predictive)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef double total = 0.0
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            total += (<Kernel>part.kernel).score_member(
                &view, row, stats + part.stats, seat + part.predictive
            )
        return total

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        """A part writes its block at the start of its lines, and it is then spread over them."""
        cdef Py_ssize_t i, j, size, d = self.n_columns
        cdef double *lines
        cdef double cell
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            size, lines = part[1].column - part.column, covariance + part.column * d
            (<Kernel>part.kernel).describe(predictive + part.predictive, mean + part.column, lines)
            for i in range(size - 1, -1, -1):
                for j in range(size - 1, -1, -1):
                    cell, lines[i * size + j] = lines[i * size + j], 0.0
                    lines[i * d + part.column + j] = cell

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).describe_columns(
                record + (part.predictive if predictive else part.parameters), predictive,
                mean + part.column, variance + part.column,
            )

    cdef void spread_like(self, double *predictive, Record other, double factor) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).spread_like(
                predictive + part.predictive, other + part.predictive, factor
            )

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef Part *part
        for part in self.parts[:self.n_parts]:
            (<Kernel>part.kernel).sample_row(
                predictive + part.predictive, stream, row + part.column
            )

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        cdef Part *part
        cdef Tile view
        for part in self.parts[:self.n_parts]:
            _view(tile, part, &view)
            (<Kernel>part.kernel).fill(
                &view, row, predictive + part.predictive, stream, out + part.column
            )
