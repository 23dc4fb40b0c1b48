"""Any kernel's methods on NumPy arrays that hold one record per line."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint64_t

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream, seed
from fastbayes.core._tile cimport TILE, Record
from fastbayes.families._kernel cimport Kernel
from fastbayes.rows._source cimport Rows, Workspace


cdef const double[:, ::1] _lines(records, int size):
    records = np.ascontiguousarray(records, dtype=float)
    if records.ndim != 2 or records.shape[1] < size:
        raise ValueError(f"Expected records of {size} values; got shape {records.shape}.")
    return records


cdef const int32_t[::1] _labels(labels, Py_ssize_t length, Py_ssize_t count):
    labels = np.ascontiguousarray(labels, dtype=np.int32)
    if labels.shape != (length,) or (length and labels.view(np.uint32).max() >= count):
        raise ValueError(f"Expected {length} labels below {count}.")
    return labels


def statistics(Kernel kernel, Rows rows, labels=None, int count=1, weights=None):
    """Return the statistics of each label's rows, or of all rows as one line.

    A row counts `weights` times.
    """
    cdef const double[::1] repeats = None
    if weights is not None:
        repeats = np.require(np.broadcast_to(weights, rows.count), float, ["C", "A"])
    cdef const int32_t[::1] given = _labels(
        np.zeros(TILE) if labels is None else labels, TILE if labels is None else rows.count, count
    )
    cdef bint pooled = labels is None
    table = np.zeros((count, kernel.stats_size))
    cdef double[:, ::1] stats = table
    cdef Workspace space = Workspace(rows.width, kernel.scratch_size)
    cdef Py_ssize_t first = 0, row
    cdef const int32_t *picks
    while first < rows.count:
        rows.load(&space.tile, first, rows.count)
        picks = &given[0 if pooled else first]
        if repeats is None:
            kernel.accumulate(&space.tile, picks, &stats[0, 0])
        else:
            for row in range(space.tile.count):
                if repeats[first + row] > 0:
                    kernel.add_row(&space.tile, row, repeats[first + row], &stats[picks[row], 0])
        first += TILE
        if first % (1024 * TILE) == 0:
            PyErr_CheckSignals()
    return table


def with_row(Kernel kernel, stats, Rows rows, Py_ssize_t position, double sign):
    """Return one line of statistics with a row added (sign 1) or removed (sign -1)."""
    result = np.array(_lines(stats, kernel.stats_size))
    cdef double[:, ::1] out = result
    cdef Workspace space = Workspace(rows.width, kernel.scratch_size)
    cdef Rows row = rows.take([position])
    row.load(&space.tile, 0, 1)
    kernel.add_row(&space.tile, 0, sign, &out[0, 0])
    return result


def pooled(Kernel kernel, stats):
    """Return the statistics of all lines together, as one line."""
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    result = np.zeros((1, kernel.stats_size))
    cdef double[:, ::1] out = result
    for k in range(lines.shape[0]):
        if lines[k, 0] > 0:
            kernel.merge(&out[0, 0], &lines[k, 0])
    return result


def merged(Kernel kernel, first, second):
    """Return the statistics of two tables together, line by line."""
    result = np.array(_lines(first, kernel.stats_size))
    cdef double[:, ::1] out = result
    cdef const double[:, ::1] lines = _lines(second, kernel.stats_size)
    if lines.shape[0] != out.shape[0]:
        raise ValueError(f"Expected {out.shape[0]} records.")
    for k in range(lines.shape[0]):
        if lines[k, 0] > 0:
            kernel.merge(&out[k, 0], &lines[k, 0])
    return result


def draw_parameters(Kernel kernel, stats, uint64_t key, int n_steps=1):
    """Return a proposal followed by Gibbs steps: a posterior draw, if the kernel is collapsible."""
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    result = np.zeros((lines.shape[0], kernel.parameters_size))
    cdef double[:, ::1] out = result
    cdef Stream stream
    seed(&stream, key)
    for k in range(lines.shape[0]):
        kernel.propose(&lines[k, 0], &out[k, 0], &stream)
        for _ in range(n_steps):
            kernel.draw(&lines[k, 0], &out[k, 0], &stream)
    return result


def draw_latents(Kernel kernel, Rows rows, labels, parameters, uint64_t key):
    """Draw the latents of a chain's rows, given each label's line of parameters."""
    cdef const double[:, ::1] lines = _lines(parameters, kernel.parameters_size)
    cdef const int32_t[::1] given = _labels(labels, rows.count, lines.shape[0])
    cdef Workspace space = Workspace(rows.width, kernel.scratch_size)
    cdef Py_ssize_t first = 0
    cdef Stream stream
    seed(&stream, key)
    while first < rows.count:
        rows.load(&space.tile, first, rows.count)
        kernel.draw_latents(&space.tile, &given[first], &lines[0, 0], &stream)
        first += TILE
        if first % (1024 * TILE) == 0:
            PyErr_CheckSignals()


def update_parameters(Kernel kernel, stats, double[:, ::1] parameters, uint64_t key):
    """Take a Gibbs step in place: each line's parameters, and then the shared ones."""
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    cdef Py_ssize_t k, count = lines.shape[0]
    if (parameters.shape[0], parameters.shape[1]) != (count, kernel.parameters_size):
        raise ValueError(f"Expected {count} records of {kernel.parameters_size} values.")
    cdef Buffer seen = Buffer(count), drawn = Buffer(count)
    cdef Stream stream
    seed(&stream, key)
    for k in range(count):
        seen.records()[k], drawn.records()[k] = &lines[k, 0], &parameters[k, 0]
        kernel.draw(&lines[k, 0], &parameters[k, 0], &stream)
    kernel.update_shared(seen.records(), drawn.records(), count, &stream)


