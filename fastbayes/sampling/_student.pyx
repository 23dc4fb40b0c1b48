"""A mixture of multivariate Student-t distributions: the shape that proposals are drawn from."""

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from ..core._random cimport gamma, normal, seed, uniform
from ..core._target cimport target

import math

import numpy as np

ctypedef void (*Product)(const double *, int, int, const double *, double *) noexcept nogil
ctypedef double (*LogDensity)(const Components *, const double *, double *, double *) noexcept nogil


cdef extern from *:
    """
    #define FB_KERNELS "student_kernels.h"
    #include "each_target.h"
    #define fb_pick_product(target) FB_PICK(fb_lower_product, target)
    #define fb_pick_log_density(target) FB_PICK(fb_student_log_density, target)
    """
    Product fb_pick_product(int target)
    LogDensity fb_pick_log_density(int target)


cdef Product lower_product = fb_pick_product(target())
cdef LogDensity student_log_density = fb_pick_log_density(target())


cdef object pad(values, fill=0.0):
    shape = np.shape(values)
    size = shape[len(shape) - 1]
    result = np.full((*shape[:len(shape) - 1], padded(size)), fill)
    result[..., :size] = values
    return result


cdef const double *first(array) except NULL:
    cdef const double[::1] flat = array.reshape(-1)
    return &flat[0]


cdef class Factors:
    """Lower-triangular factors of shape (n, d, d), or diagonal ones of shape (n, d)."""

    def __init__(self, factors):
        factors = np.asarray(factors, dtype=float)
        self.n_dims, self.diagonal = factors.shape[1], factors.ndim == 2
        self.columns = pad(factors[:, None] if self.diagonal else factors.mT)

    cdef void draw(self, Py_ssize_t which, Stream *stream, double *work) noexcept nogil:
        cdef Py_ssize_t dim, stride = padded(self.n_dims)
        cdef const double *columns = &self.columns[which, 0, 0]
        if self.diagonal:
            for dim in range(self.n_dims):
                work[dim] = columns[dim] * normal(stream)
            return
        for dim in range(self.n_dims):
            work[stride + dim] = normal(stream)
        lower_product(columns, <int>self.n_dims, <int>stride, work + stride, work)


cdef class StudentMixture:
    """Weights, means, lower Cholesky factors of the scale matrices, and degrees of freedom."""

    def __init__(self, weights, means, factors, dofs):
        self.weights = np.asarray(weights, dtype=float) / np.sum(weights)
        self.means, self.factors = np.asarray(means, float), np.asarray(factors, float)
        self.dofs = np.full(self.weights.shape, dofs, dtype=float)
        self.n_components, self.n_dims = self.means.shape
        shape = (self.n_components, self.n_dims, self.n_dims)
        if self.factors.shape != shape or self.weights.shape != (self.n_components,):
            raise ValueError("weights, means and factors must describe the same components.")
        self._weights, self._dofs, self.scales = self.weights, self.dofs, Factors(self.factors)

        # Upper triangles need no pivoting, so rows on very different scales lose nothing.
        self.inverses = np.linalg.inv(self.factors.mT).mT
        half = self.n_dims / 2.0
        log_constants = np.log(self.weights) + [
            math.lgamma(dof / 2 + half) - math.lgamma(dof / 2) - half * math.log(dof * math.pi)
            for dof in self.dofs.tolist()
        ]
        log_constants -= np.log(np.abs(np.diagonal(self.factors, axis1=1, axis2=2))).sum(axis=1)
        self.storage = (
            pad(self.means),
            pad(self.inverses.mT),
            pad(log_constants, -np.inf),
            pad(1 / self.dofs),
            pad(self.dofs / 2 + half),
        )
        self.components = Components(
            n_components=self.n_components,
            n_dims=self.n_dims,
            stride=padded(self.n_dims),
            means=first(self.storage[0]),
            inverses=first(self.storage[1]),
            log_constants=first(self.storage[2]),
            inverse_dofs=first(self.storage[3]),
            exponents=first(self.storage[4]),
        )

    def __reduce__(self):
        return StudentMixture, (self.weights, self.means, self.factors, self.dofs)

    cdef double log_density(
        self, const double *point, double *distances, double *shares
    ) noexcept nogil:
        return student_log_density(&self.components, point, distances, shares)

    cdef Py_ssize_t pick(self, const double *shares, Stream *stream) noexcept nogil:
        cdef double rest = uniform(stream)
        cdef Py_ssize_t component, chosen = 0
        for component in range(self.n_components - 1):
            rest -= shares[component]
            chosen += rest > 0
        return chosen

    cdef double draw(self, Stream *stream, double *work, double *point) noexcept nogil:
        cdef Py_ssize_t dim, component = self.pick(&self._weights[0], stream)
        cdef double half_dof = self._dofs[component] / 2
        cdef double spread = sqrt(half_dof / gamma(stream, half_dof))
        cdef const double *mean = self.components.means + component * self.components.stride
        self.scales.draw(component, stream, work)
        for dim in range(self.n_dims):
            point[dim] = mean[dim] + spread * work[dim]
        return spread

    def sample(self, Py_ssize_t n_points, uint64_t key):
        """Return points of shape (n_points, n_dims), from the stream with this key."""
        result = np.empty((n_points, self.n_dims))
        cdef double[:, ::1] points = result
        cdef double[::1] work = np.zeros(2 * padded(self.n_dims))
        cdef Py_ssize_t row
        cdef Stream stream
        seed(&stream, key)
        for row in range(n_points):
            self.draw(&stream, &work[0], &points[row, 0])
        return result

    def score(self, points):
        """Return each point's log density, and by component its squared distance and share."""
        cdef const double[:, ::1] rows = np.ascontiguousarray(points, dtype=float)
        if rows.shape[1] != self.n_dims:
            raise ValueError(f"points must have {self.n_dims} columns; got {rows.shape[1]}.")
        totals = np.empty(rows.shape[0])
        parts = np.zeros((2, rows.shape[0], padded(self.n_components)))
        cdef double[::1] logs = totals
        cdef double[:, :, ::1] each = parts
        cdef Py_ssize_t row
        with nogil:
            for row in range(rows.shape[0]):
                logs[row] = self.log_density(&rows[row, 0], &each[0, row, 0], &each[1, row, 0])
        return totals, parts[0, :, :self.n_components], parts[1, :, :self.n_components]
