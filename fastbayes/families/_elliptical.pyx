"""What the kernels with a full covariance share: statistics as moments, records as ellipses."""

from libc.math cimport M_LN2, exp, fabs, fmax, log, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastbayes.core._matrix cimport (
    Moments,
    bias_of,
    ellipse_size,
    matrix_kernels,
    moments_size,
    origin_of,
    sum_of,
    unwhiten,
    whitener_of,
)
from fastbayes.core._random cimport gamma, log_gamma_variate, normal
from fastbayes.core._tile cimport padded
from fastbayes.families._holes cimport (
    fill_holes,
    holes_scratch_size,
    log_filling,
    rows_with_holes,
    score_with_holes,
)
from fastbayes.families._logs cimport (
    LEAST_LOG_PRECISION,
    LOG_2PI,
    LOG_PI,
    Product,
    log_multigamma,
    log_of,
    multiply,
)


cdef Drift normal_drift(double norm, double shift, double rise, int d) noexcept nogil:
    """A whitened row z becomes A z + e, with |A' A - I| <= norm and |e|^2 = shift, and the peak
    rises. |z|^2 changes by at most norm |z|^2 + 2 |A| |e| |z| + |e|^2, and 2 |z| <= |z|^2 / r + r
    at a typical radius r."""
    cdef double pull = sqrt((1.0 + norm) * shift), radius = sqrt(d + 12.0)
    return Drift(norm + pull / radius, 0.5 * (pull * radius + shift) + fabs(rise))


