cdef int target() noexcept nogil
