/* Scalar special functions that are safe to call from several threads. */
#ifndef FB_SPECIAL_H
#define FB_SPECIAL_H

#include <math.h>

/* log Gamma(x) for x > 0. libm's lgamma writes the global signgam, so this is Stirling's series,
 * after Gamma(x) = Gamma(x + 1) / x has lifted the argument to where the series is exact. */
static inline double fb_log_gamma(double x) {
    double lifted = 1.0;
    for (; x < 10.0; x += 1.0)
        lifted *= x;
    const double r = 1.0 / (x * x);
    const double series =
        1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 -
        r * (1.0 / 1188 - r * (691.0 / 360360 - r * (1.0 / 156))))));
    const double stirling = (x - 0.5) * log(x) - x + 0.91893853320467274178 + series / x;
    return lifted == 1.0 ? stirling : stirling - log(lifted);
}

#endif
