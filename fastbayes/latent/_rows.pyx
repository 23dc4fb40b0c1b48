"""A Gibbs sweep over the rows, given the loadings.

A feature that m other rows have is on with prior odds m / (n - m). The number k of features that
a row has alone is Poisson(alpha / n); their loadings are integrated out, which makes its whitened
residual N(0, (1 + k ratio) I), and are drawn once k is known.
"""

from libc.math cimport INFINITY, exp, expm1, fmax, log, log1p, sqrt
from libc.string cimport memcpy, memset

from fastbayes.core._random cimport below, normal, uniform
from fastbayes.core._tile cimport padded
from fastbayes.latent._flips cimport flip_gain, update_row
from fastbayes.latent._kernels cimport swap_symmetric, swap_values, zeros


cdef inline double log_widening(double square, int d, double variance) noexcept nogil:
    """log N(r | 0, variance I) - log N(r | 0, I), for |r|^2 = square."""
    return 0.5 * (square * (1.0 - 1.0 / variance) - d * log(variance))


cdef class RowSweep:
    def __init__(self, Allocation allocation, Loadings loadings):
        cdef Py_ssize_t count
        self.allocation, self.loadings = allocation, loadings
        self._memory = []
        self._row.kernels, self._row.pitch = allocation.kernels, allocation.pitch
        self._row.gram = zeros(self._memory, allocation.capacity * allocation.pitch)
        self._row.on = zeros(self._memory, allocation.pitch)
        self._row.fields = zeros(self._memory, allocation.pitch)
        self._row.log_odds = zeros(self._memory, allocation.pitch)
        self._products = zeros(self._memory, allocation.pitch)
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
        cdef RowState *state = &self._row
        cdef Py_ssize_t row, others, n = self.allocation.n_rows
        cdef int k, d = self.loadings.n_columns, stride = self.loadings.stride
        cdef double rate = alpha / n, any_new = expm1(rate), widened = 1.0 + self.loadings.ratio
        cdef double log_widened = log(widened), entropy = 0.0, square, point, gain
        cdef bint alone
        for k in range(self.allocation.size):
            self._fill_gram(k)
        for row in range(n):
            if row % 1024 == 0 and control.is_cancelled():
                break
            state.size, alone = self.allocation.size, False
            state.on[0] = 1.0
            memset(state.fields, 0, padded(state.size) * sizeof(double))
            for k in range(1, state.size):
                state.on[k] = self.allocation.has(k, row)
                others = <Py_ssize_t>(self.allocation.count(k) - state.on[k])
                state.log_odds[k] = self._logs[others] - self._logs[n - others]
                alone |= others == 0
            square = state.kernels.scale(
                self.allocation.row(row), self.loadings.inverse_sd, stride, self._values
            )
            state.kernels.dots(
                self.loadings.whitened, state.size, stride, self._values, self._products
            )
            state.kernels.combine(
                state.gram, state.size, state.pitch, state.size, state.on, -1.0, state.fields
            )
            for k in range(state.size):
                state.fields[k] += self._products[k]
            if update_row(state, stream):
                for k in range(1, state.size):
                    if state.on[k] != self.allocation.has(k, row):
                        self.allocation.toggle(k, row)
            if with_entropy:
                for k in range(1, state.size):
                    gain = flip_gain(state, k)
                    if gain > -12.0:
                        entropy += log1p(exp(gain)) if gain < 30.0 else gain
            for k in range(state.size):
                square -= state.on[k] * (self._products[k] + state.fields[k])

            # The best that any k >= 1 does bounds the chance of a new feature.
            point = uniform(stream)
            if square <= d * widened:
                gain = 0.5 * (square * (1.0 - 1.0 / widened) - d * log_widened)
            else:
                gain = log_widening(square, d, square / d)
            if alone or point < (any_new * exp(gain) if gain > 0.0 else any_new):
                self._redraw_singletons(row, rate, point, stream)
        return entropy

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
