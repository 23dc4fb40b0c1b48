"""Pictures of draws: the corner plot, and traces."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter

from ..chains.arrays import real_array
from ..chains.diagnostics import Floats
from ..chains.draws import Draws

MOST_PANELS = 16
MOST_SCATTERED = 1500
MOST_TRACED = 2000
MASSES = (0.95, 0.68)
TICK_FORMAT = "{x:.12g}"  # in full: a shared offset would be written over the next panel
GAP = 0.06  # of a panel


def corner(
    draws: Any,
    names: Sequence[str] | str | None = None,
    *,
    truths: ArrayLike | None = None,
    color: Any = "C0",
    ax: Any = None,
) -> Any:
    """Plot each scalar's histogram, and each pair's regions of 68% and 95% probability.

    Parameters
    ----------
    draws : Draws, or a fitted model with ``draws_``
    names : list of str, optional
        Variables, or scalars such as ``"beta[0]"``. At most 16 scalars fit.
    truths : array, optional
        A value to mark for each scalar.
    color : color
    ax : Axes, or a square array of them, optional
        One Axes is filled with the panels, which become its ``child_axes``.

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> draws = fb.sample(lambda x: -x @ x / 2, [0, 0], names=["a", "b"], random_state=0)
    >>> len(corner(draws, truths=[0, 0]).child_axes)
    3
    """
    labels, values = _chosen(draws, names)
    size, points = len(labels), values.reshape(-1, len(labels))
    marks = np.full(size, np.nan) if truths is None else real_array("truths", truths).ravel()
    if len(marks) != size:
        raise ValueError(f"truths must hold {size} values, one for each of {labels}.")
    side = min(12.0, 1.2 + 1.7 * size)
    cells = [(row, column) for row in range(size) for column in range(row + 1)]
    ax, panels = _panels(ax, (size, size), cells, (side, side))
    edges = [_edges(column) for column in points.T]
    for (row, column), panel in panels.items():
        if row == column:
            _histogram(panel, points[:, row], edges[row], color)
            panel.set_yticks([])
        else:
            _regions(panel, points[:, [column, row]], (edges[column], edges[row]), color)
            _mark(panel.axhline, marks[row])
            panel.set(ylim=edges[row][[0, -1]], ylabel="" if column else labels[row])
            _ticks(panel.yaxis, edges[row], labelled=column == 0)
        _mark(panel.axvline, marks[column])
        bottom = row == size - 1
        panel.set(xlim=edges[column][[0, -1]], xlabel=labels[column] if bottom else "")
        _ticks(panel.xaxis, edges[column], labelled=bottom)
        panel.tick_params(axis="x", labelrotation=45)
    return ax


def trace(draws: Any, names: Sequence[str] | str | None = None, *, ax: Any = None) -> Any:
    """Plot each scalar against the draw's number, with a line for each chain.

    Parameters
    ----------
    draws : Draws, or a fitted model with ``draws_``
    names : list of str, optional
        Variables, or scalars such as ``"beta[0]"``. At most 16 scalars fit.
    ax : Axes, or an array with one for each scalar, optional
        One Axes is filled with the panels, which become its ``child_axes``.

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> draws = fb.sample(lambda x: -x @ x / 2, [0, 0], names=["a", "b"], random_state=0)
    >>> len(trace(draws, "a").lines)
    4
    """
    labels, values = _chosen(draws, names)
    size, n_draws = len(labels), values.shape[1]
    cells = [(row, 0) for row in range(size)]
    ax, panels = _panels(ax, (size, 1), cells, (8.0, min(14.0, 0.8 + 1.4 * size)))
    numbers = np.arange(0, n_draws, 1 + n_draws // MOST_TRACED)
    for (row, _), panel in panels.items():
        panel.plot(numbers, values[:, numbers, row].T, linewidth=0.6, alpha=0.7)
        panel.set(ylabel=labels[row], xlabel="draw" if row == size - 1 else "")
        panel.tick_params(labelbottom=row == size - 1)
        panel.margins(x=0)
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=_is_whole(values[:, :, row])))
        panel.yaxis.set_major_formatter(TICK_FORMAT)
    return ax


def _chosen(source: Any, names: Sequence[str] | str | None) -> tuple[list[str], Floats]:
    draws = getattr(source, "draws_", source)
    if not isinstance(draws, Draws):
        raise TypeError(f"draws must be Draws, or a fitted model with draws_; got {source!r}.")
    names = draws.names if names is None else [names] if isinstance(names, str) else names
    every = np.arange(draws.array.shape[2])
    columns = [column for name in names for column in every[draws.columns(name)]]
    if not 0 < len(columns) <= MOST_PANELS:
        raise ValueError(
            f"A plot takes 1 to {MOST_PANELS} scalars, not {len(columns)}. Choose some with names."
        )
    every_label, values = draws.labels, draws.array[:, :, columns]
    labels = [every_label[column] for column in columns]
    for place in np.flatnonzero(~np.isfinite(values).any(axis=(0, 1))):
        raise ValueError(f"There are no finite draws of {labels[place]} to plot.")
    return labels, values


def _panels(
    ax: Any, shape: tuple[int, int], cells: list[tuple[int, int]], inches: tuple[float, float]
) -> tuple[Any, dict[tuple[int, int], Any]]:
    n_rows, n_columns = shape
    if ax is None:
        ax = plt.subplots(figsize=inches, layout="constrained")[1]
    if np.ndim(ax) or len(cells) == 1:
        if np.size(ax) != n_rows * n_columns:
            raise ValueError(f"ax must be one Axes, or {n_rows} by {n_columns} of them.")
        grid: Any = np.reshape(ax, shape)
        for cell in set(np.ndindex(shape)) - set(cells):
            grid[cell].set_axis_off()
        return ax, {cell: grid[cell] for cell in cells}
    ax.set_axis_off()
    width, height = 1 / (n_columns - GAP), 1 / (n_rows - GAP)
    return ax, {
        (row, column): ax.inset_axes(
            (column * width, (n_rows - 1 - row) * height, (1 - GAP) * width, (1 - GAP) * height)
        )
        for row, column in cells
    }


def _is_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all())


def _edges(values: Floats) -> Floats:
    """Bins over all but the farthest draws; whole numbers get one each."""
    low, high = np.quantile(values[np.isfinite(values)], [0.002, 0.998], method="nearest")
    if _is_whole(values) and high - low < 60 and abs(low) < 1e15:
        return np.arange(low - 1.5, high + 2)
    margin = (high - low) / 10 or abs(low) / 10 or 1.0
    return np.linspace(low - margin, high + margin, int(np.clip(len(values) ** 0.4, 12, 60)))


def _histogram(panel: Any, values: Floats, edges: Floats, color: Any) -> None:
    heights = np.histogram(values, edges)[0] / len(values) / np.diff(edges)
    panel.stairs(heights, edges, fill=True, facecolor=to_rgba(color, 0.3))
    panel.stairs(heights, edges, color=color)


def _regions(panel: Any, points: Floats, edges: tuple[Floats, Floats], color: Any) -> None:
    shown = points[:: 1 + len(points) // MOST_SCATTERED]
    panel.plot(*shown.T, ".", color=color, markersize=2, alpha=0.25, markeredgewidth=0, zorder=0)
    counts = gaussian_filter(np.histogram2d(points[:, 0], points[:, 1], edges)[0], 0.7)
    ordered = np.sort(counts, axis=None)[::-1]
    places = np.searchsorted(np.cumsum(ordered), np.multiply(MASSES, len(points)))
    levels = np.unique(ordered[np.minimum(places, ordered.size - 1)])
    x, y = ((ends[1:] + ends[:-1]) / 2 for ends in edges)
    for level in levels[(levels > 0) & (levels < ordered[0])]:
        panel.contourf(x, y, counts.T, [level, np.inf], colors=[to_rgba(color, 0.3)])
        panel.contour(x, y, counts.T, [level], colors=[color], linewidths=0.9)


def _mark(draw_line: Any, value: float) -> None:
    if np.isfinite(value):
        draw_line(value, color="0.15", linewidth=0.9)


def _ticks(axis: Any, edges: NDArray[Any], labelled: bool) -> None:
    axis.set_major_locator(MaxNLocator(4, integer=bool((edges % 1 == 0.5).all())))
    axis.set_tick_params(labelsize="small", label1On=labelled)
    axis.set_major_formatter(TICK_FORMAT)
