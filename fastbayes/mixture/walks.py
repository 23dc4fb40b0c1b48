"""Chains that pass along a ladder of row counts, and the ratios of evidence that they measure.

At each rung a chain sweeps, and weighs its steps to the rungs on both sides. Bennett's bridge
between two rungs' weights gives their ratio. Half of the chains climb from the prior, and half
descend from the fitted state. A chain that lags behind its rung makes the product of the ratios too
small on the way up and too large on the way down, so the two directions bracket the truth.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize, special

from ..chains._control import Control
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..rows.table import Floats
from ._evidence import Walker
from ._sweeper import Sweeper
from .chain import SMALL_WEIGHT
from .ladder import Positions
from .plan import Plan, split_merge_attempts

PRIOR_SWEEPS = 100
SHARED_SWEEPS = 20
TOLERANCE = 1e-9
WINDOW = 5  # rungs over which the errors are summed, since those of neighbours can cancel


@dataclass(frozen=True)
class Course:
    """The plan's rows are in the ladder's order, and ``labels`` is their fitted partition."""

    plan: Plan
    labels: NDArray[np.int32]
    rungs: Positions
    n_sweeps: Positions


class Walk:
    """One chain's passage along the ladder. To the run loop, a rung is a draw."""

    def __init__(self, course: Course, climbs: bool, key: int) -> None:
        self.course, self.climbs, self.key = course, climbs, key
        self.waiting = sorted(range(len(course.rungs)), reverse=climbs)
        self.log_weights: dict[int, Floats] = {}

    def warm_up(self, control: Control) -> None:
        course, plan = self.course, self.course.plan
        rows = plan.rows.take(np.arange(plan.rows.count))  # the walker changes their count
        kernel, plain = plan.model.kernel(rows), plan.model.kernel(rows)
        self.sweeper = Sweeper(kernel, rows, plan.weight_prior(), self.key, control=control)
        self.sweeper.collapsed, self.sweeper.atoms.small = plan.collapsed, SMALL_WEIGHT
        self.walker = Walker(self.sweeper, plain, plan.weight_prior, self.sweeper.next_key())
        if self.climbs:
            self.walker.go_to(0)
            kernel.load_shared(plain.shared)
            self.walker.sample(PRIOR_SWEEPS, 0, 0)
            return
        self.sweeper.set_labels(course.labels)
        self.sweeper.moves_labels = False
        self.sweeper.run(SHARED_SWEEPS)
        self.sweeper.moves_labels = True
        self._settle(4 * course.n_sweeps[-WINDOW:].max())

    def draw(self, n_draws: int, control: Control) -> None:
        counts = self.course.rungs
        for rung in (self.waiting.pop() for _ in range(n_draws)):
            if counts[rung] != self.walker.n_rows:
                self.walker.go_to(counts[rung])
            n_sweeps = self.course.n_sweeps[rung]
            self._settle(1 + n_sweeps // 10)
            below, above = counts[max(rung - 1, 0)], counts[min(rung + 1, len(counts) - 1)]
            self.log_weights[rung] = self.walker.sample(n_sweeps, below, above)
            control.add_work(1.0)

    def _settle(self, n_sweeps: int) -> None:
        if n_rows := self.walker.n_rows:
            counts = self.sweeper.components.counts()
            self.sweeper.attempts = split_merge_attempts(counts[counts > 0])
        self.walker.sample(n_sweeps, n_rows, n_rows)


def bridge(rising: Floats, falling: Floats) -> tuple[float, Floats, float]:
    """Return a step's log ratio, each walk's pull on it, and the doubt from a lack of overlap.

    Both hold log W by (walk, sweep): at the lower rung and at the upper one. The ratio r solves
    mean(W / (W + r)) over the first = mean(r / (W + r)) over the second.
    """
    rising, falling = np.fmax(rising, -np.inf), np.fmin(falling, np.inf)  # NaN has no weight
    ends = np.array([rising.max(), falling.min()])
    if not np.isfinite(ends).all():
        raise ValueError(
            "The evidence cannot be computed: a row has no finite density under this prior."
        )

    def terms(log_ratio: float) -> list[Floats]:
        sides = (rising - log_ratio, log_ratio - falling)
        return [special.expit(side).mean(axis=1) + 1e-300 for side in sides]

    def imbalance(log_ratio: float) -> float:
        lower, upper = terms(log_ratio)
        return math.log(lower.sum() / upper.sum())

    reach = 1 + math.log(rising.size + falling.size) + 1e-12 * np.abs(ends).max()
    log_ratio = optimize.brentq(imbalance, ends.min() - reach, ends.max() + reach, xtol=TOLERANCE)
    lower, upper = terms(log_ratio)
    doubt = max(TOLERANCE, (ends[1] - ends[0]) / 2)
    return log_ratio, lower / lower.mean() - upper / upper.mean(), doubt


@dataclass(frozen=True)
class Passage:
    """By direction (up, down) and step, and ``pulls`` by walk too."""

    log_ratios: Floats
    pulls: Floats
    doubts: Floats

    @property
    def value(self) -> float:
        return float(self.log_ratios.sum() / 2)

    @property
    def error(self) -> float:
        """The walks' scatter, and a truth that may lie anywhere between the two directions."""
        n_walks = self.pulls.shape[2]
        # The scatter is itself estimated, so two errors must reach Student's quantile.
        widening = special.stdtrit(2 * n_walks - 2, special.ndtr(2)) / 2
        scatter = self.pulls.sum(axis=1).var(axis=1, ddof=1).sum() / (4 * n_walks)
        up, down = self.log_ratios.sum(axis=1)
        doubt = self.doubts.sum() / 2
        return math.sqrt(widening**2 * scatter + (down - up) ** 2 / 12 + doubt**2)

    def variances(self) -> Floats:
        """Return how much one walk's estimate varies around each rung."""
        by_walk = np.hstack(list(self.log_ratios[:, :, None] + self.pulls))
        summed = ndimage.convolve1d(by_walk, np.ones(WINDOW), axis=0, mode="constant")
        by_step = summed.var(axis=1) / WINDOW
        return np.convolve(by_step, [0.5, 0.5])


def travel(course: Course, settings: RunSettings, keys: list[int]) -> Passage:
    """Run a walk for each key, up and down by turns."""
    walks = [Walk(course, at % 2 == 0, key) for at, key in enumerate(keys)]
    n_rungs = len(course.rungs)
    run_chains(walks, settings, Budget(n_rungs, n_rungs), lambda: True)
    bridges = [
        [
            bridge(
                np.array([walk.log_weights[rung][1] for walk in alike]),
                np.array([walk.log_weights[rung + 1][0] for walk in alike]),
            )
            for rung in range(n_rungs - 1)
        ]
        for alike in (walks[::2], walks[1::2])
    ]
    return Passage(*(np.array([[b[at] for b in way] for way in bridges]) for at in range(3)))
