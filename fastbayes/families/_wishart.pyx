"""A Gaussian with a full covariance under the normal-inverse-Wishart prior.

    covariance ~ InvWishart(dof, scale)   mean ~ N(0, covariance / kappa)   x ~ N(mean, covariance)

Given n rows with mean m and scatter S, kappa and dof rise by n, and the scale becomes

    scale_n = scale + S + n D + kappa n / (kappa + n) m m'.

D = diag(resolution^2 / 12) stands for rounding: a row's log likelihood is averaged over the cell
that it was rounded from, which multiplies its likelihood by exp(-trace(D covariance^-1) / 2).

The learned prior is that of _learned.pxd, with a usual excess of d.
"""

from libc.math cimport M_PI, fmax, log, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._matrix cimport Moments, bias_of, whitener_of
from fastbayes.core._random cimport normal
from fastbayes.core._special cimport log_gamma
from fastbayes.core._target cimport target
from fastbayes.core._tile cimport PAD, Tile
from fastbayes.families._kernel cimport Drift
from fastbayes.families._learned cimport (
    SCALE_PER_EXCESS,
    Precisions,
    Scales,
    draw_kappa,
    draw_scales,
    log_hyperprior,
)
from fastbayes.families._logs cimport LOG_PI, Product, log_multigamma, log_of, multiply


cdef extern from * nogil:
    """
    #define FB_KERNELS "seat_kernels.h"
    #include "each_target.h"
    """
    ctypedef struct Seating "fb_seating":
        const double *matrix
        const double *mean
        const double *rounding
        double weight
        double pull
        double rows[3]
        double log_det[3]

    int fb_seating_size(int d)
    void fb_seat(
        int target, Seating *seating, int d, Ellipse *outsider, Ellipse *member, double *work
    )

cdef double UNFELT = 1e-6  # in a log density


cdef inline Scales _scales(WishartKernel kernel) noexcept nogil:
    cdef int d = kernel.n_columns
    return Scales(kernel.scale, kernel.stride + 1, d, d, d)


cdef class WishartKernel(EllipticalKernel):
    """Without a scale matrix the prior is learned, and kappa and dof are ignored."""

    def __init__(self, resolution, scale=None, double kappa=1.0, double dof=0.0):
        cdef int j, d = len(resolution)
        super().__init__(d)
        self.collapsible = self.bounded = self.student_predictive = True
        self.seat_size = 2 * self.predictive_size
        self._rounding, self._seating = Buffer(d), Buffer(fb_seating_size(d))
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
        self._rounding_share = self._rounding_trace(<Record>self._ellipse)
        self._log_multigamma = log_multigamma(self.prior.dof, d)

    cdef double _posterior(self, Record stats, Ellipse *out) noexcept nogil:
        """Whiten scale_n about the posterior mean, and return its log det."""
        cdef const Moments *moments = <const Moments *>stats
        cdef int j, d = self.n_columns
        cdef double *whitener = whitener_of(out, d)
        cdef double pull = moments.weight / (self.prior.kappa + moments.weight)
        self.ops.centre(moments, d, self.scale, self._matrix, self._mean)
        for j in range(d):
            self._matrix[j * (self.stride + 1)] += moments.weight * self._rounding.data[j]
        cdef double log_det = self.ops.factor(self._matrix, d, whitener)
        log_det += self.ops.stretch(whitener, d, self._mean, self.prior.kappa * pull, self._vectors)
        for j in range(d):
            self._mean[j] *= pull
        self.ops.apply(whitener, d, self._mean, bias_of(out))
        return log_det

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef Ellipse *ellipse = <Ellipse *>parameters
        cdef double log_det = -self._posterior(stats, ellipse)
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
        cdef int i, j, block
        for i in range(self.n_columns):
            for block in range(i // 4 + 1):  # a whitener is zero above its diagonal
                for j in range(4 * block, 4 * block + 4):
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
        self.prior.kappa = draw_kappa(count * d, distances, stream)

    cdef void _update_scale(self, Record *parameters, int count, Stream *stream) noexcept nogil:
        cdef int k, d = self.n_columns
        cdef Precisions seen = Precisions(_scales(self), count, 0.0, self._mean)
        memset(seen.diagonal, 0, d * sizeof(double))
        for k in range(count):
            seen.log_det += (<const Ellipse *>parameters[k]).log_det
            self._add_precisions(parameters[k], seen.diagonal)
        self.prior.dof = draw_scales(&seen, self.prior.dof - (d - 1), stream) + (d - 1)

    cdef double log_prior_shared(self) noexcept nogil:
        cdef double excess = self.prior.dof - (self.n_columns - 1)
        return log_hyperprior(_scales(self), excess, self.prior.kappa) if self.learned else 0.0

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef double dof = self.prior.dof + moments.count
        cdef double log_det = self._posterior(stats, self._ellipse)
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
        cdef int step, d = self.n_columns
        cdef double low = 0.5 * (dof + 1 - d), shrink = kappa / (M_PI * (kappa + 1))
        # Gamma(low + d / 2) / Gamma(low), in whole steps and then a half.
        cdef Product gain = Product(1.0, 0.0)
        for step in range(d // 2):
            multiply(&gain, (low + step) * shrink)
        if d % 2:
            multiply(&gain, sqrt(shrink))
            gain.log += log_gamma(0.5 * (dof + 1)) - log_gamma(0.5 * dof)
        return log_of(&gain)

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
        self._set_student(stats, self._posterior(stats, ellipse), ellipse)

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        """A row that joins or leaves brings or takes its own D, so each has its own factor."""
        cdef const Moments *moments = <const Moments *>stats
        cdef Ellipse *outsider = <Ellipse *>seat
        cdef Ellipse *member = <Ellipse *>(seat + self.predictive_size)
        cdef double dof = self.prior.dof + moments.count, kappa = self.prior.kappa + moments.weight
        cdef double joined, now, left
        cdef int i, j, d = self.n_columns
        cdef Seating seating
        if dof * self._rounding_share > UNFELT:
            seating.matrix, seating.mean = self._matrix, self._mean
            seating.rounding, seating.pull = self._rounding.data, moments.weight / kappa
            seating.weight = self.prior.kappa * seating.pull
            seating.rows = [moments.weight + 1, moments.weight, fmax(moments.weight - 1, 0.0)]
            self.ops.centre(moments, d, self.scale, self._matrix, self._mean)
            fb_seat(target(), &seating, d, outsider, member, self._seating.data)
            joined, now, left = seating.log_det[0], seating.log_det[1], seating.log_det[2]
        else:
            joined = now = left = self._posterior(stats, outsider)
            for i in range(d if moments.count >= 2 else 0):
                bias_of(member)[i] = bias_of(outsider)[i]
                for j in range(i + 1):
                    whitener_of(member, d)[j * self.stride + i] = (
                        whitener_of(outsider, d)[i * self.stride + j]
                    )
        self._set_student(stats, joined, outsider)
        outsider.offset += 0.5 * dof * (now - joined)
        if moments.count >= 2:
            member.offset = self._log_gain(moments.count - 1, moments.weight - 1)
            member.offset += 0.5 * (dof * (left - now) - left)
            member.slope, member.curvature = 0.5 * (dof - 1), -kappa / (kappa - 1)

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
