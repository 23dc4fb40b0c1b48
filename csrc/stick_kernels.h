/* Powers of uniforms for stick breaking, compiled for each vector target. */
#include "tile.h"

/* Replaces FB_TILE values in (0, 1) by their powers, and writes what those lack of 1. */
static void FB(powers)(double *values, double exponent, double *lacking) {
    for (int at = 0; at < FB_TILE; at += FB_LANES) {
        const vec x = vmax(exponent * vlog(vload(values + at)), vsplat(-1e3)), power = vexp(x);
        /* Near 1 the difference would cancel. */
        const vec series = -x * (1.0 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24))));
        vstore(values + at, power);
        vstore(lacking + at, vif_less(x, vsplat(-1e-3), 1.0 - power, series));
    }
}
