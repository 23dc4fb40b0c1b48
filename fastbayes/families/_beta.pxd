from fastbayes.core._random cimport Stream
from fastbayes.core._tile cimport Record
from fastbayes.families._dirichlet cimport DirichletKernel


cdef class BetaKernel(DirichletKernel):
    cdef double draw_p(self, Record predictive, int j, Stream *stream) noexcept nogil

    cdef inline const double *posterior(self, Record predictive, int j) noexcept nogil:
        """Column j's a and b."""
        return predictive + self.weights_at + 2 * j
