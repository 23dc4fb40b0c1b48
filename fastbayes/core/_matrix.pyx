"""The kernels of csrc/matrix.h for the active vector target."""

from fastbayes.core._target cimport target


cdef extern from *:
    """
    #define FB_KERNELS "matrix_kernels.h"
    #include "each_target.h"
    #define fb_matrix_for(target) FB_PICK(matrix_kernels, target)
    """
    const MatrixKernels *fb_matrix_for(int target) nogil


cdef const MatrixKernels *matrix_kernels() noexcept nogil:
    return fb_matrix_for(target())
