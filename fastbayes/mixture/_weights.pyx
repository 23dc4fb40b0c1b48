"""Priors on the weights whose partitions are exchangeable.

A partition of n rows into K components of sizes n_k has the probability

    V(K) * product over k of (1 - discount) (2 - discount) ... (n_k - 1 - discount).

Given it, the weights and the rest are Dirichlet(n_k - discount, ..., rest_shape(K)), and the rest
breaks into sticks. A symmetric Dirichlet prior is the case of a negative discount.
"""

from libc.math cimport INFINITY, exp, log

from fastbayes.core._random cimport (
    binomial,
    log_add,
    log_beta_variate,
    log_gamma_variate,
    poisson,
    uniform,
)
from fastbayes.core._slice cimport slice_step
from fastbayes.processes._pitman_yor cimport log_openings, log_rising, log_table

# An unknown number of components is geometric, with mean 10.
cdef double STOP_PROBABILITY = 0.1


cdef double _log_posterior_alpha(double log_alpha, void *prior) noexcept nogil:
    """alpha ~ Gamma(1, 1), on the log scale."""
    (<WeightPrior>prior).alpha = exp(log_alpha)
    return (<WeightPrior>prior).log_alpha_terms() + log_alpha - exp(log_alpha)


cdef class WeightPrior:
    """The Pitman-Yor process, which with discount 0 is the Dirichlet process. An alpha of None is
    learned. `limit` is the most components that may be occupied, or 0 for any number."""

    def __init__(self, alpha=None, double discount=0.0):
        self.learns_alpha = alpha is None
        self.alpha, self.discount = 1.0 if alpha is None else alpha, discount

    def state(self):
        return [self.alpha, self.log_rest]

    def restore(self, state):
        self.alpha, self.log_rest = state

    cpdef attach(self, Components components, double n_rows):
        """Take over these components; call it again when the number of rows changes."""
        self.components, self.n_rows = components, n_rows

    cdef double log_v(self, int n_occupied) noexcept nogil:
        return (
            log_openings(n_occupied, self.alpha, self.discount)
            - log_rising(self.alpha + 1, self.n_rows - 1)
        )

    cdef double rest_shape(self, int n_occupied) noexcept nogil:
        return self.alpha + n_occupied * self.discount

    cdef double log_open(self, int n_occupied) noexcept nogil:
        """log V(K + 1) / V(K): a new component's weight beside the others' n_k - discount."""
        return log(self.rest_shape(n_occupied))

    cdef double log_alpha_terms(self) noexcept nogil:
        """The part of log_partition that depends on alpha."""
        return self.log_v(self.components.n_occupied())

    cdef double log_partition(self) noexcept nogil:
        cdef double total = self.log_alpha_terms()
        cdef int slot
        for slot in range(self.components.span):
            if self.components.count(slot) > 0:
                total += log_table(self.components.count(slot), self.discount)
        return total

    cdef bint place(self, int slot, Stream *stream) noexcept nogil:
        """Propose a place for a component that a split would put in this empty slot, if any."""
        return self.limit == 0 or self.components.n_occupied() < self.limit

    cdef double log_split(self, int kept, int other, double n_kept, double n_other) noexcept nogil:
        """The log prior odds of two components over their union in `kept`, less the log
        probability of the place of `other`. The state may be either of the two."""
        cdef int n_merged = self.components.n_occupied() - (self.components.count(other) > 0)
        return (
            self.log_open(n_merged) - log_table(n_kept + n_other, self.discount)
            + log_table(n_kept, self.discount) + log_table(n_other, self.discount)
        )

    cdef void update(self, Stream *stream) noexcept nogil:
        """Update the prior's own unknowns given the partition, with the weights integrated out."""
        if self.learns_alpha:
            self.alpha = exp(
                slice_step(_log_posterior_alpha, <void *>self, log(self.alpha), 1.5, stream)
            )

    cdef void draw_weights(self, Stream *stream) noexcept nogil:
        """Draw the occupied components' log weights, and log_rest."""
        cdef double *log_weights = self.components.log_weights
        cdef double count, shape = self.rest_shape(self.components.n_occupied())
        cdef int slot
        self.log_rest = log_gamma_variate(stream, shape) if shape > 0 else -INFINITY
        cdef double log_total = self.log_rest
        for slot in range(self.components.span):
            count, log_weights[slot] = self.components.count(slot), -INFINITY
            if count > 0:
                log_weights[slot] = log_gamma_variate(stream, count - self.discount)
                log_total = log_add(log_total, log_weights[slot])
        for slot in range(self.components.span):
            log_weights[slot] -= log_total
        self.log_rest -= log_total

    cdef void mean_log_weights(
        self, int count, const double *sizes, const double *drawn, double *out
    ) noexcept nogil:
        """The logs of the weights' means given the labels: the occupied components', whose drawn
        ones are given, and then the rest's."""
        cdef double shape = self.rest_shape(count)
        cdef double total = self.n_rows - count * self.discount + shape
        cdef int at
        for at in range(count):
            out[at] = log((sizes[at] - self.discount) / total)
        out[count] = log(shape / total) if shape > 0 else -INFINITY

    cdef int open_atoms(self, double n_guests, Buffer slots, Stream *stream) except -1 nogil:
        """Give a slot and a weight to each empty atom that a Poisson number of imaginary rows
        would pick. List those slots and return their number."""
        cdef int slot = -1, n_opened = 0, n_occupied = self.components.n_occupied()
        cdef double log_left = self.log_rest, log_share, log_kept = 0.0, shape
        cdef long long waiting = poisson(stream, n_guests * exp(log_left))
        while waiting > 0:
            # The first guest picks an atom by size, which is the next stick.
            shape = self.rest_shape(n_occupied + n_opened + 1)
            log_share = 0.0
            if shape > 0:
                log_share = log_beta_variate(stream, 1.0 - self.discount, shape, &log_kept)
            slot = self.components.free_slot(slot + 1)
            self.components.log_weights[slot] = log_left + log_share
            slots.reserve(n_opened + 1)
            slots.integers()[n_opened] = slot
            n_opened += 1
            log_left += log_kept
            waiting = binomial(stream, waiting - 1, exp(log_kept)) if shape > 0 else 0
        return n_opened


