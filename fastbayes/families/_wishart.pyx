"""A Gaussian with a full covariance under the normal-inverse-Wishart prior.

    covariance ~ InvWishart(dof, scale)   mean ~ N(0, covariance / kappa)   x ~ N(mean, covariance)

Given n rows with mean m and scatter S, kappa and dof rise by n, and the scale becomes

    scale_n = scale + S + n D + kappa n / (kappa + n) m m'.

D = diag(resolution^2 / 12) stands for rounding: a row's log likelihood is averaged over the cell
that it was rounded from, which multiplies its likelihood by exp(-trace(D covariance^-1) / 2).

The learned prior, on standardised columns and with excess = dof - d + 1, has a diagonal scale:

    log(excess / d) ~ N(0, 1.5^2)    scale_j ~ Exponential(mean 0.3 excess)
    kappa ~ Gamma(1/2, rate 1/2)
"""

from libc.math cimport M_LN2, exp, fmax, log, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._matrix cimport Moments, bias_of, whitener_of
from fastbayes.core._random cimport gamma, normal
from fastbayes.core._slice cimport slice_step
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport PAD, Tile
from fastbayes.families._elliptical cimport LOG_2PI, LOG_PI, log_multigamma
from fastbayes.families._kernel cimport Drift

cdef double SCALE_PER_EXCESS = 0.3
cdef double UNFELT = 1e-6  # in a log density
cdef double EXCESS_LOG_SD = 1.5

# What the occupied components say about dof.
ctypedef struct Precisions:
    int d
    int count
    double log_det
    double *diagonal


cdef double _log_prior_excess(double log_excess, int d) noexcept nogil:
    cdef double z = (log_excess - log(d)) / EXCESS_LOG_SD
    return -0.5 * (z * z + LOG_2PI) - log(EXCESS_LOG_SD)


cdef double _log_posterior_excess(double log_excess, void *context) noexcept nogil:
    """The scale is integrated out, so that the two move together."""
    cdef Precisions *seen = <Precisions *>context
    cdef double excess = exp(log_excess), dof = excess + seen.d - 1
    cdef double rate = 1.0 / (SCALE_PER_EXCESS * excess), shape = 0.5 * seen.count * dof + 1.0
    cdef double total = _log_prior_excess(log_excess, seen.d)
    cdef int j
    total += 0.5 * dof * (seen.log_det - seen.count * seen.d * M_LN2)
    total += seen.d * (log(rate) + log_gamma(shape)) - seen.count * log_multigamma(dof, seen.d)
    for j in range(seen.d):
        total -= shape * log(rate + 0.5 * seen.diagonal[j])
    return total


