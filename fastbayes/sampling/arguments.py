"""The starting points and names that a user gives to `sample`, checked."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..chains.arrays import real_array
from ..chains.diagnostics import Floats
from ..chains.settings import check_count
from ._bounds import Bounds
from ._density import Density
from ._walkers import FARTHEST

Names = Sequence[str] | Mapping[str, int | tuple[int, ...]] | str | None


def start_points(start: Any, n_chains: int | None) -> Floats:
    """Return one row, or one for each chain."""
    points = np.array(real_array("start", start), ndmin=2, order="C")
    if points.ndim > 2 or points.size == 0:
        raise ValueError(
            f"start must be one point, or one row for each chain; got shape {np.shape(start)}."
        )
    if not (np.abs(points) < FARTHEST).all():
        raise ValueError(f"start must be finite, and under {FARTHEST:g} in size; got {start!r}.")
    if n_chains is not None and len(points) not in (1, n_chains):
        raise ValueError(f"start has {len(points)} rows, but n_chains is {n_chains}.")
    return points


def start_heights(density: Density, points: Floats) -> Floats:
    try:
        heights = density(points)
    except ValueError as error:
        if str(error).startswith("The log density is "):
            error.args = (f"start is not a valid point. {error}",)
        raise
    for point in points[heights == -np.inf]:
        raise ValueError(
            f"The log density is -inf at the start {point.tolist()}. Start where it is finite."
        )
    return heights


def check_inside(points: Floats, bounds: Bounds) -> None:
    for row, dim in np.argwhere((points < bounds.low) | (points > bounds.high)):
        raise ValueError(
            f"start has {points[row, dim]} for parameter {dim}, outside its bounds "
            f"({bounds.low[dim]}, {bounds.high[dim]})."
        )


def off_the_bounds(points: Floats, bounds: Bounds) -> Floats:
    """Step a start that lies on a bound inside it, where its free coordinate is finite."""
    step = np.minimum(
        1e-3 * bounds.high - 1e-3 * bounds.low, np.maximum(1e-3, 1e-9 * np.abs(points))
    )
    return points + step * (points == bounds.low) - step * (points == bounds.high)


def variable_shapes(names: Names, n_dims: int) -> dict[str, tuple[int, ...]]:
    if names is None:
        return {"x": (n_dims,)}
    if isinstance(names, str):
        return {names: () if n_dims == 1 else (n_dims,)}
    if isinstance(names, Mapping):
        shapes = {str(name): _shape(name, size) for name, size in names.items()}
    elif isinstance(names, Collection):
        shapes = dict.fromkeys(map(str, names), ())
    else:
        raise TypeError(f"names must be a list, or a dict of name to shape; got {names!r}.")
    if len(shapes) != len(names) or sum(map(math.prod, shapes.values())) != n_dims:
        raise ValueError(f"names must name each of the {n_dims} parameters once; got {names!r}.")
    return shapes


def _shape(name: str, size: Any) -> tuple[int, ...]:
    lengths = size if isinstance(size, tuple | list) else [size]
    for length in lengths:
        check_count(f"names[{name!r}]", length, low=0, optional=False)
    return tuple(map(int, lengths))
