from libc.stdint cimport int32_t, uint64_t

from fastbayes.chains._control cimport Control
from fastbayes.core._buffer cimport Buffer
from fastbayes.core._choice cimport Scale
from fastbayes.core._team cimport Task, Team
from fastbayes.core._tile cimport Tile
from fastbayes.families._kernel cimport Kernel
from fastbayes.mixture._atoms cimport Atoms
from fastbayes.mixture._components cimport Components
from fastbayes.rows._source cimport Rows

# A thread's tile and its table of scores.
ctypedef struct Desk:
    Tile *tile
    double *scores


cdef class Labelling:
    cdef readonly Rows rows
    cdef readonly Py_ssize_t n_rows
    cdef readonly object array
    cdef public Control control
    cdef int32_t *labels
    cdef Components components
    cdef Kernel kernel
    cdef Team team
    cdef Desk *desks
    cdef int n_blocks
    cdef int _table_lines
    cdef int _score_lines
    cdef list _workspaces
    cdef Buffer _desks
    cdef Buffer _tables
    cdef Buffer _renumbering
    cdef Atoms _atoms
    cdef uint64_t _key

    cdef int reserve_scores(self, int n_lines) except -1 nogil
    cdef int run(self, Task task, void *context, int table_lines) except -1 nogil
    cdef Py_ssize_t block_start(self, int block) noexcept nogil
    cdef double *table(self, int block) noexcept nogil
    cdef void reduce(self, int first_line, int n_lines, double *into) noexcept nogil
    cdef int recount(self) except -1 nogil
    cdef int assign(self, Atoms atoms, uint64_t key) except -1 nogil
    cdef int compact(self) except -1 nogil
    cdef void _count_block(self, int block, Desk *desk) noexcept nogil
    cdef void _assign_block(self, int block, Desk *desk) noexcept nogil
    cdef void _collect(self) noexcept nogil


cdef int weigh(Atoms atoms, Desk *desk, const double *slices, Scale *scale) noexcept nogil
