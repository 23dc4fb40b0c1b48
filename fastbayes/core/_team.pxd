from cpython.pythread cimport PyThread_type_lock

ctypedef void (*Task)(void *context, int task, int worker) noexcept nogil

ctypedef struct Gate:
    PyThread_type_lock start
    PyThread_type_lock finish


cdef class Team:
    cdef readonly int size
    cdef int _n_helpers
    cdef Gate *_gates
    cdef PyThread_type_lock _queue
    cdef list _threads
    cdef Task _task
    cdef void *_context
    cdef int _n_tasks
    cdef int _next_task

    cdef void run(self, Task task, void *context, int n_tasks) noexcept nogil
    cdef void _work(self, int worker) noexcept nogil
