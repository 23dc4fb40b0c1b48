"""Sequential Monte Carlo along reference^(1 - beta) * posterior^beta, from beta = 0 to 1.

Each step raises beta as far as the weights allow, resamples, and moves the particles by
Metropolis steps shaped by a Student-t mixture. Islands never exchange particles, so each gives an
independent estimate of the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...chains._control import Control
from ...sampling._student import StudentMixture
from ...sampling._walkers import Interrupted
from ...sampling.fitting import Sample, refit
from ..space.problem import Problem
from ..weights import Flags, Floats, normalized, systematic

MOST_STAGES = 500


@dataclass
class Islands:
    """``points`` has shape (island, particle, coordinate)."""

    problem: Problem
    log_reference: Callable[[Floats], Floats]
    points: Floats
    rng: np.random.Generator
    control: Control

    def __post_init__(self) -> None:
        self.beta, self.step = 0.0, 1.5 / np.sqrt(self.problem.n_dims)
        self.log_evidences = np.zeros(len(self.points))
        self.references, self.heights = self._evaluate(self.points)

    def temper(self, mixture: StudentMixture, kept_share: float, learn: bool) -> StudentMixture:
        """Go to beta = 1, and return the mixture: refitted at each stage, if it is to ``learn``."""
        for stage in range(MOST_STAGES):
            rush = self.control.hurried or stage == MOST_STAGES - 1
            self._reweight(0.0 if rush else kept_share)
            if learn:
                mixture = self.fitted(mixture)
            if self.beta == 1:
                break
            self.move(mixture, 1.0)
        return mixture

    def fitted(self, mixture: StudentMixture) -> StudentMixture:
        """Resampling keeps copies side by side, so that few are both fitted and held out."""
        quarters = np.array_split(self.points.reshape(-1, self.problem.n_dims), 16)
        train = np.concatenate([part for at, part in enumerate(quarters) if at % 4])
        return refit(mixture, Sample(train, 0.4), np.concatenate(quarters[::4]))

    def move(self, mixture: StudentMixture, n_renewals: float) -> None:
        """Step until the particles have been renewed this many times over, on average."""
        n_dims = self.problem.n_dims
        points = self.points.reshape(-1, n_dims)
        fitted, _, shares = mixture.score(points)
        renewed, rates = 0.0, [np.inf, np.inf]
        for count in range(20 + 5 * n_dims):
            # Mostly the move that renews faster, but the other too: they reach different places.
            walk = count == 2 or (count > 2 and bool(rates[1] > rates[0]) != (count % 4 == 1))
            if walk:
                picks = (shares.cumsum(axis=1)[:, :-1] < self.rng.random((len(points), 1))).sum(
                    axis=1
                )
                lengths = self.step * np.exp(0.5 * self.rng.standard_normal((len(points), 1)))
                proposals = self.rng.standard_normal(points.shape) * lengths
                for component, factor in enumerate(mixture.factors):
                    proposals[picks == component] @= factor.T
                proposals += points
            else:
                proposals = mixture.sample(len(points), int(self.rng.integers(2**63)))
            new_fitted, _, new_shares = mixture.score(proposals)
            rows = np.arange(len(points))
            back = (
                np.log(new_shares[rows, picks] / shares[rows, picks])
                if walk
                else fitted - new_fitted
            )
            taken = self._accept(proposals, back, strict=walk and self.beta == 1)
            fitted[taken], shares[taken] = new_fitted[taken], new_shares[taken]
            rates[walk] = taken.mean() * (min(1.0, self.step**2 / 2) if walk else 1.0)
            self.step *= np.exp(2 * (taken.mean() - 0.25) * walk)
            renewed += rates[walk]
            if renewed >= n_renewals or self.control.hurried:
                break

    def _accept(self, proposals: Floats, log_back: Floats, strict: bool) -> Flags:
        references, heights = self._evaluate(proposals)
        if strict:
            self.problem.strictly(proposals[heights == -np.inf])
        log_ratio = log_back + self.beta * (heights - self.heights.ravel())
        if self.beta < 1:
            log_ratio += (1 - self.beta) * (references - self.references.ravel())
        taken = -self.rng.standard_exponential(len(proposals)) < log_ratio
        where = taken.reshape(self.heights.shape)
        self.points[where], self.heights[where] = proposals[taken], heights[taken]
        self.references[where] = references[taken]
        return taken

    def _evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        rows = points.reshape(-1, self.problem.n_dims)
        heights = np.empty(len(rows))
        for start in range(0, len(rows), 1024):
            if self.control.cancelled:
                raise Interrupted
            heights[start : start + 1024] = self.problem(rows[start : start + 1024])
        return self.log_reference(rows).reshape(points.shape[:-1]), heights.reshape(
            points.shape[:-1]
        )

    def log_weights(self) -> Floats:
        """Return log(posterior / reference) at each particle."""
        gaps = self.heights - self.references
        return np.where(np.isfinite(gaps), gaps, -np.inf)

    def _reweight(self, kept_share: float) -> None:
        gaps = self.log_weights()
        alive = gaps[gaps > -np.inf]
        if not (gaps > -np.inf).any(axis=1).all():
            raise ValueError(
                "Almost every particle has a likelihood of 0. Narrow the prior to where it is not."
            )

        def keeps_enough(rise: float) -> bool:
            weights = normalized(rise * alive)[0]
            return bool(1 / (weights @ weights) >= kept_share * len(alive))

        rise = 1 - self.beta
        if keeps_enough(rise):
            self.beta = 1.0
        else:
            low, high = np.log(rise) - 700, np.log(rise)
            for _ in range(16):
                middle = (low + high) / 2
                low, high = (middle, high) if keeps_enough(np.exp(middle)) else (low, middle)
            rise = np.exp(low)
            self.beta += rise
        weights, log_totals = normalized(rise * gaps)
        self.log_evidences += log_totals - np.log(gaps.shape[1])
        for island, own in enumerate(weights):
            picks = systematic(own, len(own), self.rng.random())
            for values in (self.points, self.references, self.heights):
                values[island] = values[island, picks]
