"""The seam between the families and the samplers.

A sampler sees a component as four records of doubles, whose sizes the kernel states:

stats       sufficient statistics. All zeros is the empty set, and the first double is the count.
parameters  one draw of the component's parameters, ready for scoring.
predictive  the density of a new row, given the statistics.
seat        for the collapsed sampler: a predictive, followed by what scoring a member needs.

Parameters and predictives are self-contained: they score the same whatever `shared` holds later.
Record sizes are multiples of PAD, and a record's memory is zero before its first use.

Each chain has its own kernel. Methods that take a tile may run on several threads at once, and
use only the tile's scratch; the others run on the chain's thread.
"""

import numpy as np


cdef class Kernel:
    """`n_columns` are modelled, and per-row values follow them in the tile. `score_cost` is the
    multiply-adds for one row and component. `shared` holds the parameters that all components
    share, such as a learned prior. A missing cell is NaN, and every score integrates it out.
    """

    def __cinit__(self):
        self._allocate_shared(0)

    def use_rows(self, rows):
        """Make room for the latents of a chain's rows. The flags may change with them."""

    def load_shared(self, values):
        self.shared[:] = values
        self.refresh()

    cdef int _allocate_shared(self, Py_ssize_t size) except -1:
        memory = np.zeros(size + 1)
        cdef double[::1] view = memory
        self.shared, self._shared = memory[:size], &view[0]
        return 0

    cdef void refresh(self) noexcept nogil:
        """Recompute whatever is cached from `shared`."""

    # Statistics

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil:
        """Add each row to the statistics at table + label * stats_size."""
        cdef int row
        for row in range(tile.count):
            self.add_row(tile, row, 1.0, table + self.stats_at(labels[row]))

    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil:
        """Add a row `sign` times, so that -1 removes it. The caller zeroes emptied statistics."""

    cdef void merge(self, double *into, Record other) noexcept nogil:
        """Pool two sets; `other` is not empty."""
        cdef int at
        for at in range(self.stats_size):
            into[at] += other[at]

    cdef void temper(self, double *stats, double factor) noexcept nogil:
        """Make every row count for this fraction of a row."""
        cdef int at
        for at in range(self.stats_size):
            stats[at] *= factor

    # Parameters

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        """Update the parameters by Gibbs. With empty statistics it is a fresh prior draw."""

    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil:
        """Write a line of TILE log likelihoods per component, per-row latents integrated out."""

    cdef void draw_latents(
        self, Tile *tile, const int32_t *labels, Record parameters, Stream *stream
    ) noexcept nogil:
        """Draw each row's latents given the record at parameters + label * parameters_size.

        The kernel keeps them by tile.index, and the statistics condition on them.
        """

    cdef double log_latents(
        self, Tile *tile, const int32_t *labels, Record parameters
    ) noexcept nogil:
        """The log density with which `draw_latents` draws the latents that the rows have now."""
        return 0.0

    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil:
        """Update `shared` given the occupied components, whose parameters were just drawn.

        A kernel whose parameter records embed shared values rewrites those here.
        """

    cdef double log_prior_shared(self) noexcept nogil:
        return 0.0

    cdef void normalise(self, double *parameters) noexcept nogil:
        """Make a copy of the parameters score as a density that integrates to 1."""

    # Marginals. A kernel that is not collapsible integrates out what it can, and draws the rest
    # from a proposal g that depends on the statistics alone.

    cdef void propose(self, Record stats, double *parameters, Stream *stream) noexcept nogil:
        """Draw from g. It precedes the first `draw` of every component that starts with rows."""

    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil:
        """log p(rows), or log p(rows, parameters) - log g(parameters | stats)."""
        return 0.0

    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil:
        """With NULL parameters, any fair approximation from the statistics alone will do."""

    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil:
        """Write a line of TILE log densities per predictive or seat."""

    # Collapsible kernels only

    cdef void seat(self, Record stats, double *seat) noexcept nogil:
        """The seat scores an outsider as the rise in log_marginal that its joining would bring."""
        self.predict(stats, NULL, seat)

    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil:
        """The fall in log_marginal if this row left a component of at least two."""
        return 0.0

    # Bounded kernels only. They have no per-row latents, and their statistics are linear in the
    # rows, so that `temper` by -1 and `merge` subtract.

    cdef double peak(self, Record parameters) noexcept nogil:
        """No row scores higher than this."""
        return 0.0

    cdef Drift drift(self, Record reference, Record parameters) noexcept nogil:
        """Any row's score differs from its score s under the reference by at most
        offset + slope (peak(reference) - s)."""
        return Drift(0.0, 0.0)

    # Results

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil:
        """Write a row's mean and its n_columns x n_columns covariance, which starts as zeros."""
        cdef Py_ssize_t j
        self.describe_columns(predictive, True, mean, covariance)
        for j in range(1, self.n_columns):
            covariance[j * (self.n_columns + 1)], covariance[j] = covariance[j], 0.0

    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil:
        """Write each column's mean and variance, under a predictive or under parameters."""

    cdef void spread_like(self, double *predictive, Record other, double factor) noexcept nogil:
        """Where components differ in spread, keep the mean and take the other's shape, scaled."""

    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil:
        """Write one draw of the modelled columns."""

    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil:
        """Write a draw of the row's missing cells given its others, or without a stream their
        means. `out` has room for 2 n_columns, and all else in it is left undefined."""
        if stream == NULL:
            self.describe_columns(predictive, True, out, out + self.n_columns)
        else:
            self.sample_row(predictive, stream, out)
