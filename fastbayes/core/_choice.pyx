"""The kernels of csrc/choice.h for the active vector target."""

from fastbayes.core._target cimport target


cdef extern from *:
    """
    #define FB_KERNELS "choice_kernels.h"
    #include "each_target.h"
    #define fb_choice_for(target) FB_PICK(choice_kernels, target)
    """
    const ChoiceKernels *fb_choice_for(int target) nogil


cdef const ChoiceKernels *choice_kernels() noexcept nogil:
    return fb_choice_for(target())
