from libc.stdint cimport uint64_t

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._random cimport Stream
from fastbayes.core._team cimport Team
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._atoms cimport Atoms
from fastbayes.mixture._collapsed cimport CollapsedGibbs
from fastbayes.mixture._components cimport Components
from fastbayes.mixture._labelling cimport Labelling
from fastbayes.mixture._screen cimport Screen
from fastbayes.mixture._split_merge cimport SplitMerge
from fastbayes.mixture._weights cimport WeightPrior
from fastbayes.rows._source cimport Rows


cdef class Sweeper:
    cdef readonly Kernel kernel
    cdef readonly Components components
    cdef readonly WeightPrior prior
    cdef readonly Labelling data
    cdef readonly Atoms atoms
    cdef public Screen screen
    cdef public bint collapsed
    cdef public int blocked_between
    cdef readonly int n_moves
    cdef public bint moves_labels
    cdef public double attempts
    cdef public long long n_sweeps
    cdef public double best_log_joint
    cdef public object best_labels
    cdef CollapsedGibbs _gibbs
    cdef SplitMerge _split_merge
    cdef Team _team
    cdef uint64_t _key
    cdef Stream _stream
    cdef int _n_listed
    cdef Buffer _stats
    cdef Buffer _parameters
    cdef Buffer _log_weights
    cdef Buffer _empty

    cdef void _next_stream(self) noexcept nogil
    cdef int _sweep(self) except -1 nogil
    cdef int _draw_parameters(self) except -1 nogil
    cdef double _log_joint(self) noexcept nogil
    cdef double _log_density(self, Rows probes) except? -1 nogil