cdef class EllipticalKernel(Kernel):
    def __init__(self, int d):
        self.ops = matrix_kernels()
        self.n_columns, self.stride = d, padded(d)
        self.stats_size = moments_size(d)
        self.parameters_size = self.predictive_size = ellipse_size(d)
        self.scratch_size = 4 * self.stride + holes_scratch_size(d)
        self.score_cost = d * (d + 3) / 2.0
        self._work = Buffer((d + 3) * self.stride + ellipse_size(d))
        self._matrix = self._work.data
        self._mean = self._matrix + d * self.stride
        self._vectors = self._mean + self.stride
        self._ellipse = <Ellipse *>(self._vectors + 2 * self.stride)

    def use_rows(self, rows):
        holes_per_row = rows.holes_per_row()
        self._whole = holes_per_row is None
        if not self._whole:
            self.holes = Holes(self.n_columns, holes_per_row)
            self.collapsible, self.bounded, self.has_latents = False, False, True
            self.score_cost *= 3

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        self._accumulate(tile, labels, NULL, table)

    cdef void _accumulate(
        self, Tile *tile, const int32_t *labels, const double *weights, double *table
    ) noexcept nogil:
        cdef int row, n_patched = 0 if self.holes is None else tile.count
        for row in range(n_patched):
            if self.holes.in_row(tile, row):
                self.holes.patch(tile, row)
        self._accumulate_whole(tile, labels, weights, table)
        for row in range(n_patched):
            if self.holes.in_row(tile, row):
                self.holes.reopen(tile, row)

    cdef void _accumulate_whole(
        self, Tile *tile, const int32_t *labels, const double *weights, double *table
    ) noexcept nogil:
        self.ops.accumulate(tile, self.n_columns, labels, weights, table, self.stats_at(1))

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        self._add_row(tile, row, sign, sign, stats)

    cdef void _add_row(
        self, Tile *tile, int row, double count, double weight, double *stats
    ) noexcept nogil:
        if self.holes is not None:
            self.holes.patch(tile, row)
        self.ops.add_row(
            tile.rows + row * tile.stride, self.n_columns, count, weight, <Moments *>stats,
            tile.scratch,
        )
        if self.holes is not None:
            self.holes.reopen(tile, row)

    cdef void merge(self, double *into, Record other) noexcept nogil:
        self.ops.merge(<Moments *>into, <const Moments *>other, self.n_columns, self._vectors)

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        cdef Moments *moments = <Moments *>stats
        cdef double *sums = sum_of(moments, self.n_columns)
        cdef int at
        moments.count *= factor
        moments.weight *= factor
        for at in range((self.n_columns + 1) * self.stride):
            sums[at] *= factor

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        self._score(tile, parameters, count, False, out)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        self._score(tile, predictives, count, self.student_predictive, out)

    cdef void _score(
        self, Tile *tile, Record *ellipses, int count, bint student, double *out
    ) noexcept nogil:
        cdef uint32_t mask = 0 if self._whole else rows_with_holes(tile, self.n_columns)
        if ~mask:
            self._score_whole(tile, ellipses, count, student, out)
        if mask:
            score_with_holes(tile, self.n_columns, mask, ellipses, count, student, out)

    cdef void _score_whole(
        self, Tile *tile, Record *ellipses, int count, bint student, double *out
    ) noexcept nogil:
        if student:
            self.ops.score_student(tile.columns, self.n_columns, ellipses, count, out)
        else:
            self.ops.score_normal(tile.columns, self.n_columns, ellipses, count, out)

    cdef void draw_latents(
        self, Tile *tile, const int32_t *labels, Record parameters, Stream *stream
    ) noexcept nogil:
        cdef int row
        for row in range(0 if self.holes is None else tile.count):
            if self.holes.in_row(tile, row):
                fill_holes(
                    tile.rows + row * tile.stride, self.n_columns,
                    <const Ellipse *>(parameters + self.parameters_at(labels[row])), False, stream,
                    tile.scratch, tile.scratch + self.stride,
                )
                self.holes.keep(tile, row, tile.scratch)

    cdef double log_latents(
        self, Tile *tile, const int32_t *labels, Record parameters
    ) noexcept nogil:
        cdef double total = 0.0
        cdef int row
        for row in range(0 if self.holes is None else tile.count):
            if self.holes.in_row(tile, row):
                total += log_filling(
                    tile, row, self.n_columns, self.holes,
                    <const Ellipse *>(parameters + self.parameters_at(labels[row])), 0.0,
                )
        return total

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        fill_holes(
            tile.rows + row * tile.stride, self.n_columns, <const Ellipse *>predictive,
            self.student_predictive, stream, out, tile.scratch,
        )

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef const Ellipse *ellipse = <const Ellipse *>predictive
        cdef int j, d = self.n_columns
        cdef double square, width = sqrt(ellipse.spread)
        if self.student_predictive:
            square = fmax(2.0 * gamma(stream, -ellipse.slope - 0.5 * d), 1e-87)
            width = 1.0 / sqrt(square * ellipse.curvature)
        for j in range(d):
            row[j] = bias_of(ellipse)[j] + width * normal(stream)
        unwhiten(whitener_of(ellipse, d), d, row)

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef int j, d = self.n_columns
        memset(self._matrix, 0, d * self.stride * sizeof(double))
        self.describe(record, mean, self._matrix)
        for j in range(d):
            variance[j] = self._matrix[j * (d + 1)]

    cdef void spread_like(self, double *predictive, Record other, double factor) noexcept nogil:
        cdef Ellipse *ellipse = <Ellipse *>predictive
        cdef int at, d = self.n_columns
        cdef double *whitener = whitener_of(ellipse, d)
        memcpy(self._mean, bias_of(ellipse), d * sizeof(double))
        unwhiten(whitener, d, self._mean)
        memcpy(predictive, other, ellipse_size(d) * sizeof(double))
        for at in range(d * self.stride):
            whitener[at] /= factor
        self.ops.apply(whitener, d, self._mean, bias_of(ellipse))
        ellipse.offset -= d * log(factor)
        ellipse.log_det -= 2 * d * log(factor)

    cdef void _mean_of(self, Record stats, double *mean) noexcept nogil:
        cdef const Moments *moments = <const Moments *>stats
        cdef double inverse = 1.0 / moments.weight if moments.weight > 0 else 0.0
        cdef int j
        for j in range(self.n_columns):
            mean[j] = origin_of(moments)[j] + inverse * sum_of(moments, self.n_columns)[j]

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        cdef const Ellipse *ellipse = <const Ellipse *>predictive
        cdef int d = self.n_columns
        memcpy(mean, bias_of(ellipse), d * sizeof(double))
        unwhiten(whitener_of(ellipse, d), d, mean)
        self._covariance(ellipse, covariance, d)

    cdef void _covariance(self, const Ellipse *ellipse, double *out, int stride) noexcept nogil:
        """Add spread (W' W)^-1 to `out`, a column of the inverse of W at a time."""
        cdef int d = self.n_columns, i, j, k
        cdef double *column = self._vectors
        cdef double scaled
        for k in range(d):
            memset(column, 0, d * sizeof(double))
            column[k] = 1.0
            unwhiten(whitener_of(ellipse, d), d, column)
            for i in range(k, d):
                scaled = ellipse.spread * column[i]
                for j in range(k, d):
                    out[i * stride + j] += scaled * column[j]

    cdef double _draw_precision(self, Ellipse *ellipse, double dof, Stream *stream) noexcept nogil:
        """Turn the whitener of a scale matrix into that of an inverse-Wishart draw, keeping the
        mean, and return the rise in log det W' W. Bartlett's factor, in reverse order, is lower
        triangular."""
        cdef int d = self.n_columns, j, k
        cdef double *line
        cdef double shape, square, log_square
        cdef Product rise = Product(1.0, 0.0)
        for j in range(d):
            line = self._matrix + j * self.stride
            for k in range(j):
                line[k] = normal(stream)
            shape = 0.5 * (dof - d + j + 1)
            if shape >= 1.0:
                square = 2.0 * gamma(stream, shape)
                line[j] = sqrt(square)
                multiply(&rise, square)
            else:
                log_square = M_LN2 + fmax(log_gamma_variate(stream, shape), LEAST_LOG_PRECISION)
                line[j] = exp(0.5 * log_square)
                rise.log += log_square
        self.ops.premultiply(whitener_of(ellipse, d), d, self._matrix)
        self.ops.apply(self._matrix, d, bias_of(ellipse), self._vectors)
        memcpy(bias_of(ellipse), self._vectors, d * sizeof(double))
        return log_of(&rise)

    cdef void _set_normal(self, Ellipse *ellipse, double log_det) noexcept nogil:
        ellipse.log_det, ellipse.slope, ellipse.spread = log_det, -0.5, 1.0
        ellipse.offset = 0.5 * (log_det - self.n_columns * LOG_2PI)

    cdef Drift _ellipse_drift(self, const Ellipse *old, const Ellipse *new) noexcept nogil:
        """With E = A' A - I as in normal_drift, the fourth root of trace(E^4) bounds |E|."""
        cdef int i, j, k, d = self.n_columns, stride = self.stride
        cdef const double *before = whitener_of(old, d)
        cdef double *change = whitener_of(self._ellipse, d)
        cdef double *line
        cdef double *excess = self._matrix
        cdef double *square = self._vectors
        cdef double cell, shift = 0.0, trace = 0.0
        memcpy(change, whitener_of(new, d), d * stride * sizeof(double))
        memset(excess, 0, d * stride * sizeof(double))
        for i in range(d):
            line = change + i * stride
            for k in range(i, -1, -1):
                cell = line[k] = line[k] / before[k * stride + k]
                for j in range(k):
                    line[j] -= cell * before[k * stride + j]
            for k in range(i + 1):
                cell = line[k]
                for j in range(i + 1):
                    excess[k * stride + j] += cell * line[j]
            excess[i * stride + i] -= 1.0
        self.ops.apply(change, d, bias_of(old), square)
        for j in range(d):
            shift += (square[j] - bias_of(new)[j]) * (square[j] - bias_of(new)[j])
        for i in range(d):
            memset(square, 0, d * sizeof(double))
            for k in range(d):
                cell = excess[i * stride + k]
                for j in range(d):
                    square[j] += cell * excess[k * stride + j]
            for j in range(d):
                trace += square[j] * square[j]
        return normal_drift(sqrt(sqrt(trace)), shift, new.offset - old.offset, d)

    # A covariance that all components have in common

    cdef void _start_common(self, Ellipse *common, const double *scale, double dof) noexcept nogil:
        """Start at the prior's mean precision."""
        cdef int at, d = self.n_columns
        for at in range(d * self.stride):
            self._matrix[at] = scale[at] / dof
        self._set_normal(common, -self.ops.factor(self._matrix, d, whitener_of(common, d)))

    cdef void _draw_common(self, Ellipse *common, double dof, Stream *stream) noexcept nogil:
        """Draw from the inverse-Wishart whose scale is in _matrix."""
        cdef int j, d = self.n_columns
        for j in range(d):  # by its rounding error, since far means can swamp all else
            self._matrix[j * (self.stride + 1)] *= 1.0 + 4e-16 * d
        cdef double log_det = -self.ops.factor(self._matrix, d, whitener_of(common, d))
        self._set_normal(common, log_det + self._draw_precision(common, dof, stream))

    cdef void _write_precision(self, const Ellipse *ellipse, double *out) noexcept nogil:
        cdef int i, j, k, d = self.n_columns
        cdef const double *line = whitener_of(ellipse, d)
        cdef double cell
        memset(out, 0, d * self.stride * sizeof(double))
        for k in range(d):
            for i in range(k + 1):
                cell = line[i]
                for j in range(i, k + 1):
                    out[i * self.stride + j] += cell * line[j]
            line += self.stride

    cdef double _trace(self, const double *a, const double *b) noexcept nogil:
        """Of the product of two symmetric matrices."""
        cdef double total = 0.0
        cdef int i, at
        for i in range(self.n_columns):
            total -= a[i * (self.stride + 1)] * b[i * (self.stride + 1)]
            for at in range(i * (self.stride + 1), i * self.stride + self.n_columns):
                total += 2.0 * a[at] * b[at]
        return total

    cdef double _log_inverse_wishart(
        self, const Ellipse *common, const double *precision, const double *scale,
        double log_det_scale, double dof,
    ) noexcept nogil:
        cdef int d = self.n_columns
        cdef double log_constant = 0.25 * d * (d - 1) * LOG_PI + (d // 2) * (M_LN2 + 0.5 * LOG_PI)
        return 0.5 * (
            dof * (log_det_scale - d * M_LN2) + (dof + d + 1) * common.log_det
            - self._trace(precision, scale)
        ) - log_multigamma(dof, d) - log_constant
