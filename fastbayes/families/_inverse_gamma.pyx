"""Gaussians with a variance for each column, or one for all, under normal-inverse-gamma priors.

    variance ~ InvGamma(dof / 2, scale / 2)      mean_j ~ N(0, variance / kappa_j)

n cells of a column with mean m and scatter S add n to its kappa and to its variance's dof, and
S + n D + kappa n / (kappa + n) m^2 to that scale. D stands for rounding, as in _wishart.pyx.
The learned prior is that of _learned.pxd, with a usual dof of 4.

`shared` holds dof, each column's kappa, and each variance's scale.
"""

from libc.math cimport exp, fmax, isnan, log, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._matrix cimport Ellipse
from fastbayes.core._random cimport Stream, gamma, log_gamma_variate, normal
from fastbayes.core._special cimport log_gamma
from fastbayes.core._tile cimport PAD, TILE, Record, Tile
from fastbayes.families._axes cimport (
    BIAS,
    DIAGONAL,
    MEMBER_PULL,
    MEMBER_TERMS,
    ROUNDING,
    SLOPES,
    TERMS,
    AxesKernel,
    Axis,
)
from fastbayes.families._counts cimport count_kernels
from fastbayes.families._holes cimport rows_with_holes
from fastbayes.families._learned cimport (
    SCALE_PER_EXCESS,
    Precisions,
    Scales,
    draw_kappa,
    draw_scales,
    log_hyperprior,
)
from fastbayes.families._logs cimport LEAST_LOG_PRECISION, LOG_2PI, LOG_PI

cdef double USUAL_DOF = 4.0
cdef int FEWEST_EXPANDED = 16
cdef double LARGEST_EXPANDED = 1e6

# Vectors by column. A spherical kernel repeats its one dof and scale.
ctypedef struct Posterior:
    double *kappa
    double *mean
    double *dof
    double *scale
    double *spare


