from libc.stdint cimport int32_t

from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record, Tile

ctypedef struct Drift:
    double slope
    double offset


cdef class Kernel:
    cdef readonly int n_columns
    cdef readonly int stats_size
    cdef readonly int parameters_size
    cdef readonly int predictive_size
    cdef readonly int seat_size
    cdef readonly int scratch_size
    cdef readonly bint collapsible
    cdef readonly bint bounded
    cdef readonly bint has_latents
    cdef readonly double score_cost
    cdef readonly object shared
    cdef double *_shared
    cdef Py_ssize_t stats_step
    cdef Py_ssize_t parameters_step

    cdef int _allocate_shared(self, Py_ssize_t size) except -1
    cdef void refresh(self) noexcept nogil

    cdef void accumulate(self, Tile *tile, const int32_t *labels, double *table) noexcept nogil
    cdef void add_row(self, Tile *tile, int row, double sign, double *stats) noexcept nogil
    cdef void merge(self, double *into, Record other) noexcept nogil
    cdef void temper(self, double *stats, double factor) noexcept nogil

    cdef void draw(self, Record stats, double *parameters, Stream *stream) noexcept nogil
    cdef void score(self, Tile *tile, Record *parameters, int count, double *out) noexcept nogil
    cdef void draw_latents(
        self, Tile *tile, const int32_t *labels, Record parameters, Stream *stream
    ) noexcept nogil
    cdef double log_latents(
        self, Tile *tile, const int32_t *labels, Record parameters
    ) noexcept nogil
    cdef void update_shared(
        self, Record *stats, Record *parameters, int count, Stream *stream
    ) noexcept nogil
    cdef double log_prior_shared(self) noexcept nogil
    cdef void normalise(self, double *parameters) noexcept nogil

    cdef void propose(self, Record stats, double *parameters, Stream *stream) noexcept nogil
    cdef double log_marginal(self, Record stats, Record parameters) noexcept nogil
    cdef void predict(self, Record stats, Record parameters, double *predictive) noexcept nogil
    cdef void score_predictive(
        self, Tile *tile, Record *predictives, int count, double *out
    ) noexcept nogil

    cdef void seat(self, Record stats, double *seat) noexcept nogil
    cdef double score_member(self, Tile *tile, int row, Record stats, Record seat) noexcept nogil

    cdef double peak(self, Record parameters) noexcept nogil
    cdef Drift drift(self, Record reference, Record parameters) noexcept nogil

    cdef void describe(self, Record predictive, double *mean, double *covariance) noexcept nogil
    cdef void describe_columns(
        self, Record record, bint predictive, double *mean, double *variance
    ) noexcept nogil
    cdef void spread_like(self, double *predictive, Record other, double factor) noexcept nogil
    cdef void sample_row(self, Record predictive, Stream *stream, double *row) noexcept nogil
    cdef void fill(
        self, Tile *tile, int row, Record predictive, Stream *stream, double *out
    ) noexcept nogil

    # Where a label's record is in a table. A product sets its parts' steps to its own sizes.

    cdef inline Py_ssize_t stats_at(self, Py_ssize_t label) noexcept nogil:
        return label * (self.stats_step if self.stats_step else self.stats_size)

    cdef inline Py_ssize_t parameters_at(self, Py_ssize_t label) noexcept nogil:
        return label * (self.parameters_step if self.parameters_step else self.parameters_size)
