"""Counts of outcomes under Dirichlet priors: the categorical, binomial and multinomial kernels.

    p_j ~ Dirichlet(strength_j shares_j)        the counts of group j ~ Multinomial(p_j)

A group is a column, or the whole row for the multinomial. The groups' outcomes lie end to end.

stats       a tally, then the count of each outcome.
parameters  a header of zeros, log p of each outcome, then each group's score for an unseen one.
predictive  the same for the posterior mean, then the posterior's weights and each group's total.
"""

from libc.math cimport M_E, exp, fmin, isnan, log
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport choice_kernels
from fastbayes.core._random cimport (
    Stream,
    binomial,
    exponential,
    log_beta_variate,
    log_gamma_variate,
    uniform,
)
from fastbayes.core._tile cimport PAD, TILE, Record, Tile, padded
from fastbayes.families._counts cimport CountKernel, Tally
from fastbayes.families._logs cimport Product, log_of, multiply, multiply_rising


cdef inline double _sum(const double *values, int length) noexcept nogil:
    cdef double lanes[PAD]
    cdef double total = 0.0
    cdef int at, lane, n_blocks = length // PAD
    if n_blocks:
        memcpy(lanes, values, sizeof(lanes))
        for at in range(1, n_blocks):
            for lane in range(PAD):
                lanes[lane] += values[at * PAD + lane]
        for lane in range(PAD):
            total += lanes[lane]
    for at in range(n_blocks * PAD, length):
        total += values[at]
    return total


cdef void _log_gamma_variates(
    const double *shapes, int length, Stream *stream, double *logs, double *scratch
) noexcept nogil:
    """Outcomes without counts have tiny shapes a. For those, one round of Ahrens and Dieter's
    rejection runs in vectors: with p ~ U(0, 1 + a / e), it proposes x = p^(1 / a) if p < 1, and
    accepts with probability exp(-x). Whatever it leaves is drawn on its own."""
    cdef double x
    cdef int at
    for at in range(length):
        logs[at] = uniform(stream) * (1.0 + shapes[at] * (1.0 / M_E))
    choice_kernels().log(logs, padded(length))
    for at in range(length):
        logs[at] /= shapes[at]
        scratch[at] = min(logs[at], 0.0)
    choice_kernels().exp(scratch, padded(length))
    for at in range(length):
        if shapes[at] < 0.5:
            if logs[at] <= 0:
                if scratch[at] < 1e-17 or scratch[at] < exponential(stream):
                    continue
            else:  # the envelope's other piece
                x = 1.0 + exponential(stream)
                logs[at] = log(x)
                if (1.0 - shapes[at]) * logs[at] < exponential(stream):
                    continue
        logs[at] = log_gamma_variate(stream, shapes[at])


