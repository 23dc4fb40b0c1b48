"""Metropolis moves on whole features, with the loadings and the noise integrated out.

recode          z_j <- z_j xor z_k. It is its own inverse, and turns "1 and 2" with "1 but not 2"
                into "1". With the column of ones as k it swaps a feature for its complement.
jump_by_prior   A feature is born from the prior, or dies: the way out for a needless one.
jump_by_data    A feature c is born from a two-group fit to the residuals, and takes its rows away
                from a parent, z_p <- z_p xor c: a split. With no parent it is a plain birth. The
                reverse is a merge, whose proposal probability repeats the fit without c.

A birth picks one of K + 1 parents and one of K + 1 places, and a death one of K + 1 features and
one of K + 1 parents, so those probabilities cancel.
"""

from libc.math cimport INFINITY, exp, fmax, fmin, log, sqrt
from libc.string cimport memset

from fastbayes.core._random cimport below, bits, exponential, uniform
from fastbayes.latent._allocation cimport log_column_prior
from fastbayes.latent._kernels cimport zeros

cdef enum:
    FITTED_ROWS = 2048
    FITTING_STEPS = 6


cdef inline double logistic(double log_odds) noexcept nogil:
    """Never 0 or 1, so that any column can be proposed."""
    return 1.0 / (1.0 + exp(-fmax(-20.0, fmin(log_odds, 20.0))))


