"""The predictive variance of a linear model, as a quadratic form in the row."""

from functools import cached_property

import numpy as np

from ..inference.weights import Floats

PANEL_ROWS = 96


class Spread:
    """|root (x - centre)|^2 + noise * (sd^2 + level_variance), for each row x.

    ``root.T @ root`` is the coefficients' covariance, and ``noise`` the mean of the noise variance.
    """

    def __init__(self, root: Floats, centre: Floats, noise: float, level_variance: float) -> None:
        self.root, self.centre = np.ascontiguousarray(root), centre
        self.noise, self.level_variance = noise, level_variance

    def __call__(self, X: Floats, sd: Floats) -> Floats:
        variance = self.noise * (sd**2 + self.level_variance)
        for columns, panel, offsets in self._panels:
            white = panel @ X[:, columns].T
            white -= offsets
            variance += np.einsum("kn,kn->n", white, white)
        return variance

    @cached_property
    def _panels(self) -> list[tuple[slice, Floats, Floats]]:
        """Runs of the root's rows without their zero columns, which halves a triangle's work."""
        panels = []
        for start in range(0, len(self.root), PANEL_ROWS):
            panel = self.root[start : start + PANEL_ROWS]
            if len(used := np.flatnonzero(panel.any(axis=0))):
                columns = slice(used[0], used[-1] + 1)
                panels.append((columns, panel[:, columns], (panel @ self.centre)[:, None]))
        return panels
