cdef class Control:
    cdef volatile bint _cancelled
    cdef volatile bint _hurried
    cdef volatile double _work

    cdef inline bint is_cancelled(self) noexcept nogil:
        return self._cancelled

    cdef inline bint is_hurried(self) noexcept nogil:
        return self._hurried or self._cancelled

    cdef inline void report(self, double work) noexcept nogil:
        self._work += work
