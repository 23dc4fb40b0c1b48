"""The distribution that Metropolis proposals come from, as warm-up improves it."""

from dataclasses import dataclass, replace

import numpy as np

from ..chains.diagnostics import Floats
from ._student import StudentMixture
from ._warp import Warp
from .fitting import Sample, blend, envelope, lightest_dof, merit, refit
from .modes import Mode
from .warping import fit_warp

WARP_BONUS = 0.1  # held-out nats: a warp carries on into tails that no draw has reached
ENVELOPE_SHARE = 0.03
HEAVY_SHARE, HEAVY_DOF = 0.3, 3.0


def mode_mixture(modes: list[Mode], dof: float, even_share: float) -> StudentMixture:
    """Weigh the modes by their Gaussian masses, but spread a share evenly in case those mislead."""
    log_masses = np.array([mode.log_mass for mode in modes])
    masses = np.exp(log_masses - log_masses.max())
    weights = (1 - even_share) * masses / masses.sum() + even_share / len(modes)
    return StudentMixture(
        weights, [mode.point for mode in modes], [mode.factor for mode in modes], dof
    )


@dataclass(frozen=True)
class Fit:
    """A mixture in plain coordinates and, once a warp has been found, one in warped coordinates.

    Both go on improving, whichever is in use.
    """

    plain: StudentMixture
    latest_warp: Warp | None = None
    warped: StudentMixture | None = None
    uses_warp: bool = False

    @property
    def warp(self) -> Warp | None:
        return self.latest_warp if self.uses_warp else None

    @property
    def mixture(self) -> StudentMixture:
        return self.warped if self.uses_warp and self.warped else self.plain

    @property
    def is_treacherous(self) -> bool:
        """Whether it has a funnel or very heavy tails, where no fit reaches all of the mass."""
        funnel = self.latest_warp is not None and self.latest_warp.spreads
        return funnel or bool(self.mixture.dofs[0] < 4.5)

    def merit(self, points: Floats) -> float:
        if self.warp is None:
            return merit(self.plain, points)
        warped, log_jacobians = self.warp(points)
        return merit(self.mixture, warped) + float(log_jacobians.mean()) + WARP_BONUS

    def improved(self, train: Sample, test: Floats) -> "Fit":
        plain, warp = refit(self.plain, train, test), fit_warp(train)
        candidates = [replace(self, plain=plain)]
        if warp is None:
            candidates.insert(0, Fit(plain))
        else:
            n_dims = warp.n_dims
            start = self.warped or StudentMixture(
                [1.0], [np.zeros(n_dims)], [np.eye(n_dims)], lightest_dof(n_dims)
            )
            warped = refit(start, Sample(warp(train.points)[0], train.worth), warp(test)[0])
            candidates[:0] = [Fit(plain, warp, warped, uses) for uses in (False, True)]
        return max(candidates, key=lambda candidate: candidate.merit(test))

    def proposal(self, cautious: bool) -> StudentMixture:
        """Return the mixture with a wide component added and, if cautious, far heavier tails.

        A chain sticks wherever the proposal is much thinner than the target, and the draws that
        were fitted say least about just those places.
        """
        fitted = self.mixture
        wide = envelope(fitted, 1.3, min(8.0, fitted.dofs[0]))
        if not cautious:
            return blend([fitted, wide], [1 - ENVELOPE_SHARE, ENVELOPE_SHARE])
        weights, widening = np.sqrt(fitted.weights), 1 + 1.5 / np.sqrt(fitted.n_dims)
        even = StudentMixture(weights, fitted.means, fitted.factors, fitted.dofs)
        heavy = StudentMixture(weights, fitted.means, fitted.factors * widening, HEAVY_DOF)
        shares = [1 - HEAVY_SHARE - ENVELOPE_SHARE, HEAVY_SHARE, ENVELOPE_SHARE]
        return blend([even, heavy, wide], shares)