cdef class DirichletKernel(CountKernel):
    cdef int n_outcomes
    cdef int outcomes_size  # padded; the groups' values follow
    cdef int table_size  # outcomes and groups
    cdef int weights_at  # in a predictive
    cdef const int32_t[::1] starts
    cdef const double[::1] shares
    cdef const double[::1] trials  # of each group, in results
    cdef Buffer prior
    cdef Buffer _work
    cdef Buffer _shapes
    cdef Buffer _ends

    def __init__(self, sizes, shares, strength, bint learned):
        super().__init__(strength, learned)
        self.starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
        self.shares = np.array(shares, dtype=float)
        self.n_outcomes, self.outcomes_size = len(shares), padded(len(shares))
        self.table_size = self.outcomes_size + padded(self.n_groups)
        self.stats_size = PAD + self.outcomes_size
        self.parameters_size = self.weights_at = PAD + self.table_size
        self.predictive_size = self.seat_size = self.weights_at + self.table_size
        self.prior, self._work = Buffer(self.table_size), Buffer(self.table_size)
        self._shapes, self._ends = Buffer(self.table_size), Buffer(self.n_groups)
        for at in range(self.table_size):
            self.prior.data[at] = 1.0
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        cdef double strength
        cdef int j, at
        for j in range(self.n_groups):
            strength = self.prior.data[self.outcomes_size + j] = exp(self._shared[j])
            for at in range(self.starts[j], self.starts[j + 1]):
                self.prior.data[at] = strength * self.shares[at]

    cdef void _sum_groups(self, const double *outcomes, double *totals) noexcept nogil:
        cdef int j
        for j in range(self.n_groups):
            totals[j] = _sum(outcomes + self.starts[j], self.starts[j + 1] - self.starts[j])

    cdef void _add_marginals(self, Record stats, double *groups) noexcept nogil:
        """Outcomes without counts add nothing, so the others are packed first, and each group's
        total after its own."""
        cdef double *weights = self._shapes.data
        cdef double *counts = self._work.data
        cdef const double *prior = self.prior.data
        cdef int32_t *ends = self._ends.integers()
        cdef int j, at, first = 0, n_packed = 0
        for j in range(self.n_groups):
            for at in range(self.starts[j], self.starts[j + 1]):
                weights[n_packed], counts[n_packed] = prior[at], stats[PAD + at]
                n_packed += stats[PAD + at] > 0
            weights[n_packed] = prior[self.outcomes_size + j]
            counts[n_packed], ends[j] = _sum(counts + first, n_packed - first), n_packed
            first = n_packed = n_packed + 1
        self.ops.rising(weights, counts, padded(n_packed), counts)
        first = 0
        for j in range(self.n_groups):
            groups[j] += _sum(counts + first, ends[j] - first) - counts[ends[j]]
            first = ends[j] + 1

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double *logs = parameters + PAD
        cdef double *odds = self._work.data
        cdef double *totals = odds + self.outcomes_size
        cdef double peak
        cdef int j, at
        for at in range(self.n_outcomes):
            self._shapes.data[at] = self.prior.data[at] + max(stats[PAD + at], 0.0)
        _log_gamma_variates(self._shapes.data, self.n_outcomes, stream, logs, odds)
        for j in range(self.n_groups):
            peak = -1e300
            for at in range(self.starts[j], self.starts[j + 1]):
                peak = max(peak, logs[at])
            for at in range(self.starts[j], self.starts[j + 1]):
                odds[at] = logs[at] = logs[at] - peak
        choice_kernels().exp(odds, self.outcomes_size)
        self._sum_groups(odds, totals)
        for j in range(self.n_groups):
            peak = log(totals[j])
            for at in range(self.starts[j], self.starts[j + 1]):
                logs[at] -= peak

    cdef void _weigh(self, Record stats, double *predictive) noexcept nogil:
        cdef double *weights = predictive + self.weights_at
        cdef const double *prior = self.prior.data
        cdef int at
        for at in range(self.outcomes_size):
            weights[at] = prior[at] + max(stats[PAD + at], 0.0)
        self._sum_groups(weights, weights + self.outcomes_size)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        cdef const double *weights = predictive + self.weights_at
        cdef double *logs = predictive + PAD
        cdef double inverse
        cdef int j, at
        self._weigh(stats, predictive)
        for j in range(self.n_groups):
            inverse = 1.0 / weights[self.outcomes_size + j]
            for at in range(self.starts[j], self.starts[j + 1]):
                logs[at] = weights[at] * inverse
        choice_kernels().log(logs, self.outcomes_size)

    cdef void _describe_outcome(
        self, Record record, bint predictive, int j, int at, double trials, double *mean,
        double *variance,
    ) noexcept nogil:
        """The moments of the count of outcome `at`, in group j."""
        cdef double total, p, overdispersion = 1.0
        if predictive:
            total = record[self.weights_at + self.outcomes_size + j]
            p, overdispersion = record[self.weights_at + at] / total, (total + trials) / (total + 1)
        else:
            p = exp(record[PAD + at])
        mean[0], variance[0] = trials * p, trials * p * (1.0 - p) * overdispersion

    # Unless a kernel says otherwise, each outcome is a column of the results.

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        cdef int j, at
        for j in range(self.n_groups):
            for at in range(self.starts[j], self.starts[j + 1]):
                self._describe_outcome(
                    record, predictive, j, at, self.trials[j], mean + at, variance + at
                )

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        cdef Py_ssize_t j, a, b
        cdef double total, pull
        CountKernel.describe(self, predictive, mean, covariance)
        for j in range(self.n_groups if self.n_columns == self.n_outcomes else 0):
            total = predictive[self.weights_at + self.outcomes_size + j]
            pull = (total + self.trials[j]) / ((total + 1.0) * self.trials[j])
            for a in range(self.starts[j], self.starts[j + 1]):
                for b in range(self.starts[j], self.starts[j + 1]):
                    if a != b:
                        covariance[a * self.n_columns + b] = -pull * mean[a] * mean[b]


