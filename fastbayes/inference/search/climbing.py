"""Many quasi-Newton climbs at once.

Gradients are central differences whose steps follow the curvature, so no scale is assumed, and
-inf on one side is a cliff to approach. Every batch of points goes to the density together.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from ..weights import Floats

Surface = Callable[[Floats], Floats]

MOST_BACKTRACKS = 24


@dataclass(frozen=True)
class Summits:
    """Where the climbs ended. ``scales`` are standard deviations given the other coordinates.

    A density can rise without end into a neck that holds no mass, as a hierarchical model's does
    when its spread goes to 0. Such a climb is taken back to where it passed the most mass.
    """

    points: Floats
    heights: Floats
    scales: Floats
    log_masses: Floats
    necks: NDArray[np.bool]

    def __add__(self, other: "Summits") -> "Summits":
        return Summits(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))


def climb(
    surface: Surface,
    points: Floats,
    scales: Floats,
    n_iterations: int,
    tolerance: float = 1e-4,
    least_steps: Floats | float = 0.0,
    shuns_necks: bool = False,
) -> Summits:
    """Climb until the rise still to come is under ``tolerance``. ``scales`` is a first guess."""
    points, n_dims = points.copy(), points.shape[1]
    heights = surface(points)
    steps = np.broadcast_to(scales * np.sqrt(tolerance), points.shape).copy()
    widths, inverses = np.empty_like(points), np.zeros((len(points), n_dims, n_dims))
    slopes, moves = np.zeros_like(points), np.zeros_like(points)
    fresh, live = np.ones(len(points), bool), np.arange(len(points))
    masses, necks = np.full(len(points), -np.inf), np.zeros(len(points), bool)
    widest = Summits(points.copy(), heights.copy(), widths.copy(), masses, necks)
    with np.errstate(all="ignore"):
        for _ in range(n_iterations):
            before = slopes[live]
            slopes[live], widths[live], steps[live] = _differences(
                surface, points[live], heights[live], steps[live], tolerance, least_steps
            )
            reach = 1 / np.hypot(1 / widths[live], slopes[live])
            mass = heights[live] + np.log(reach).sum(axis=1)
            more = live[mass > masses[live]]
            widest.points[more], widest.heights[more] = points[more], heights[more]
            widest.scales[more] = reach[mass > masses[live]]
            masses[live] = np.fmax(masses[live], mass)
            rise = heights[live] - widest.heights[live]
            necks[live] = shuns_necks & (rise > 8 + n_dims) & (mass < masses[live] - 3)
            inverses[live] = _updated(inverses[live], moves[live], before - slopes[live])
            reset = live[fresh[live]]
            inverses[reset] = widths[reset, :, None] ** 2 * np.eye(n_dims)
            directions = (inverses[live] @ slopes[live, :, None])[:, :, 0]
            promised = np.vecdot(directions, slopes[live])
            # An old curvature can hide a slope that the present one shows.
            at_top = np.square(slopes[live] * widths[live]).sum(axis=1) < tolerance
            going = ~(at_top & (np.abs(promised) < tolerance))
            necks[live[~going]] = False
            live, directions, promised = live[going], directions[going], promised[going]
            lengths, reached = along_lines(
                surface, points[live], heights[live], directions, promised
            )
            stalled = reached - heights[live] < tolerance / 100
            moves[live] = np.where(lengths[:, None] > 0, lengths[:, None] * directions, 0.0)
            points[live] += moves[live]
            heights[live] = reached
            done = (stalled & fresh[live]) | (np.abs(points[live]).max(axis=1) > 1e100)
            fresh[live] = stalled
            live = live[~done]
            if not len(live):
                break
    points[necks], heights[necks] = widest.points[necks], widest.heights[necks]
    widths[necks] = widest.scales[necks]
    return Summits(points, heights, widths, masses, necks)


def along_lines(
    surface: Surface, points: Floats, heights: Floats, directions: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """Return how far to go along each direction (0 if nowhere is higher), and the heights there."""
    lengths, heights = np.zeros(len(points)), heights.copy()
    start, trials = heights.copy(), np.ones(len(points))
    todo = np.flatnonzero((slopes > 0) & np.isfinite(directions).all(axis=1))
    for _ in range(MOST_BACKTRACKS):
        if not len(todo):
            break
        values = surface(points[todo] + trials[todo, None] * directions[todo])
        better = values > heights[todo]
        lengths[todo[better]], heights[todo[better]] = trials[todo[better]], values[better]
        # The top of the parabola through the start, its slope and this trial.
        linear = slopes[todo] * trials[todo]
        ratio = 0.5 * linear / np.maximum(linear - (values - start[todo]), 1e-300)
        onward = better & (ratio > 1.4) & (trials[todo] >= 1)
        back = lengths[todo] == 0
        trials[todo] *= np.where(back, np.clip(ratio, 0.15, 0.5), np.minimum(ratio, 4))
        todo = todo[onward | back]
    return lengths, heights


def _differences(
    surface: Surface,
    points: Floats,
    heights: Floats,
    steps: Floats,
    tolerance: float,
    least_steps: Floats | float,
) -> tuple[Floats, Floats, Floats]:
    """Return the slopes, the widths, and steps across which the surface bends by the tolerance."""
    goal = np.maximum(tolerance, 1e-11 * np.abs(heights))
    least = np.maximum(least_steps, 4 * np.spacing(np.abs(points)))
    steps, slopes, widths = np.maximum(steps, least), np.zeros_like(points), np.empty_like(points)
    rows, dims = np.indices(points.shape).reshape(2, -1)
    for _ in range(8):
        step, ends = steps[rows, dims], np.stack([points[rows]] * 2)
        ends[:, np.arange(len(rows)), dims] += [step, -step]
        ahead, behind = surface(ends) - heights[rows]
        uphill = (
            np.where(ahead > -np.inf, ahead, -behind),
            np.where(behind > -np.inf, behind, -ahead),
        )
        slopes[rows, dims] = np.nan_to_num(
            (uphill[0] - uphill[1]) / (2 * step), nan=0, posinf=0, neginf=0
        )
        # On a straight slope, a step counts as bent once it rises by enough.
        bend = np.fmax(np.abs(ahead + behind), 1e-4 * np.abs(ahead - behind))
        bend = np.where(np.isfinite(bend), bend, 1e4 * goal[rows])
        widths[rows, dims] = step / np.sqrt(np.maximum(bend, 1e-4 * goal[rows]))
        ratio = np.clip(np.sqrt(goal[rows] / bend), 1e-3, 100)
        steps[rows, dims] = np.maximum(step * ratio, least[rows, dims])
        again = (steps[rows, dims] < step / 30) | (ratio > 30)
        rows, dims = rows[again], dims[again]
        if not len(rows):
            break
    return slopes, np.minimum(widths, 1e100), np.minimum(steps, 1e100)


def _updated(inverses: Floats, moves: Floats, falls: Floats) -> Floats:
    """The BFGS update, skipped where the surface did not bend downwards."""
    bend = np.vecdot(moves, falls)[:, None]
    unit = np.where(bend > 0, moves / bend, 0.0)
    pulled = (inverses @ falls[:, :, None])[:, :, 0]
    half = (
        unit[:, :, None] * (unit * (bend + np.vecdot(falls, pulled)[:, None]) / 2 - pulled)[:, None]
    )
    return inverses + half + half.mT