cdef class WishartKernel(EllipticalKernel):
    """Without a scale matrix the prior is learned, and kappa and dof are ignored."""

    def __init__(self, resolution, scale=None, double kappa=1.0, double dof=0.0):
        cdef int j, d = len(resolution)
        super().__init__(d)
        self.collapsible = self.bounded = self.student_predictive = True
        self.seat_size = 2 * self.predictive_size
        self._rounding = Buffer(d)
        for j in range(d):
            self._rounding.data[j] = resolution[j] ** 2 / 12.0
        self._rounded = np.any(resolution)
        self.learned = scale is None
        if self.learned:
            kappa, dof, scale = 0.1, 2 * d - 1, SCALE_PER_EXCESS * d * np.eye(d)
        self._allocate_prior(0)
        self.set_prior(kappa, dof, scale)

    cdef int _allocate_prior(self, Py_ssize_t room_after) except -1:
        self._allocate_shared(PAD + self.n_columns * self.stride + room_after)
        self.prior, self.scale = <WishartPrior *>self._shared, self._shared + PAD
        return 0

    def set_prior(self, double kappa, double dof, scale):
        self.prior.kappa, self.prior.dof = kappa, dof
        self._scale_view()[:] = scale
        self.refresh()

    def get_prior(self):
        """Return kappa, dof and the scale matrix."""
        return self.prior.kappa, self.prior.dof, self._scale_view().copy()

    def _scale_view(self):
        cdef int d = self.n_columns
        return self.shared[PAD:PAD + d * self.stride].reshape(d, self.stride)[:, :d]

    cdef void refresh(self) noexcept nogil:
        cdef int d = self.n_columns
        memcpy(self._matrix, self.scale, d * self.stride * sizeof(double))
        self._log_det_scale = self.ops.factor(self._matrix, d, whitener_of(self._ellipse, d))
        self._log_multigamma = log_multigamma(self.prior.dof, d)

    cdef double _posterior(self, Record stats, double extra_rows, Ellipse *out) noexcept nogil:
        """Whiten scale_n + extra_rows D about the posterior mean, and return its log det."""
        cdef const Moments *moments = <const Moments *>stats
        cdef int j, d = self.n_columns
        cdef double *whitener = whitener_of(out, d)
        cdef double pull = moments.weight / (self.prior.kappa + moments.weight)
        self.ops.centre(moments, d, self.scale, self._matrix, self._mean)
        if self._rounded:
            for j in range(d):
                self._matrix[j * (self.stride + 1)] += (
                    (moments.weight + extra_rows) * self._rounding.data[j]
                )
        cdef double log_det = self.ops.factor(self._matrix, d, whitener)
        log_det += self.ops.stretch(whitener, d, self._mean, self.prior.kappa * pull, self._vectors)
        for j in range(d):
            self._mean[j] *= pull
        self.ops.apply(whitener, d, self._mean, bias_of(out))
        return log_det

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef Ellipse *ellipse = <Ellipse *>parameters
        cdef double log_det = -self._posterior(stats, 0.0, ellipse)
        cdef double error = 1.0 / sqrt(self.prior.kappa + moments.weight)
        cdef int j, d = self.n_columns
        log_det += self._draw_precision(ellipse, self.prior.dof + moments.count, stream)
        self._set_normal(ellipse, log_det)
        for j in range(d):
            bias_of(ellipse)[j] += error * normal(stream)
        ellipse.offset -= 0.5 * self._rounding_trace(parameters)

    cdef double _rounding_trace(self, Record parameters) noexcept nogil:
        """trace(D covariance^-1)"""
        cdef double total = 0.0
        cdef int j
        if self._rounded:
            memset(self._vectors, 0, self.n_columns * sizeof(double))
            self._add_precisions(parameters, self._vectors)
            for j in range(self.n_columns):
                total += self._rounding.data[j] * self._vectors[j]
        return total

    cdef void normalise(self, double *parameters) noexcept nogil:
        self._set_normal(<Ellipse *>parameters, (<Ellipse *>parameters).log_det)

    cdef void _add_precisions(self, Record parameters, double *diagonal) noexcept nogil:
        cdef const double *line = whitener_of(<const Ellipse *>parameters, self.n_columns)
        cdef int i, j
        for i in range(self.n_columns):
            for j in range(i + 1):
                diagonal[j] += line[j] * line[j]
            line += self.stride

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        if self.learned:
            self._update_kappa(parameters, count, stream)
            self._update_scale(parameters, count, stream)
            self.refresh()

    cdef void _update_kappa(self, Record *parameters, int count, Stream *stream) noexcept nogil:
        cdef int j, k, d = self.n_columns
        cdef const double *bias
        cdef double distances = 0.0
        for k in range(count):
            bias = bias_of(<const Ellipse *>parameters[k])
            for j in range(d):
                distances += bias[j] * bias[j]
        self.prior.kappa = gamma(stream, 0.5 * (1 + count * d)) / (0.5 * (1.0 + distances))

    cdef void _update_scale(self, Record *parameters, int count, Stream *stream) noexcept nogil:
        cdef int j, k, d = self.n_columns
        cdef Precisions seen = Precisions(d, count, 0.0, self._mean)
        memset(seen.diagonal, 0, d * sizeof(double))
        for k in range(count):
            seen.log_det += (<const Ellipse *>parameters[k]).log_det
            self._add_precisions(parameters[k], seen.diagonal)
        cdef double excess = exp(
            slice_step(_log_posterior_excess, &seen, log(self.prior.dof - d + 1), 1.0, stream)
        )
        self.prior.dof = excess + d - 1
        for j in range(d):
            self.scale[j * (self.stride + 1)] = gamma(stream, 0.5 * count * self.prior.dof + 1) / (
                1.0 / (SCALE_PER_EXCESS * excess) + 0.5 * seen.diagonal[j]
            )

    cdef double log_prior_shared(self) noexcept nogil:
        if not self.learned:
            return 0.0
        cdef int j, d = self.n_columns
        cdef double excess = self.prior.dof - d + 1, mean_scale = SCALE_PER_EXCESS * excess
        cdef double total = _log_prior_excess(log(excess), d) - log(excess) - d * log(mean_scale)
        for j in range(d):
            total -= self.scale[j * (self.stride + 1)] / mean_scale
        return total - 0.5 * (self.prior.kappa + log(self.prior.kappa) + LOG_2PI)

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef double dof = self.prior.dof + moments.count
        cdef double log_det = self._posterior(stats, 0.0, self._ellipse)
        cdef int d = self.n_columns
        return (
            log_multigamma(dof, d) - self._log_multigamma
            + 0.5 * (self.prior.dof * self._log_det_scale - dof * log_det)
            + 0.5 * d * log(self.prior.kappa / (self.prior.kappa + moments.weight))
            - 0.5 * d * moments.count * LOG_PI
        )

    cdef double _log_gain(self, double count, double weight) noexcept nogil:
        """The rise in log_marginal from one more row, apart from the determinants."""
        cdef double dof = self.prior.dof + count, kappa = self.prior.kappa + weight
        return (
            log_gamma(0.5 * (dof + 1)) - log_gamma(0.5 * (dof + 1 - self.n_columns))
            + 0.5 * self.n_columns * (log(kappa / (kappa + 1)) - LOG_PI)
        )

    cdef void _set_student(self, Record stats, double log_det, Ellipse *out) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef double dof = self.prior.dof + moments.count, kappa = self.prior.kappa + moments.weight
        out.log_det = -log_det
        out.offset = self._log_gain(moments.count, moments.weight) - 0.5 * log_det
        out.slope, out.curvature = -0.5 * (dof + 1), kappa / (kappa + 1)
        # With two degrees of freedom or fewer there is no covariance; the scale stands in.
        out.spread = 1.0 / (out.curvature * fmax(dof - self.n_columns - 1, 1.0))

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef Ellipse *ellipse = <Ellipse *>predictive
        self._set_student(stats, self._posterior(stats, 0.0, ellipse), ellipse)

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        """A row that joins or leaves brings or takes its own D, so each has its own factor."""
        cdef const Moments *moments = <const Moments *>stats
        cdef Ellipse *outsider = <Ellipse *>seat
        cdef Ellipse *member = <Ellipse *>(seat + self.predictive_size)
        cdef Ellipse *without = outsider
        cdef double dof = self.prior.dof + moments.count, kappa = self.prior.kappa + moments.weight
        cdef double log_det_with = self._posterior(stats, 1.0, outsider)
        cdef double log_det = log_det_with, log_det_without = log_det_with
        cdef int i, j, d = self.n_columns
        self._set_student(stats, log_det_with, outsider)
        cdef bint felt = dof * self._rounding_trace(seat) > UNFELT
        if felt:
            log_det = self._posterior(stats, 0.0, self._ellipse)
            outsider.offset += 0.5 * dof * (log_det - log_det_with)
        if moments.count < 2:
            return
        if felt:
            without = self._ellipse
            log_det_without = self._posterior(stats, -1.0, without)
        member.offset = (
            self._log_gain(moments.count - 1, moments.weight - 1)
            + 0.5 * (dof * (log_det_without - log_det) - log_det_without)
        )
        member.slope, member.curvature = 0.5 * (dof - 1), -kappa / (kappa - 1)
        cdef const double *whitener = whitener_of(without, d)
        cdef double *transposed = whitener_of(member, d)
        for i in range(d):
            bias_of(member)[i] = bias_of(without)[i]
            for j in range(i + 1):
                transposed[j * self.stride + i] = whitener[i * self.stride + j]

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const Ellipse *member = <const Ellipse *>(seat + self.predictive_size)
        cdef double q = self.ops.distance(tile.rows + row * tile.stride, self.n_columns, member)
        # For an extreme member the difference can round to zero or below.
        cdef double rest = 1.0 + member.curvature * q
        return member.offset + member.slope * log(rest if rest > 1e-16 else 1e-16)

    cdef double peak(self, Record parameters) noexcept nogil:
        return (<const Ellipse *>parameters).offset

    cdef Drift drift(self, Record reference, Record parameters) noexcept nogil:
        return self._ellipse_drift(<const Ellipse *>reference, <const Ellipse *>parameters)
