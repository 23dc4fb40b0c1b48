cdef extern from "special.h" nogil:
    double log_gamma "fb_log_gamma"(double x)
