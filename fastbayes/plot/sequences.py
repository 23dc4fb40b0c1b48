"""The picture of a hidden Markov model: its states over time."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from ..rows.table import Floats
from ..sequences.reading import read_steps, sequence_bounds

MOST_BINS = 2000
MOST_IN_LEGEND = 20
STRIP = 0.16  # of the height


def states(
    model: Any,
    X: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    column: int | str = 0,
    times: ArrayLike | None = None,
    ax: Any = None,
    **per_row: Any,
) -> Any:
    """Plot one column over time, coloured by the best path, above the states' probabilities.

    Parameters
    ----------
    model : HiddenMarkovModel
        A fitted model.
    X, lengths
        As for its ``predict``, and likewise any further keyword. A line parts two sequences.
    column : int or str, default=0
        The position or name of the column to show.
    times : array, optional
        Rising numbers or dates, one per step.
    ax : Axes, optional

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> X = np.random.default_rng(0).normal(np.repeat([0.0, 4.0, 0.0], 50))
    >>> ax = states(fb.HiddenMarkovModel(2, random_state=0).fit(X), X)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0', '1']
    """
    labels = model.predict(X, lengths, **per_row)
    table = read_steps(model, X, reset=False).dense()
    place = table.names.index(column) if column in table.names else column
    if not isinstance(place, int | np.integer) or not 0 <= place < table.n_columns:
        raise ValueError(f"column must be a position or a name in X; got {column!r}.")
    when = np.arange(len(labels)) if times is None else np.asarray(times)
    if when.shape != labels.shape:
        raise ValueError(f"times must hold {len(labels)} values, one per step.")
    ax = plt.gca() if ax is None else ax
    colours = _colours(model.n_states_)
    values, is_long = table.columns[place], len(labels) > MOST_BINS

    shown = _extremes(values)
    if not is_long:
        ax.plot(when, values, color="0.8", linewidth=0.7, zorder=1)
    size = np.clip(4000 / len(shown), 3, 18)
    ax.scatter(when[shown], values[shown], size, colours[labels[shown]], linewidths=0, zorder=2)
    for first in sequence_bounds(lengths, len(labels))[1:-1][:MOST_BINS]:
        ax.axvline(when[first], color="0.4", linewidth=0.6, linestyle=":")

    firsts = np.arange(0, len(labels), -(-len(labels) // MOST_BINS))
    shares = np.add.reduceat(model.predict_proba(X, lengths, **per_row), firsts)
    heights = STRIP * shares / shares.sum(axis=1, keepdims=True)
    limits = ax.get_ylim()
    ax.stackplot(
        when[firsts], heights.T, colors=colours, step="mid", linewidth=0,
        transform=ax.get_xaxis_transform(),
    )  # fmt: skip
    ax.set_ylim(limits[1] - (limits[1] - limits[0]) / (1 - STRIP), limits[1])
    if place in table.categories:
        ax.set_yticks(range(len(table.categories[place])), map(str, table.categories[place]))
    else:
        ax.set_yticks([tick for tick in ax.get_yticks() if limits[0] <= tick <= limits[1]])
    ax.text(-0.01, STRIP / 2, "P(state)", transform=ax.transAxes, ha="right", va="center")
    ax.margins(x=0)
    name = table.names[place]
    ax.set_xlabel("step" if times is None else "time")
    ax.set_ylabel(name if isinstance(name, str) else f"column {name}", parse_math=False)
    patches = [Patch(color=c, label=str(k)) for k, c in enumerate(colours[:MOST_IN_LEGEND])]
    ax.legend(
        handles=patches, title="state", loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
        ncols=1 + (len(patches) > 10), handlelength=1,
    )  # fmt: skip
    return ax


def _colours(count: int) -> Floats:
    """Ten strong colours, then their pale twins."""
    turn = np.arange(count)
    return plt.get_cmap("tab20")((2 * turn + turn // 10 % 2) % 20)


def _extremes(values: Floats) -> Any:
    """The steps to draw: of a long series, evenly spaced ones and the ends of each bin's range."""
    width = len(values) // MOST_BINS
    if width < 10:
        return np.arange(len(values))
    bins = np.where(np.isnan(values), np.nanmean(values), values)[: width * MOST_BINS]
    bins = bins.reshape(-1, width)
    ends = np.array([bins.argmin(axis=1), bins.argmax(axis=1)]) + width * np.arange(MOST_BINS)
    return np.union1d(ends, np.arange(0, len(values), width // 10))
