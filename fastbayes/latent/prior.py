"""The latent feature model, for standardised columns j and features k:

    x_ij = a_0j + sum over k of z_ik a_kj + N(0, v_j),     Z ~ IndianBuffet(alpha),
    a_kj ~ N(0, ratio v_j),   a_0j ~ N(0, v_j / offset_precision),
    v_j ~ InverseGamma(noise_shape, noise_scale),   ratio ~ InverseGamma(ratio_shape, ratio_scale),
    alpha ~ Gamma(1, 1), unless it is given.

Tying each loading's variance to its column's noise lets both be integrated out in closed form.
Where a column was rounded, a cell's log likelihood is averaged over the interval that it was
rounded from, so that no feature is spent on explaining the rounding.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FeaturePrior:
    """By default the noise prior is worth one residual of a tenth of the column's spread, and the
    ratio's keeps features from fading into the noise, where the data could not count them."""

    alpha: float | None = None
    most_features: int = 256
    noise_shape: float = 0.5
    noise_scale: float = 0.005
    ratio_shape: float = 1.0
    ratio_scale: float = 0.25
    offset_precision: float = 1e-6