cdef class FiniteWeights(WeightPrior):
    """Dirichlet(concentration, ...) on n_components weights. With None their number is unknown,
    which is the mixture of finite mixtures of Miller and Harrison (2018)."""

    cdef readonly int n_components
    cdef double concentration
    cdef double[1024] _log_v

    def __init__(self, n_components, double concentration):
        self.n_components = self.limit = n_components or 0
        self.concentration, self.discount = concentration, -concentration

    cpdef attach(self, Components components, double n_rows):
        WeightPrior.attach(self, components, n_rows)
        for at in range(1024):
            self._log_v[at] = INFINITY

    def state(self):
        return [self.n_components, self.log_rest]

    def restore(self, state):
        self.n_components, self.log_rest = state

    cdef double _log_v_given(self, int n_components, int n_occupied) noexcept nogil:
        if n_occupied > n_components:
            return -INFINITY
        return (
            log_rising(n_components - n_occupied + 1, n_occupied)
            + n_occupied * log(self.concentration)
            - log_rising(n_components * self.concentration, self.n_rows)
        )

    cdef double _log_term(self, int n_components, int n_occupied) noexcept nogil:
        return (
            log(STOP_PROBABILITY) + (n_components - 1) * log(1.0 - STOP_PROBABILITY)
            + self._log_v_given(n_components, n_occupied)
        )

    cdef double log_v(self, int n_occupied) noexcept nogil:
        if self.limit:
            return self._log_v_given(self.limit, n_occupied)
        if n_occupied < 1024 and self._log_v[n_occupied] < INFINITY:
            return self._log_v[n_occupied]
        cdef int n_components = max(n_occupied, 1)
        cdef double term = self._log_term(n_components, n_occupied), total = term
        while term > total - 40.0:
            n_components += 1
            term = self._log_term(n_components, n_occupied)
            total = log_add(total, term)
        if n_occupied < 1024:
            self._log_v[n_occupied] = total
        return total

    cdef double rest_shape(self, int n_occupied) noexcept nogil:
        return (self.n_components - n_occupied) * self.concentration

    cdef double log_open(self, int n_occupied) noexcept nogil:
        return self.log_v(n_occupied + 1) - self.log_v(n_occupied)

    cdef void update(self, Stream *stream) noexcept nogil:
        if self.limit:
            return
        cdef int n_occupied = self.components.n_occupied()
        cdef double left = uniform(stream), log_total = self.log_v(n_occupied)
        self.n_components = n_occupied
        while True:
            left -= exp(self._log_term(self.n_components, n_occupied) - log_total)
            # The terms sum to 1 only to within the rounding of their large logarithms.
            if left <= 1e-15 * (1e3 - log_total):
                return
            self.n_components += 1
