"""Python threads that share numbered tasks without ever taking the GIL."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)

import threading


cdef PyThread_type_lock _held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock


cdef class Team:
    """The calling thread and, inside a ``with`` block, ``size - 1`` helpers."""

    def __cinit__(self, int size=1):
        self._threads = []
        self._gates = <Gate *>PyMem_Calloc(max(size, 1), sizeof(Gate))
        if self._gates == NULL:
            raise MemoryError
        self.size = max(size, 1)
        self._queue = _held_lock()
        PyThread_release_lock(self._queue)
        for helper in range(self.size - 1):
            self._gates[helper].start = _held_lock()
            self._gates[helper].finish = _held_lock()

    def __dealloc__(self):
        for helper in range(self.size - 1):
            if self._gates[helper].start != NULL:
                PyThread_free_lock(self._gates[helper].start)
            if self._gates[helper].finish != NULL:
                PyThread_free_lock(self._gates[helper].finish)
        if self._queue != NULL:
            PyThread_free_lock(self._queue)
        PyMem_Free(self._gates)

    def __enter__(self):
        for helper in range(self.size - 1):
            thread = threading.Thread(target=self._serve, args=(helper,), daemon=True)
            thread.start()
            self._threads.append(thread)
            self._n_helpers += 1
        return self

    def __exit__(self, *_):
        self._task = NULL
        for helper in range(self._n_helpers):
            PyThread_release_lock(self._gates[helper].start)
        self._n_helpers = 0
        while self._threads:
            self._threads.pop().join()

    def _serve(self, int helper):
        with nogil:
            while True:
                PyThread_acquire_lock(self._gates[helper].start, WAIT_LOCK)
                if self._task == NULL:
                    break
                self._work(helper + 1)
                PyThread_release_lock(self._gates[helper].finish)

    cdef void run(self, Task task, void *context, int n_tasks) noexcept nogil:
        """Call task(context, number, worker) for each number, and wait. worker is below size."""
        cdef int helper, n_woken = min(self._n_helpers, n_tasks - 1)
        self._task, self._context, self._n_tasks, self._next_task = task, context, n_tasks, 0
        for helper in range(n_woken):
            PyThread_release_lock(self._gates[helper].start)
        self._work(0)
        for helper in range(n_woken):
            PyThread_acquire_lock(self._gates[helper].finish, WAIT_LOCK)

    cdef void _work(self, int worker) noexcept nogil:
        cdef int number
        while True:
            PyThread_acquire_lock(self._queue, WAIT_LOCK)
            number = self._next_task
            self._next_task += 1
            PyThread_release_lock(self._queue)
            if number >= self._n_tasks:
                return
            self._task(self._context, number, worker)