cdef class InverseGammaKernel(AxesKernel):
    """Without a scale the prior is learned."""

    cdef readonly bint learned
    cdef bint pooled
    cdef int n_variances
    cdef double *kappa
    cdef double *scale
    cdef const double[::1] rounding
    cdef Posterior after
    cdef Buffer _work

    def __init__(self, resolution, scale=None, kappa=0.1, double dof=USUAL_DOF):
        cdef int d = len(resolution)
        super().__init__(d)
        self.learned, self.n_variances = scale is None, 1 if self.pooled else d
        self.predictive_size = PAD + (ROUNDING + 1) * self.stride
        self.seat_size = PAD + (MEMBER_PULL + 1) * self.stride
        self.rounding = np.square(resolution, dtype=float) / 12.0
        self._allocate_shared(1 + d + self.n_variances)
        self.kappa, self.scale = self._shared + 1, self._shared + 1 + d
        self.shared[0], self.shared[1:1 + d] = dof, kappa
        self.shared[1 + d:] = SCALE_PER_EXCESS * dof if self.learned else scale
        self._work = Buffer(5 * self.stride)
        cdef double *work = self._work.data
        self.after = Posterior(
            work, work + self.stride, work + 2 * self.stride, work + 3 * self.stride,
            work + 4 * self.stride,
        )

    cdef void _condition(self, Record stats) noexcept nogil:
        """Fill `after`."""
        cdef Posterior after = self.after
        cdef double pull, dof = self._shared[0], scale = self.scale[0]
        cdef Axis seen
        cdef int j
        for j in range(self.n_columns):
            seen = self.axis(stats, j)
            after.kappa[j] = self.kappa[j] + seen.weight
            pull = seen.weight / after.kappa[j]
            after.mean[j] = pull * seen.mean
            if not self.pooled:
                dof, scale = self._shared[0], self.scale[j]
            dof += seen.weight
            scale += (
                seen.scatter + seen.weight * self.rounding[j]
                + self.kappa[j] * pull * seen.mean * seen.mean
            )
            after.dof[j], after.scale[j] = dof, scale
        for j in range(self.n_columns if self.pooled else 0):
            after.dof[j], after.scale[j] = dof, scale

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef Ellipse *header = <Ellipse *>parameters
        cdef Posterior after = self.after
        cdef double log_precision = 0.0, root = 0.0
        cdef int j
        self._condition(stats)
        header.log_det, header.offset, header.slope = 0.0, 0.0, -0.5
        for j in range(self.n_columns):
            if j < self.n_variances:
                log_precision = log_gamma_variate(stream, 0.5 * after.dof[j])
                log_precision = fmax(log_precision, LEAST_LOG_PRECISION) - log(0.5 * after.scale[j])
                root = exp(0.5 * log_precision)
                header.log_det += log_precision
            self.line(parameters, DIAGONAL)[j] = root
            self.line(parameters, BIAS)[j] = (
                root * after.mean[j] + normal(stream) / sqrt(after.kappa[j])
            )
            self.line(parameters, TERMS)[j] = 0.5 * (
                log_precision - LOG_2PI - self.rounding[j] * root * root
            )
            header.offset += self.line(parameters, TERMS)[j]

    cdef void normalise(self, double *parameters) noexcept nogil:
        cdef double root
        cdef int j
        for j in range(self.n_columns):
            root = self.line(parameters, DIAGONAL)[j]
            self.line(parameters, TERMS)[j] += 0.5 * self.rounding[j] * root * root
            (<Ellipse *>parameters).offset += 0.5 * self.rounding[j] * root * root

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        if not self.learned:
            return
        cdef Precisions seen = Precisions(self._scales(), count, 0.0, self.after.spare)
        cdef double distances = 0.0, kappa
        cdef int j, k
        memset(seen.diagonal, 0, self.stride * sizeof(double))
        for k in range(count):
            seen.log_det += (<const Ellipse *>parameters[k]).log_det
            for j in range(self.n_columns):
                seen.diagonal[j] += self.line(parameters[k], DIAGONAL)[j] ** 2
                distances += self.line(parameters[k], BIAS)[j] ** 2
        kappa = draw_kappa(<double>count * self.n_columns, distances, stream)
        for j in range(self.n_columns):
            self.kappa[j] = kappa
        self._shared[0] = draw_scales(&seen, self._shared[0], stream)

    cdef inline Scales _scales(self) noexcept nogil:
        return Scales(self.scale, 1, self.n_variances, 1, USUAL_DOF)

    cdef double log_prior_shared(self) noexcept nogil:
        if not self.learned:
            return 0.0
        return log_hyperprior(self._scales(), self._shared[0], self.kappa[0])

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        cdef Posterior after = self.after
        cdef double dof = self._shared[0], rise = 0.0, total = 0.0
        cdef int j
        self._condition(stats)
        for j in range(self.n_columns):
            after.kappa[j] /= self.kappa[j]
        for j in range(self.n_variances):
            after.spare[j] = after.scale[j] / self.scale[j]
        choice_kernels().log(after.kappa, self.stride)
        choice_kernels().log(after.scale, 2 * self.stride)
        for j in range(self.n_columns):
            total -= 0.5 * after.kappa[j]
        for j in range(self.n_variances):
            if j == 0 or after.dof[j] != after.dof[j - 1]:
                rise = log_gamma(0.5 * after.dof[j]) - log_gamma(0.5 * dof)
            total += rise - 0.5 * (
                dof * after.spare[j] + (after.dof[j] - dof) * (after.scale[j] + LOG_PI)
            )
        return total

    cdef void _add_gammas(self, double *terms, double dof_change) noexcept nogil:
        """Add each column's own Student constant. A spherical one depends on the row's holes."""
        cdef double dof, rise = 0.0
        cdef int j
        for j in range(0 if self.pooled else self.n_columns):
            dof = self.after.dof[j] + dof_change
            if j == 0 or self.after.dof[j] != self.after.dof[j - 1]:
                rise = log_gamma(0.5 * (dof + 1.0)) - log_gamma(0.5 * dof) if dof > 0 else 0.0
            terms[j] += rise

    cdef void _set_terms(self, double *terms, double row_change) noexcept nogil:
        """For a row that joins these statistics, after they gain `row_change` rows."""
        cdef double *logs = self.after.spare
        cdef double kappa
        cdef int j
        for j in range(self.n_columns):
            kappa = fmax(self.after.kappa[j] + row_change, self.kappa[j])
            logs[j] = kappa / ((kappa + 1.0) * self.after.scale[j])
        choice_kernels().log(logs, self.stride)
        for j in range(self.n_columns):
            terms[j] = 0.5 * (logs[j] - LOG_PI)
        self._add_gammas(terms, row_change)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef Ellipse *header = <Ellipse *>predictive
        cdef Posterior after = self.after
        cdef double root
        cdef int j
        self._condition(stats)
        self._set_terms(self.line(predictive, TERMS), 0.0)
        header.offset, header.slope = 0.0, -0.5 * (after.dof[0] + 1.0)
        header.curvature = 0.5 * after.dof[0]
        for j in range(self.n_columns):
            root = sqrt(after.kappa[j] / ((after.kappa[j] + 1.0) * after.scale[j]))
            self.line(predictive, DIAGONAL)[j] = root
            self.line(predictive, BIAS)[j] = root * after.mean[j]
            self.line(predictive, SLOPES)[j] = -0.5 * (after.dof[j] + 1.0)
            header.offset += self.line(predictive, TERMS)[j]
            if after.dof[j] != after.dof[0]:
                header.slope = 0.0

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        cdef double kappa
        cdef int j
        self.predict(stats, NULL, seat)
        self._set_terms(self.line(seat, MEMBER_TERMS), -1.0)
        for j in range(self.n_columns):
            kappa = fmax(self.after.kappa[j] - 1.0, self.kappa[j])
            self.line(seat, ROUNDING)[j] = self.rounding[j] / self.after.scale[j]
            self.line(seat, MEMBER_PULL)[j] = (kappa + 2.0) / kappa

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        """With two degrees of freedom or fewer there is no variance; the scale stands in."""
        cdef double width
        cdef int j
        for j in range(self.n_columns):
            width = 1.0 / self.line(record, DIAGONAL)[j]
            mean[j], variance[j] = width * self.line(record, BIAS)[j], width * width
            if predictive:
                variance[j] /= fmax(-2.0 * self.line(record, SLOPES)[j] - 3.0, 1.0)

    cdef void spread_like(self, double *predictive, Record other, double factor) noexcept nogil:
        cdef double *means = self.after.mean
        cdef int j
        for j in range(self.n_columns):
            means[j] = self.line(predictive, BIAS)[j] / self.line(predictive, DIAGONAL)[j]
        memcpy(predictive, other, self.predictive_size * sizeof(double))
        for j in range(self.n_columns):
            self.line(predictive, DIAGONAL)[j] /= factor
            self.line(predictive, BIAS)[j] = self.line(predictive, DIAGONAL)[j] * means[j]
            self.line(predictive, TERMS)[j] -= log(factor)
        (<Ellipse *>predictive).offset -= self.n_columns * log(factor)

    cdef void _sample(
        self, Record predictive, double more_dof, double q, Stream *stream, double *row
    ) noexcept nogil:
        cdef double half_dof, width = 0.0
        cdef int j
        for j in range(self.n_columns):
            if j < self.n_variances:
                half_dof = 0.5 * (more_dof - 1.0) - self.line(predictive, SLOPES)[j]
                width = sqrt((1.0 + q) / fmax(2.0 * gamma(stream, half_dof), 1e-87))
            row[j] = self.line(predictive, BIAS)[j] + width * normal(stream)
            row[j] /= self.line(predictive, DIAGONAL)[j]

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        self._sample(predictive, 0.0, 0.0, stream, row)


