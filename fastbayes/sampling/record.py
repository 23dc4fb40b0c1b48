"""A method and its kept draws, as the one chain that the run loop drives."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..chains._control import Control
from ..chains.diagnostics import Floats
from ..chains.draws import Draws
from ._bounds import Bounds
from ._walkers import FARTHEST, IMPROPER, Interrupted
from .team import Indices, Window
from .warm_up import Method

BATCH_VALUES = 2**24


class Record:
    """``kept`` picks the walkers that count as chains. ``bounds`` undoes their transform.

    ``advice`` says what to do if the draws have not converged.
    """

    def __init__(
        self,
        method: Method,
        kept: Indices,
        bounds: Bounds | None,
        shapes: dict[str, tuple[int, ...]],
        advice: str,
    ) -> None:
        self.method, self.team = method, method.team
        self.kept = slice(None) if np.array_equal(kept, range(self.team.n_walkers)) else kept
        self.bounds, self.shapes = bounds, shapes
        self.parts: list[Window] = []
        self.advice, self.doubt = advice, ""

    def warm_up(self, control: Control) -> None:
        self._tuned_by(self.method.warm_up, control)

    def draw(self, n_draws: int, control: Control) -> None:
        """More is asked for only if the draws so far failed. New tuning voids them."""
        if self.parts and self.method.should_retune():
            n_void, self.parts = sum(part.n_draws for part in self.parts), []
            self._tuned_by(partial(self.method.retune, n_void // 2), control)
            n_draws += n_void
        most = max(1, BATCH_VALUES // (self.team.n_walkers * self.team.n_dims))
        for first in range(0, n_draws, most):
            try:
                self.team.run(min(most, n_draws - first), self.method.spacing)
            finally:
                self.parts.append(self._as_kept(self.team.latest))
            self.method.watch(self.team.latest, kept=True)

    def converged(self) -> bool:
        self.draws = self._draws()
        points = self.draws.flat
        if max(points.max(), -points.min()) > FARTHEST:
            raise ValueError(IMPROPER)
        self.doubt = ""
        if not self.draws.converged:
            return False
        self.doubt = self._rounding_doubt(points[:: max(1, len(points) // 2000)])
        if not self.doubt and (doubt := self.method.doubt()):
            self.doubt = f"{doubt} {self.advice}"
        if self.doubt:
            self.draws = self._draws(converged=False)
        return not self.doubt

    def draws_so_far(self) -> Draws:
        """Before any draw is kept, these are the last ones of the warm-up."""
        in_warm_up = not self.parts
        self.parts = self.parts or [self._as_kept(self.team.latest)]
        draws = self._draws(converged=False)
        draws.info["in_warm_up"] = in_warm_up
        return draws

    def _tuned_by(self, tune: Callable[[], None], control: Control) -> None:
        self.team.obey(control, tuning=True)
        # Early proposals go far out, where overflow is to be expected.
        with np.errstate(all="ignore"):
            try:
                tune()
            except Interrupted:
                if control.cancelled:
                    raise
        self.team.obey(control, tuning=False)

    def _as_kept(self, window: Window) -> Window:
        points, log_densities = window.points[self.kept], window.log_densities[self.kept]
        if self.bounds is None:
            return Window(points, log_densities)
        points, log_jacobians = self.bounds.constrain(points)
        return Window(points, log_densities - log_jacobians)

    def _draws(self, converged: bool | None = None) -> Draws:
        self.parts = [Window.joined(self.parts)]
        n_evaluations = self.team.n_evaluations + self.method.n_search_evaluations
        return Draws(
            self.parts[0].points,
            self.shapes,
            converged=converged,
            log_density=self.parts[0].log_densities,
            info=self.method.info() | {"n_evaluations": n_evaluations},
        )

    def _rounding_doubt(self, points: Floats) -> str:
        """Rounding can make an improper density proper, and then the chains do converge."""
        if self.bounds is not None:
            gaps = np.minimum(points - self.bounds.low, self.bounds.high - points)
            crowded = gaps < np.maximum(4 * np.spacing(np.abs(points)), 1e-290)
            for dim in np.flatnonzero(crowded.mean(axis=0) > 0.01):
                return (
                    f"{self.draws.labels[dim]} piles up within rounding of its bound, so the "
                    "density is probably improper there. Add a proper prior."
                )
        n_points, n_dims = points.shape
        if 1 < n_dims <= min(500, n_points // 4):
            few = points[:: max(1, n_points // (4 * n_dims + 50))]
            centred = few - few.mean(axis=0)
            spreads = np.linalg.svd(centred / np.abs(centred).max(axis=0), compute_uv=False)
            if spreads[-1] < 1e-13 * spreads[0] and self.method.is_continuous:
                return (
                    "The draws lie along a ridge that only rounding ends, so the density is "
                    "probably improper. Add a proper prior, or remove a redundant parameter."
                )
        return ""