cdef class CategoricalKernel(DirichletKernel):
    """A cell is the position of its category, and any other number is an unseen one. That scores
    as an outcome without rows whose share is `unseen`. Results have a column per category."""

    cdef const double[::1] unseen

    def __init__(self, sizes, shares, strength, bint learned, unseen):
        super().__init__(sizes, shares, strength, learned)
        self.unseen, self.trials = np.array(unseen, dtype=float), np.ones(self.n_groups)
        self.n_columns, self.score_cost = self.n_outcomes, 8 * self.n_groups
        self.scratch_size = TILE * self.n_groups // 2

    cdef inline int _outcome(self, double cell, int j) noexcept nogil:
        """Negative for a missing cell or an unseen category."""
        if 0 <= cell < self.starts[j + 1] - self.starts[j] and cell == <int>cell:
            return self.starts[j] + <int>cell
        return -1

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef int j, at
        stats[0] += sign
        for j in range(self.n_groups):
            at = self._outcome(cells[j], j)
            if at >= 0:
                stats[PAD + at] += sign

    cdef void _score_unseen(self, const double *totals, double *record) noexcept nogil:
        cdef double *logs = record + PAD + self.outcomes_size
        cdef int j
        for j in range(self.n_groups):
            logs[j] = self.unseen[j] * self.prior.data[self.outcomes_size + j] / totals[j]
        choice_kernels().log(logs, padded(self.n_groups))

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        cdef double *totals = self._work.data + self.outcomes_size
        cdef int j
        DirichletKernel.draw(self, stats, parameters, stream)
        self._sum_groups(stats + PAD, totals)
        for j in range(self.n_groups):
            totals[j] += self.prior.data[self.outcomes_size + j]
        self._score_unseen(totals, parameters)

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        DirichletKernel.predict(self, stats, parameters, predictive)
        self._score_unseen(predictive + self.weights_at + self.outcomes_size, predictive)

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef int32_t *places = <int32_t *>tile.scratch
        cdef int d = self.n_groups
        self.ops.place(tile.columns, d, &self.starts[0], PAD + self.outcomes_size, places)
        self.ops.look_up(places, d, tile.count, parameters, count, out)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        self.score(tile, predictives, count, out)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef const double *totals = seat + self.weights_at + self.outcomes_size
        cdef Product product = Product(1.0, 0.0)
        cdef int j, at
        for j in range(self.n_groups):
            at = self._outcome(cells[j], j)
            if at >= 0:
                multiply(&product, (stats[PAD + at] - 1 + self.prior.data[at]) / (totals[j] - 1))
        return log_of(&product)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        cdef const double *weights = predictive + self.weights_at
        cdef double rest
        cdef int j, at
        memset(row, 0, self.n_outcomes * sizeof(double))
        for j in range(self.n_groups):
            at, rest = self.starts[j], uniform(stream) * weights[self.outcomes_size + j]
            while at < self.starts[j + 1] - 1 and rest > weights[at]:
                rest -= weights[at]
                at += 1
            row[at] = 1.0