cdef class Moves:
    def __init__(self, Allocation allocation, Loadings loadings):
        cdef Py_ssize_t count
        self.allocation, self.loadings = allocation, loadings
        self._trial = Allocation(allocation.table, allocation.capacity - 1)
        self._most_fitted = min(allocation.n_rows, FITTED_ROWS)
        self._memory = []
        self._members = <int64_t *>zeros(self._memory, self._most_fitted)
        self._residuals = zeros(self._memory, <Py_ssize_t>self._most_fitted * allocation.stride)
        self._shares = zeros(self._memory, self._most_fitted)
        self._centre = zeros(self._memory, allocation.stride)
        self._direction = zeros(self._memory, allocation.stride)
        self._terms = zeros(self._memory, allocation.pitch)
        self._values = zeros(self._memory, allocation.stride)
        for count in range(allocation.n_rows, 0, -1):
            self.harmonic += 1.0 / count

    cdef double begin(self, double alpha) noexcept nogil:
        """Score the current state, which anything else may have changed."""
        self.alpha = alpha
        self._log_joint = self.loadings.collapse(self.allocation) + self.allocation.log_prior(alpha)
        return self._log_joint

    cdef void recode(self, Stream *stream) noexcept nogil:
        cdef int j, k, n_features = self.allocation.size - 1
        if n_features == 0:
            return
        j, k = 1 + below(stream, n_features), below(stream, n_features)
        self._trial.copy_from(self.allocation)
        if self._trial.exclusive_or(j, k + (k >= j)):
            self._decide(self._trial_log_joint(), 0.0, stream)

    cdef void jump_by_prior(self, Stream *stream) noexcept nogil:
        """A column with m ones is proposed with its prior factor over H_n: m has odds 1 / m."""
        cdef Py_ssize_t row, pick, count = 1, n = self.allocation.n_rows
        cdef int k, size = self.allocation.size
        cdef double point, log_proposal
        cdef bint birth = bits(stream) >> 63
        if size == (self.allocation.capacity if birth else 1):
            return
        self._trial.copy_from(self.allocation)
        if birth:
            point = uniform(stream) * self.harmonic - 1.0
            while point > 0.0 and count < n:
                count += 1
                point -= 1.0 / count
            k = self._trial.append()
            for row in range(n - count, n):  # Floyd's uniform subset
                pick = below(stream, row + 1)
                self._trial.mark(k, row if self._trial.has(k, pick) else pick)
            self._trial.recount(k)
            self._trial.swap(k, 1 + below(stream, k))
        else:
            k = 1 + below(stream, size - 1)
            count = <Py_ssize_t>self._trial.count(k)
            self._trial.remove(k)
        log_proposal = log_column_prior(count, n) - log(self.harmonic)
        self._decide(self._trial_log_joint(), -log_proposal if birth else log_proposal, stream)

    cdef void jump_by_data(self, Stream *stream) noexcept nogil:
        cdef int k, parent, size = self.allocation.size
        cdef double log_proposal, log_joint, needed
        if bits(stream) >> 63:
            log_proposal = self._add_guided(below(stream, size), stream)
            if log_proposal < INFINITY:
                self._decide(self._trial_log_joint(), -log_proposal, stream)
        elif size > 1:
            k, parent = 1 + below(stream, size - 1), below(stream, size - 1)
            parent += parent >= k
            self._trial.copy_from(self.allocation)
            if parent and not self._trial.exclusive_or(parent, k):
                return
            self._trial.remove(k)
            log_joint = self._trial_log_joint()
            # The proposal probability is at most 1, so most merges fail before it is computed.
            needed = self._log_joint - log_joint - exponential(stream)
            if needed < 0.0 and needed < self._guide(
                self._trial, k if parent == size - 1 else parent, self.allocation, k, False, stream
            ):
                self.allocation.copy_from(self._trial)
                self._log_joint = log_joint

    cdef bint split(self, int parent, Stream *stream) noexcept nogil:
        """Take a proposal of jump_by_data unjudged, for the warm-up's search."""
        if self._add_guided(parent, stream) == INFINITY:
            return False
        self.allocation.copy_from(self._trial)
        return True

    cdef double _trial_log_joint(self) noexcept nogil:
        return self.loadings.collapse(self._trial) + self._trial.log_prior(self.alpha)

    cdef void _decide(self, double log_joint, double log_hastings, Stream *stream) noexcept nogil:
        if log_joint - self._log_joint + log_hastings > -exponential(stream):
            self.allocation.copy_from(self._trial)
            self._log_joint = log_joint

    cdef double _add_guided(self, int parent, Stream *stream) noexcept nogil:
        """Put a split into the trial. Return its log probability, or infinity if it is void."""
        cdef int k
        cdef double log_proposal
        if self.allocation.size == self.allocation.capacity:
            return INFINITY
        self._trial.copy_from(self.allocation)
        k = self._trial.append()
        self.loadings.collapse(self.allocation)
        log_proposal = self._guide(self.allocation, parent, self._trial, k, True, stream)
        self._trial.recount(k)
        if self._trial.count(k) == 0 or (parent and not self._trial.exclusive_or(parent, k)):
            return INFINITY
        self._trial.swap(k, 1 + below(stream, k))
        return log_proposal

    cdef double _guide(
        self, Allocation source, int parent, Allocation holder, int k, bint draw, Stream *stream
    ) noexcept nogil:
        """The log probability of the holder's column k, drawn first if asked, under a fit to the
        source, which was the last to be collapsed."""
        cdef double intercept = self._fit_halves(source, parent, stream)
        cdef double total = 0.0, product = 1.0, share
        cdef Py_ssize_t row
        cdef int other
        # The slope times a residual is a product with the row, less a term for each feature.
        source.kernels.scale(self._direction, self.loadings.inverse_sd, source.stride, self._values)
        source.kernels.dots(
            self.loadings.whitened, source.size, source.stride, self._direction, self._terms
        )
        for row in range(source.n_rows):
            if source.has(parent, row):
                source.kernels.dots(source.row(row), 1, source.stride, self._values, &share)
                for other in range(source.size):
                    share -= source.has(other, row) * self._terms[other]
                share = logistic(share + intercept)
            else:
                share = 1.0 / (source.n_rows + 2.0)
            if draw and uniform(stream) < share:
                holder.mark(k, row)
            product *= share if holder.has(k, row) else 1.0 - share
            if product < 1e-200:
                total, product = total + log(product), 1.0
        return total + log(product)

    cdef double _fit_halves(self, Allocation source, int parent, Stream *stream) noexcept nogil:
        """Fit two groups with one diagonal covariance to the residuals of the parent's rows, by
        EM from the rows that resemble a random one. Leave the slope of the log odds in
        _direction, and return their intercept."""
        cdef int at, j, step, count = 0, stride = source.stride
        cdef double *shares = self._shares
        cdef double taken, spread = 0.0, intercept = 0.0, gap, explained, cut
        cdef double coverage = source.count(parent) / source.n_rows
        cdef Py_ssize_t row, seen = 0
        self.loadings.estimate()
        for row in range(source.n_rows):
            if source.has(parent, row):
                seen += 1
                at = count if count < self._most_fitted else below(stream, seen)
                count = min(seen, self._most_fitted)
                if at < count:
                    self._members[at] = row
        memset(self._centre, 0, stride * sizeof(double))
        for at in range(count):
            self.loadings.residual(source, self._members[at], self._residuals + at * stride)
            source.kernels.add(self._residuals + at * stride, stride, 1.0 / count, self._centre)
        for at in range(count):
            source.kernels.add(self._centre, stride, -1.0, self._residuals + at * stride)

        source.kernels.dots(
            self._residuals, count, stride, self._residuals + below(stream, count) * stride, shares
        )
        for at in range(count):
            spread += shares[at] * shares[at] / count
        cut = sqrt(spread) * exponential(stream)
        for at in range(count):
            shares[at] = shares[at] > cut
        for step in range(FITTING_STEPS):
            if step:
                source.kernels.dots(self._residuals, count, stride, self._direction, shares)
                for at in range(count):
                    shares[at] = logistic(shares[at] + intercept)
            taken = 0.5
            for at in range(count):
                taken += shares[at]
            memset(self._values, 0, stride * sizeof(double))
            source.kernels.combine(
                self._residuals, count, stride, stride, shares, 1.0, self._values
            )
            taken /= count + 1.0
            intercept = log(taken / (1.0 - taken))
            for j in range(self.loadings.n_columns):
                gap = self._values[j] / (count * taken * (1.0 - taken) + 1.0 / self.loadings.ratio)
                explained = coverage * gap * self._values[j] / count
                self._direction[j] = gap / fmax(1.0 - explained, 0.01)
                intercept -= self._direction[j] * gap * (0.5 - taken)
        source.kernels.dots(self._centre, 1, stride, self._direction, &cut)
        return intercept - cut
