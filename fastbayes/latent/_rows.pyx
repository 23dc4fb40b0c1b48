"""A Gibbs sweep over the rows, given the loadings.

A feature that m other rows have is on with prior odds m / (n - m). The number k of features that
a row has alone is Poisson(alpha / n); their loadings are integrated out, which makes its whitened
residual N(0, (1 + k ratio) I), and are drawn once k is known.

Most rows of clear data are settled: no flip has a chance above exp(log_rare). Their uniforms matter
only when they fall below that, so the wait for the next such uniform is drawn in their place.
"""

from libc.math cimport INFINITY, exp, expm1, floor, fmax, log, log1p, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastbayes.core._random cimport below, exponential, normal, uniform
from fastbayes.core._tile cimport TILE, padded
from fastbayes.latent._flips cimport draw_shift, flip_gain, is_settled, n_offers, update_row
from fastbayes.latent._kernels cimport FeatureKernels, Lines, swap_symmetric, swap_values, zeros


cdef inline double log_widening(double square, int d, double variance) noexcept nogil:
    """log N(r | 0, variance I) - log N(r | 0, I), for |r|^2 = square."""
    return 0.5 * (square * (1.0 - 1.0 / variance) - d * log(variance))


cdef class RowSweep:
    def __init__(self, Allocation allocation, Loadings loadings, double log_rare):
        cdef Py_ssize_t count
        self.log_rare = log_rare
        self.allocation, self.loadings = allocation, loadings
        self._memory = []
        self._row.kernels, self._row.pitch = allocation.kernels, allocation.pitch
        self._row.gram = zeros(self._memory, allocation.capacity * allocation.pitch)
        self._row.log_odds = zeros(self._memory, allocation.pitch)
        self._on = zeros(self._memory, TILE * allocation.pitch)
        self._fields = zeros(self._memory, TILE * allocation.pitch)
        self._residuals = zeros(self._memory, <Py_ssize_t>TILE * allocation.stride)
        self._by_column = zeros(self._memory, <Py_ssize_t>allocation.pitch * allocation.stride)
        self._prior_odds = zeros(self._memory, 2 * allocation.pitch)
        self._weights = zeros(self._memory, allocation.pitch)
        self._values = zeros(self._memory, allocation.stride)
        self._logs = zeros(self._memory, allocation.n_rows + 1)
        self._logs[0] = INFINITY  # so that a row cannot flip off a feature that it has alone
        for count in range(1, allocation.n_rows + 1):
            self._logs[count] = log(count)

    cdef double run(
        self, double alpha, bint with_entropy, Stream *stream, Control control
    ) noexcept nogil:
        """Return, if asked, minus the log probability of each bit given all the others."""
        cdef Py_ssize_t first = 0
        cdef double entropy = 0.0
        cdef int k
        for k in range(self.allocation.size):
            self._fill_gram(k)
        self._lay_out()
        self._wait(stream)
        while first < self.allocation.n_rows and not control.is_cancelled():
            first += self._run_tile(
                first, alpha / self.allocation.n_rows, &entropy if with_entropy else NULL, stream
            )
        return entropy

    cdef int _run_tile(
        self, Py_ssize_t first, double rate, double *entropy, Stream *stream
    ) noexcept nogil:
        """Return the number of rows done: it stops at one that changes the list of features."""
        cdef RowState state = self._row
        cdef int at, k, size = self.allocation.size, pitch = padded(size)
        cdef int count = min(<Py_ssize_t>TILE, self.allocation.n_rows - first)
        cdef int d = self.loadings.n_columns
        cdef double widened = 1.0 + self.loadings.ratio, any_new = expm1(rate), point, gain
        cdef double slope = 0.5 * (1.0 - 1.0 / widened), intercept = -0.5 * d * log(widened)
        cdef const double *prior_odds = self._prior_odds
        cdef double[TILE] squares
        cdef bint alone, moved
        self._measure(first, count, squares)
        state.size = size
        draw_shift(&state, stream)
        cdef int offers = n_offers(&state)
        for at in range(count):
            state.on, state.fields = self._on + at * pitch, self._fields + at * pitch
            state.square, alone = squares[at], False
            self.allocation.prefetch(first + at + TILE)
            for k in range(1, size):
                state.log_odds[k] = prior_odds[2 * k + <int>state.on[k]]
                alone |= state.log_odds[k] == INFINITY
            if not is_settled(&state, self.log_rare):
                moved = update_row(&state, stream, 0, 1.0)
            elif self._until_rare < offers:
                moved = update_row(&state, stream, <int>self._until_rare, exp(self.log_rare))
                self._wait(stream)
            else:
                moved, self._until_rare = False, self._until_rare - offers
            if moved:
                for k in range(1, size):
                    if state.on[k] != self.allocation.has(k, first + at):
                        self.allocation.toggle(k, first + at)
                        self._count_odds(k)
            for k in range(1, size if entropy != NULL else 0):
                gain = flip_gain(&state, k)
                if gain > -12.0:
                    entropy[0] += log1p(exp(gain)) if gain < 30.0 else gain

            # The best that any k >= 1 does bounds the chance of a new feature.
            point = uniform(stream)
            if state.square <= d * widened:
                gain = slope * state.square + intercept
            else:
                gain = log_widening(state.square, d, state.square / d)
            if alone or point < (any_new * exp(gain) if gain > 0.0 else any_new):
                self._redraw_singletons(first + at, rate, point, stream)
                if alone or self.allocation.size != size:
                    self._lay_out()
                    return at + 1
        return count

    cdef void _wait(self, Stream *stream) noexcept nogil:
        self._until_rare = floor(exponential(stream) / -log1p(-exp(self.log_rare)))

    cdef void _measure(self, Py_ssize_t first, int count, double *squares) noexcept nogil:
        """Find a tile's features, its residuals, and their products with the loadings."""
        cdef const FeatureKernels *kernels = self._row.kernels
        cdef int at, k, size = self.allocation.size, pitch = padded(size)
        cdef Lines residuals = Lines(self._residuals, self.loadings.stride)
        cdef double *on = self._on
        cdef uint64_t bits
        for k in range(size):
            bits = self.allocation.bits_from(k, first)
            for at in range(TILE):
                on[at * pitch + k] = <int>((bits >> at) & 1)
        kernels.multiply(
            Lines(on, pitch), Lines(self.loadings.whitened, residuals.pitch), size,
            residuals.pitch, residuals,
        )
        kernels.subtract_from(
            self.allocation.row(first), count, residuals.pitch, self.loadings.inverse_sd,
            residuals.values, squares,
        )
        kernels.multiply(
            residuals, Lines(self._by_column, pitch), self.loadings.n_columns, pitch,
            Lines(self._fields, pitch),
        )

    cdef void _lay_out(self) noexcept nogil:
        """Prepare for a new list of features."""
        cdef Py_ssize_t j, k, pitch = padded(self.allocation.size), stride = self.loadings.stride
        for k in range(self.allocation.size):
            self._count_odds(k)
            for j in range(self.loadings.n_columns):
                self._by_column[j * pitch + k] = self.loadings.whitened[k * stride + j]

    cdef void _count_odds(self, int k) noexcept nogil:
        """A feature's prior log odds, for a row that lacks it and for one that has it."""
        cdef Py_ssize_t count = <Py_ssize_t>self.allocation.count(k), n = self.allocation.n_rows
        self._prior_odds[2 * k] = self._logs[count] - self._logs[n - count]
        self._prior_odds[2 * k + 1] = self._logs[count - 1] - self._logs[n - count + 1]

    cdef void _redraw_singletons(
        self, Py_ssize_t row, double rate, double point, Stream *stream
    ) noexcept nogil:
        cdef int j, k, left, d = self.loadings.n_columns, stride = self.loadings.stride
        cdef double ratio = self.loadings.ratio, square, share, sd
        cdef double *loading
        for k in range(self.allocation.size - 1, 0, -1):
            if self.allocation.count(k) == 1 and self.allocation.has(k, row):
                self._swap(k, self.allocation.size - 1)
                self.allocation.size -= 1
        self.loadings.residual(self.allocation, row, self._values)
        self._row.kernels.dots(self._values, 1, stride, self._values, &square)
        for left in range(self._singleton_count(square, rate, point), 0, -1):
            k = self.allocation.append()
            self.allocation.toggle(k, row)
            loading = self.loadings.whitened + k * stride
            share = ratio / (1.0 + left * ratio)
            sd = sqrt(share * (1.0 + (left - 1) * ratio))
            memcpy(loading, self._values, stride * sizeof(double))
            for j in range(d):
                loading[j] = share * loading[j] + sd * normal(stream)
                self._values[j] -= loading[j]
            self._fill_gram(k)
            self._swap(k, 1 + below(stream, k))
        self.loadings.size = self.allocation.size

    cdef int _singleton_count(self, double square, double rate, double point) noexcept nogil:
        """Invert the conditional law of k from the top, so that small points give k >= 1."""
        cdef int k, most = 0, d = self.loadings.n_columns
        cdef double ceiling = log_widening(square, d, fmax(square / d, 1.0))
        cdef double log_prior = 0.0, peak = 0.0, total = 0.0
        self._weights[0] = 0.0
        while most < self.allocation.capacity - self.allocation.size:
            if most > rate and log_prior + ceiling < peak - 40.0:
                break
            most += 1
            log_prior += log(rate / most)
            self._weights[most] = log_prior + log_widening(
                square, d, 1.0 + most * self.loadings.ratio
            )
            peak = fmax(peak, self._weights[most])
        for k in range(most, -1, -1):
            total += exp(self._weights[k] - peak)
            self._weights[k] = total
        while most > 0 and self._weights[most] <= point * total:
            most -= 1
        return most

    cdef void _swap(self, int j, int k) noexcept nogil:
        cdef int stride = self.loadings.stride
        cdef double *loadings = self.loadings.whitened
        self.allocation.swap(j, k)
        swap_values(loadings + j * stride, loadings + k * stride, stride, 1)
        swap_symmetric(self._row.gram, self.allocation.size, self._row.pitch, j, k)

    cdef void _fill_gram(self, int k) noexcept nogil:
        """The products of feature k with itself and those before it."""
        cdef int other, stride = self.loadings.stride
        cdef double *line = self._row.gram + k * self._row.pitch
        cdef double *loadings = self.loadings.whitened
        self._row.kernels.dots(loadings, k + 1, stride, loadings + k * stride, line)
        for other in range(k):
            self._row.gram[other * self._row.pitch + k] = line[other]
