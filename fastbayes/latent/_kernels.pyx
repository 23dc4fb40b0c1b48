"""The kernels of csrc/latent_features.h for the active vector target, and their memory."""

from fastbayes.core._buffer cimport Buffer
from fastbayes.core._target cimport target


cdef extern from *:
    """
    #define FB_KERNELS "feature_kernels.h"
    #include "each_target.h"
    #define fb_features_for(target) FB_PICK(feature_kernels, target)
    """
    const FeatureKernels *fb_features_for(int target) nogil


cdef const FeatureKernels *feature_kernels() noexcept nogil:
    return fb_features_for(target())


cdef double *zeros(list owner, Py_ssize_t size) except NULL:
    """Aligned memory that lives as long as the list."""
    cdef Buffer memory = Buffer(size)
    owner.append(memory)
    return memory.data
