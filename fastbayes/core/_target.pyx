"""The vector target, chosen once: the widest that runs here, or the one in FASTBAYES_TARGET."""

import os


cdef extern from "target.h":
    int fb_widest_target()


AVAILABLE = ("scalar", "baseline", "avx2", "avx512")[:fb_widest_target() + 1]
ACTIVE = os.environ.get("FASTBAYES_TARGET") or AVAILABLE[len(AVAILABLE) - 1]
if ACTIVE not in AVAILABLE:
    raise ImportError(
        f"FASTBAYES_TARGET={ACTIVE} does not run here; unset it or pick one of {AVAILABLE}."
    )

cdef int _active = AVAILABLE.index(ACTIVE)


cdef int target() noexcept nogil:
    return _active
