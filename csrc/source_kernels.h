/* The block source's kernels: each_target.h takes one header. */
#include "load_kernels.h"
#include "survey_kernels.h"
