"""A triangular change of variables that straightens bananas and opens funnels.

Let u be the standardised point, turned by a matrix if the bend does not follow the axes. Each row
replaces one coordinate by z = (u - mean) / exp(log scale). The mean is quadratic, and the log scale
piecewise linear, in coordinates that no later row replaces.
"""

from libc.math cimport exp, fabs, fmax, fmin
from libc.string cimport memcpy

import numpy as np

cdef enum:
    TURN_DIMS = 32

MOST_TURNED_DIMS = TURN_DIMS
KNOT = 0.5
COEFFICIENTS = ("linear", "square", "slope", "low_bend", "high_bend")
TERM = np.dtype([("source", np.intp), *((name, float) for name in COEFFICIENTS)], align=True)
ROW = np.dtype(
    [("target", np.intp), ("n_terms", np.intp), ("mean", float), ("log_scale", float)], align=True
)

cdef double knot = KNOT
cdef double MOST_LOG_SCALE = 20.0


cdef class Warp:
    """``rows`` maps each target, in order, to its constant mean and log scale, and its terms."""

    def __init__(self, centres, scales, rows, turn=None):
        self.centres, self.scales, self.n_dims = centres, scales, len(centres)
        self.log_volume = np.log(scales).sum()
        self.turned = turn is not None
        if self.turned:
            if np.shape(turn) != (self.n_dims, self.n_dims) or self.n_dims > TURN_DIMS:
                raise ValueError(f"turn must be square, for at most {TURN_DIMS} parameters.")
            self.turn = np.ascontiguousarray(turn)
            self.turn_back = np.ascontiguousarray(np.linalg.inv(turn))
            self.log_volume -= np.linalg.slogdet(turn)[1]
        pending = set(rows)
        for target, (_, _, terms) in rows.items():
            sources = set(terms["source"].tolist())
            if sources & pending or not all(0 <= dim < len(scales) for dim in {target, *sources}):
                raise ValueError("A row may depend only on coordinates that no later row replaces.")
            pending.remove(target)
        self.rows = np.array(
            [(target, len(terms), mean, scale) for target, (mean, scale, terms) in rows.items()],
            ROW,
        )
        self.terms = np.concatenate([terms for _, _, terms in rows.values()], dtype=TERM)
        self.spreads = np.asarray(self.terms)["slope"].any()

    cdef void multiply(self, const double *matrix, double *point) noexcept nogil:
        cdef double before[TURN_DIMS]
        cdef double total
        cdef Py_ssize_t row, column
        memcpy(before, point, self.n_dims * sizeof(double))
        for row in range(self.n_dims):
            total = 0.0
            for column in range(self.n_dims):
                total += matrix[row * self.n_dims + column] * before[column]
            point[row] = total

    cdef void condition(
        self, const Row *row, const Term *terms, const double *u, double *mean, double *log_scale
    ) noexcept nogil:
        cdef double value, centre = row.mean, spread = row.log_scale
        cdef const Term *term
        cdef Py_ssize_t place
        for place in range(row.n_terms):
            term = terms + place
            value = u[term.source]
            centre += value * (term.linear + term.square * value)
            spread += term.slope * value + term.low_bend * positive(value + knot)
            spread += term.high_bend * positive(value - knot)
        mean[0], log_scale[0] = centre, fmax(-MOST_LOG_SCALE, fmin(spread, MOST_LOG_SCALE))

    cdef double forward(self, const double *x, double *z) noexcept nogil:
        cdef double mean, log_scale, log_jacobian = -self.log_volume
        cdef const Term *terms = &self.terms[0] + self.terms.shape[0]
        cdef const Row *row
        cdef Py_ssize_t dim, place
        for dim in range(self.n_dims):
            z[dim] = (x[dim] - self.centres[dim]) / self.scales[dim]
        if self.turned:
            self.multiply(&self.turn[0, 0], z)
        for place in range(self.rows.shape[0] - 1, -1, -1):  # backwards, while sources are intact
            row = &self.rows[place]
            terms -= row.n_terms
            self.condition(row, terms, z, &mean, &log_scale)
            z[row.target] = (z[row.target] - mean) * exp(-log_scale)
            log_jacobian -= log_scale
        return log_jacobian

    cdef double invert(self, double *point) noexcept nogil:
        cdef double mean, log_scale, farthest = 0.0
        cdef const Term *terms = &self.terms[0]
        cdef const Row *row
        cdef Py_ssize_t dim, place
        for place in range(self.rows.shape[0]):
            row = &self.rows[place]
            self.condition(row, terms, point, &mean, &log_scale)
            point[row.target] = mean + exp(log_scale) * point[row.target]
            terms += row.n_terms
        if self.turned:
            self.multiply(&self.turn_back[0, 0], point)
        for dim in range(self.n_dims):
            farthest = max(farthest, fabs(point[dim]))
            point[dim] = self.centres[dim] + self.scales[dim] * point[dim]
        return farthest

    def __call__(self, points):
        """Return the warped points, and log |d z / d x| at each."""
        cdef const double[:, ::1] x = np.ascontiguousarray(points, dtype=float)
        if x.shape[1] != self.n_dims:
            raise ValueError(f"points must have {self.n_dims} columns; got {x.shape[1]}.")
        warped, log_jacobians = np.empty((x.shape[0], self.n_dims)), np.empty(x.shape[0])
        cdef double[:, ::1] z = warped
        cdef double[::1] logs = log_jacobians
        cdef Py_ssize_t row
        for row in range(x.shape[0]):
            logs[row] = self.forward(&x[row, 0], &z[row, 0])
        return warped, log_jacobians


cdef inline double positive(double value) noexcept nogil:
    return value if value > 0 else 0.0