cdef class DiagonalKernel(InverseGammaKernel):
    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        if rows_with_holes(tile, self.n_columns):
            self.ops.score_students(tile.columns, self.n_columns, predictives, count, out)
        else:
            self.ops.score_whole_students(tile.columns, self.n_columns, predictives, count, out)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        return self.ops.score_member(tile.rows + row * tile.stride, self.n_columns, seat)


cdef class SphericalKernel(InverseGammaKernel):
    def __cinit__(self):
        self.pooled = True

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        """The header's spread is |bias|^2."""
        cdef int j
        InverseGammaKernel.draw(self, stats, parameters, stream)
        (<Ellipse *>parameters).spread = 0.0
        for j in range(self.n_columns):
            (<Ellipse *>parameters).spread += self.line(parameters, BIAS)[j] ** 2

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        """Expanding |root x - bias|^2 halves the work, unless a large bias would cost digits."""
        cdef int k, row, d = self.n_columns
        cdef bint expands = d >= FEWEST_EXPANDED and not rows_with_holes(tile, d)
        for k in range(count):
            expands &= (<const Ellipse *>parameters[k]).spread < LARGEST_EXPANDED
        if not expands:
            InverseGammaKernel.score(self, tile, parameters, count, out)
            return
        cdef double squares[TILE]
        cdef const Ellipse *header
        cdef double root, height
        memset(squares, 0, sizeof(squares))
        count_kernels().linear(tile.columns, d, squares, parameters, PAD, count, out)
        count_kernels().add_squares(squares, tile.columns, d)
        for k in range(count):
            header, root = <const Ellipse *>parameters[k], self.line(parameters[k], DIAGONAL)[0]
            height = header.offset - 0.5 * header.spread
            for row in range(TILE):
                out[row] = height + root * (out[row] - 0.5 * root * squares[row])
            out += TILE

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        self.ops.score_spherical(tile.columns, self.n_columns, predictives, count, out)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double half_dof = (<const Ellipse *>seat).curvature, z, rest = 1.0
        cdef double total = log_gamma(half_dof)
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                z = self.line(seat, DIAGONAL)[j] * cells[j] - self.line(seat, BIAS)[j]
                rest -= self.line(seat, ROUNDING)[j] + self.line(seat, MEMBER_PULL)[j] * z * z
                total += self.line(seat, MEMBER_TERMS)[j]
                half_dof -= 0.5
        return total - log_gamma(half_dof) + half_dof * log(fmax(rest, 1e-16))

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        """The cells that are seen tell of the variance of the others."""
        if stream == NULL:
            InverseGammaKernel.fill(self, tile, row, predictive, stream, out)
            return
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double z, q = 0.0, n_seen = 0.0
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                z = self.line(predictive, DIAGONAL)[j] * cells[j] - self.line(predictive, BIAS)[j]
                q, n_seen = q + z * z, n_seen + 1.0
        self._sample(predictive, n_seen, q, stream, out)