cdef class BinomialKernel(DirichletKernel):
    """A column's outcomes are success and failure. With `per_row`, each column's trials follow
    the modelled columns, and `trials` serves only for results."""

    cdef bint per_row
    cdef bint single

    def __init__(self, shares, strength, bint learned, trials, bint per_row):
        cdef int d = len(strength)
        super().__init__(np.full(d, 2), shares, strength, learned)
        self.trials, self.per_row = np.full(d, trials, dtype=float), per_row
        self.single = not per_row and np.all(np.equal(trials, 1))
        self.n_columns, self.score_cost, self.scratch_size = d, 2 * d, (2 * d + 2) * TILE

    cdef inline double _trials(self, const double *cells, int j) noexcept nogil:
        return cells[self.n_columns + j] if self.per_row else self.trials[j]

    cdef inline double _log_ways(self, double successes, double failures) noexcept nogil:
        if self.single:
            return 0.0
        return (
            self.log_factorial(successes + failures)
            - self.log_factorial(successes) - self.log_factorial(failures)
        )

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef double failures, log_base = 0.0
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                failures = self._trials(cells, j) - cells[j]
                stats[PAD + 2 * j] += sign * cells[j]
                stats[PAD + 2 * j + 1] += sign * failures
                log_base += self._log_ways(cells[j], failures)
        (<Tally *>stats).count += sign
        (<Tally *>stats).log_base += sign * log_base

    cdef double *_lay_out(self, Tile *tile) noexcept nogil:
        """Fill the scratch with a line per outcome, and return the line of log_base after them."""
        cdef int j, row, d = self.n_columns
        cdef double *line = tile.scratch
        cdef double *base = line + 2 * d * TILE
        cdef double *trials = base + TILE
        cdef double cell, rest
        memset(base, 0, TILE * sizeof(double))
        for j in range(d):
            if self.per_row:
                trials = tile.columns + (d + j) * TILE
            else:
                for row in range(TILE):
                    trials[row] = self.trials[j]
            for row in range(TILE):
                cell = tile.columns[j * TILE + row]
                rest = trials[row] - cell
                line[row] = cell if cell > 0 else 0.0
                line[TILE + row] = rest if rest > 0 else 0.0
            for row in range(0 if self.single else tile.count):
                base[row] += self._log_ways(line[row], line[TILE + row])
            line += 2 * TILE
        return base

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef const double *base = self._lay_out(tile)
        self.ops.linear(tile.scratch, self.n_outcomes, base, parameters, PAD, count, out)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        if self.single:
            self.score(tile, predictives, count, out)
            return
        cdef double *base = self._lay_out(tile)
        cdef double *trials = base + TILE
        cdef const double *line = tile.scratch
        cdef const double *weights
        cdef int j, k, row
        for k in range(count):
            memcpy(out + k * TILE, base, TILE * sizeof(double))
        for j in range(self.n_columns):
            for row in range(TILE):
                trials[row] = line[row] + line[TILE + row]
            for k in range(count):
                weights = predictives[k] + self.weights_at
                self.ops.add_rising(out + k * TILE, weights[2 * j], line, 1.0)
                self.ops.add_rising(out + k * TILE, weights[2 * j + 1], line + TILE, 1.0)
                self.ops.add_rising(out + k * TILE, weights[self.outcomes_size + j], trials, -1.0)
            line += 2 * TILE

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const double *cells = tile.rows + row * tile.stride
        cdef Product above = Product(1.0, 0.0), below = Product(1.0, 0.0)
        cdef double failures, a, b
        cdef int j
        for j in range(self.n_columns):
            if not isnan(cells[j]):
                failures = self._trials(cells, j) - cells[j]
                a = stats[PAD + 2 * j] - cells[j] + self.prior.data[2 * j]
                b = stats[PAD + 2 * j + 1] - failures + self.prior.data[2 * j + 1]
                multiply_rising(&above, a, cells[j])
                multiply_rising(&above, b, failures)
                multiply_rising(&below, a + b, cells[j] + failures)
                above.log += self._log_ways(cells[j], failures)
        return log_of(&above) - log_of(&below)

    cdef void _results(
        self, Record record, bint predictive, const double *trials, Stream *stream, double *out,
        double *variance,
    ) noexcept nogil:
        """Write a draw, or without a stream the moments."""
        cdef const double *weights = record + self.weights_at
        cdef double log_p, log_rest
        cdef int j
        for j in range(self.n_columns):
            if stream == NULL:
                self._describe_outcome(
                    record, predictive, j, 2 * j, trials[j], out + j, variance + j
                )
            else:
                log_p = log_beta_variate(stream, weights[2 * j], weights[2 * j + 1], &log_rest)
                out[j] = binomial(stream, <int64_t>trials[j], fmin(exp(log_p), 1.0))

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        self._results(record, predictive, &self.trials[0], NULL, mean, variance)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        self._results(predictive, True, &self.trials[0], stream, row, NULL)

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        cdef const double *trials = &self.trials[0]
        if self.per_row:
            trials = tile.rows + row * tile.stride + self.n_columns
        self._results(predictive, True, trials, stream, out, out + self.n_columns)