def log_marginals(Kernel kernel, stats, parameters=None):
    """A kernel that is not collapsible needs the parameters."""
    if parameters is None and not kernel.collapsible:
        raise ValueError("This family and prior have no marginal likelihood in closed form.")
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    cdef const double[:, ::1] given = (
        lines if parameters is None else _lines(parameters, kernel.parameters_size)
    )
    return np.array(
        [kernel.log_marginal(&lines[k, 0], &given[k, 0]) for k in range(lines.shape[0])]
    )


def predictives(Kernel kernel, stats, parameters=None):
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    cdef const double[:, ::1] given = None
    cdef Record own = NULL
    if parameters is not None:
        given = _lines(np.reshape(parameters, (len(stats), -1)), kernel.parameters_size)
    result = np.zeros((lines.shape[0], kernel.predictive_size))
    cdef double[:, ::1] out = result
    for k in range(lines.shape[0]):
        if given is not None:
            own = &given[k, 0]
        kernel.predict(&lines[k, 0], own, &out[k, 0])
    return result


def seats(Kernel kernel, stats):
    cdef const double[:, ::1] lines = _lines(stats, kernel.stats_size)
    result = np.zeros((lines.shape[0], kernel.seat_size))
    cdef double[:, ::1] out = result
    for k in range(lines.shape[0]):
        kernel.seat(&lines[k, 0], &out[k, 0])
    return result


def member_scores(Kernel kernel, Rows rows):
    """Return each row's log density given all the others."""
    cdef const double[:, ::1] stats = statistics(kernel, rows)
    cdef const double[:, ::1] seat = seats(kernel, stats)
    cdef Workspace space = Workspace(rows.width, kernel.scratch_size)
    result = np.empty(rows.count)
    for first in range(0, rows.count, TILE):
        rows.load(&space.tile, first, rows.count)
        for row in range(space.tile.count):
            result[first + row] = kernel.score_member(&space.tile, row, &stats[0, 0], &seat[0, 0])
    return result


def scores(Kernel kernel, Rows rows, records, bint predictive):
    """Return the (record, row) table of log densities, under predictives or parameters."""
    cdef const double[:, ::1] lines = _lines(
        records, kernel.predictive_size if predictive else kernel.parameters_size
    )
    cdef Py_ssize_t first = 0, k, row, count = lines.shape[0]
    cdef Buffer pointers = Buffer(count)
    cdef Record *listed = pointers.records()
    cdef Workspace space = Workspace(rows.width, kernel.scratch_size)
    space.scores.reserve(count * TILE)
    result = np.empty((count, rows.count))
    cdef double[:, ::1] out = result
    with nogil:
        for k in range(count):
            listed[k] = &lines[k, 0]
        while first < rows.count:
            rows.load(&space.tile, first, rows.count)
            if predictive:
                kernel.score_predictive(&space.tile, listed, count, space.scores.data)
            else:
                kernel.score(&space.tile, listed, count, space.scores.data)
            for k in range(count):
                for row in range(space.tile.count):
                    out[k, first + row] = space.scores.data[k * TILE + row]
            first += TILE
    return result


def moments(Kernel kernel, predictives):
    """Return the means and covariances of a row under each predictive."""
    cdef const double[:, ::1] lines = _lines(predictives, kernel.predictive_size)
    cdef Py_ssize_t k, d = kernel.n_columns
    means, covariances = np.zeros((lines.shape[0], d)), np.zeros((lines.shape[0], d, d))
    cdef double[:, ::1] mean = means
    cdef double[:, :, ::1] covariance = covariances
    for k in range(lines.shape[0]):
        kernel.describe(&lines[k, 0], &mean[k, 0], &covariance[k, 0, 0])
    return means, covariances


def column_moments(Kernel kernel, records, bint predictive):
    """Return the mean and the variance of each column, under predictives or parameters."""
    cdef const double[:, ::1] lines = _lines(
        records, kernel.predictive_size if predictive else kernel.parameters_size
    )
    result = np.zeros((2, lines.shape[0], kernel.n_columns))
    cdef double[:, :, ::1] out = result
    for k in range(lines.shape[0]):
        kernel.describe_columns(&lines[k, 0], predictive, &out[0, k, 0], &out[1, k, 0])
    return result[0], result[1]


def spread_like(Kernel kernel, predictives, centres, shapes, const double[:] factors):
    """Return the predictives numbered `centres`, spread as those numbered `shapes` times the
    factors."""
    cdef Py_ssize_t k, count = factors.shape[0]
    cdef const double[:, ::1] lines = _lines(predictives, kernel.predictive_size)
    cdef const int32_t[::1] others = _labels(shapes, count, lines.shape[0])
    result = np.asarray(lines)[_labels(centres, count, lines.shape[0])]
    cdef double[:, ::1] out = result
    for k in range(count):
        kernel.spread_like(&out[k, 0], &lines[others[k], 0], factors[k])
    return result


def sample_rows(Kernel kernel, predictives, picks, uint64_t key):
    """Return one row from the predictive that each pick names."""
    cdef const double[:, ::1] lines = _lines(predictives, kernel.predictive_size)
    cdef const int32_t[::1] picked = _labels(picks, len(picks), lines.shape[0])
    result = np.empty((picked.shape[0], kernel.n_columns))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t row
    cdef Stream stream
    seed(&stream, key)
    with nogil:
        for row in range(picked.shape[0]):
            kernel.sample_row(&lines[picked[row], 0], &stream, &out[row, 0])
            if row % 65536 == 65535:
                with gil:
                    PyErr_CheckSignals()
    return result