# The cells of a multinomial row. Its nonzero counts stay in a CSR matrix, at these addresses.
ctypedef struct Bag:
    double outcomes
    double counts
    double length
    double trials
    double log_base


cdef inline const Bag *_bag(const Tile *tile, int row) noexcept nogil:
    return <const Bag *>(tile.rows + row * tile.stride)


cdef inline const int32_t *_outcomes(const Bag *bag) noexcept nogil:
    return <const int32_t *><uintptr_t>bag.outcomes


cdef inline const double *_counts(const Bag *bag) noexcept nogil:
    return <const double *><uintptr_t>bag.counts


cdef class MultinomialKernel(DirichletKernel):
    """A predictive has no logs, which sparse rows would seldom read. `trials` is the total of a
    row in results."""

    def __init__(self, shares, strength, bint learned, double trials):
        super().__init__([len(shares)], shares, strength, learned)
        self.n_columns, self.trials = self.n_outcomes, np.full(1, trials)
        self.score_cost = 40 * min(trials, self.n_outcomes)  # each count is a scattered read
        self.weights_at, self.scratch_size = PAD, 2 * TILE
        self.predictive_size = self.seat_size = PAD + self.table_size

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        cdef const Bag *bag = _bag(tile, row)
        cdef int at
        for at in range(<int>bag.length):
            stats[PAD + _outcomes(bag)[at]] += sign * _counts(bag)[at]
        (<Tally *>stats).count += sign
        (<Tally *>stats).log_base += sign * bag.log_base

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        cdef const Bag *bag
        cdef const double *logs
        cdef double total
        cdef int k, row, at
        memset(out, 0, count * TILE * sizeof(double))
        for k in range(count):
            logs = parameters[k] + PAD
            for row in range(tile.count):
                bag = _bag(tile, row)
                total = bag.log_base
                for at in range(<int>bag.length):
                    total += _counts(bag)[at] * logs[_outcomes(bag)[at]]
                out[k * TILE + row] = total

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        self._weigh(stats, predictive)

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        cdef double *trials = tile.scratch
        cdef double *products = trials + TILE
        cdef const double *weights
        cdef const Bag *bag
        cdef Product product
        cdef int k, row, at
        memset(out, 0, count * TILE * sizeof(double))
        for row in range(TILE):
            trials[row] = _bag(tile, row).trials if row < tile.count else 0.0
        for k in range(count):
            weights = predictives[k] + PAD
            for row in range(tile.count):
                bag = _bag(tile, row)
                product = Product(1.0, bag.log_base)
                for at in range(<int>bag.length):
                    if _counts(bag)[at] == 1:
                        multiply(&product, weights[_outcomes(bag)[at]])
                    else:
                        multiply_rising(&product, weights[_outcomes(bag)[at]], _counts(bag)[at])
                products[row], out[row] = product.value, product.log
            choice_kernels().log(products, TILE)
            choice_kernels().add_scaled(out, products, 1.0)
            self.ops.add_rising(out, weights[self.outcomes_size], trials, -1.0)
            out += TILE

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        cdef const Bag *bag = _bag(tile, row)
        cdef Product above = Product(1.0, bag.log_base), below = Product(1.0, 0.0)
        cdef double others
        cdef int at, outcome
        for at in range(<int>bag.length):
            outcome = _outcomes(bag)[at]
            others = max(stats[PAD + outcome] - _counts(bag)[at], 0.0)
            multiply_rising(&above, others + self.prior.data[outcome], _counts(bag)[at])
        multiply_rising(&below, seat[PAD + self.outcomes_size] - bag.trials, bag.trials)
        return log_of(&above) - log_of(&below)

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        """Each outcome takes a beta-binomial share of the trials that remain."""
        cdef const double *weights = predictive + PAD
        cdef double rest = weights[self.outcomes_size], log_p, log_rest
        cdef int64_t trials = <int64_t>self.trials[0]
        cdef int at, last = self.n_outcomes - 1
        memset(row, 0, self.n_outcomes * sizeof(double))
        for at in range(last):
            if trials == 0:
                break
            rest = max(rest - weights[at], weights[last])
            log_p = log_beta_variate(stream, weights[at], rest, &log_rest)
            row[at] = binomial(stream, trials, fmin(exp(log_p), 1.0))
            trials -= <int64_t>row[at]
        row[last] = trials
