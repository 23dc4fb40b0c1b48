"""Pictures of a fitted mixture: its clusters, its density, and how sure it is of both."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from ..chains.intervals import check_level
from ..chains.settings import thread_count
from ..families._records import column_moments
from ..families.continuous import ContinuousModel
from ..families.mixed import MixedModel
from ..mixture.base import Mixture, posterior_of
from ..rows.table import Floats, Table, spread_sample
from ..rows.validation import read_table
from .projection import features, separating_plane

MOST_SCATTERED = 5000
MOST_MATRIX_ROWS = 600
MOST_BINNED = 200_000
FEWEST_SHOWN = 20  # rows of each cluster, so that thinning hides no rare one
MOST_NUMBERED = 30
GRID = 400
SURE = 0.9
OUTLINED_MASS = 0.95
COLORS = to_rgba_array(plt.get_cmap("tab20")([0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 13]))


def clusters(
    model: Mixture,
    X: ArrayLike | None = None,
    columns: Sequence[Any] | None = None,
    *,
    ax: Any = None,
    **per_row: Any,
) -> Any:
    """Plot rows in their clusters' colours, and ring the rows whose cluster is in doubt.

    A row is paler the less probable its cluster, and is ringed below 90%. An ellipse holds 95% of
    a normal with the cluster's mean and covariance. One column is plotted against the probability;
    more than two are projected on the plane that best separates the clusters. At most about 5,000
    rows are drawn, with some from every cluster.

    Parameters
    ----------
    model : a fitted mixture
    X : table, optional
        The training rows by default.
    columns : one or two names or positions, optional
        Columns to show in place of the projection.
    ax : Axes, optional
    **per_row
        As for ``predict``, such as ``sd``.

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris(as_frame=True).data
    >>> model = fb.DirichletProcessMixture(random_state=0).fit(X)
    >>> clusters(model, X, ["petal length (cm)", "petal width (cm)"]).get_xlabel()
    'petal length (cm)'
    """
    table = _table(model, X, per_row)
    if columns is None and table.n_columns <= 2 and not table.categories:
        columns = table.names
    picked = None if columns is None else _positions(table, columns, most=2)
    predictive, n_threads = model.posterior_.predictive, thread_count(model.n_jobs)
    rows = predictive.model.rows(table)
    shown = _thinned(predictive.classify(rows, n_threads), MOST_SCATTERED)
    probabilities = np.empty((len(shown), model.n_clusters_))
    labels = predictive.classify(rows.take(shown), n_threads, probabilities)
    certainty = probabilities.max(axis=1)
    if picked is None:
        points, origin, axes = separating_plane(features(table, shown), probabilities)
        names = ["first discriminant", "second discriminant"]
    else:
        points, names = _cells(table, picked, shown), [_name(table, j) for j in picked]
        origin, axes = np.zeros(table.n_columns), np.equal.outer(range(table.n_columns), picked)
    ax = _axes(ax)
    if len(names) == 1:
        points, names = np.column_stack([points, certainty]), [*names, "probability of its cluster"]
    elif len(predictive.model.continuous) and model.covariances_.shape[1:] == (len(axes),) * 2:
        _outline(ax, (model.means_ - origin) @ axes, axes.T @ model.covariances_ @ axes)
    _scatter(ax, points, labels, certainty)
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def density(
    model: Mixture,
    X: ArrayLike | None = None,
    column: Any = None,
    *,
    level: float = 0.95,
    ax: Any = None,
    **per_row: Any,
) -> Any:
    """Plot a column's density and its pointwise credible band, over a histogram of the rows.

    Parameters
    ----------
    model : a fitted mixture
    X : table, optional
        The rows of the histogram; the training rows by default.
    column : name or position, optional
        Needed when there are several, and its family must then be Gaussian or Student-t. The curve
        is the marginal density of the occupied components.
    level : float
        The band's probability.
    ax : Axes, optional
    **per_row
        One value, such as ``sd=0.1``, for a model that was fitted with a value per row.

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> model = fb.DirichletProcessMixture(random_state=0).fit(load_iris().data)
    >>> density(model, column=2).get_legend_handles_labels()[1]
    ['data', '95% band', 'posterior mean']
    """
    check_level(level)
    table, family = _table(model, X, {}), model.posterior_.model
    if column is None and table.n_columns > 1:
        raise ValueError(f"X has {table.n_columns} columns; choose one with column=.")
    picked = _positions(table, [0 if column is None else column], most=1)
    values = _cells(table, picked, spread_sample(table.n_rows, MOST_BINNED))[:, 0]
    values = values[~np.isnan(values)]
    if len(values) == 0 or (table.n_columns > 1 and np.ptp(values) == 0):
        raise ValueError(f"Column {table.names[picked[0]]!r} is empty or constant: no density.")
    bounded = table.n_columns == 1 and not (family.is_continuous or len(family.continuous))
    grid, edges = _grid(values, bounded, counted=bounded and table.whole[picked[0]])
    if table.n_columns == 1:
        mean, low, high = model.density(grid, level, **per_row)
    else:
        mean, low, high = _marginal(model, picked[0], grid, level)
    ax = _axes(ax)
    heights = np.histogram(values, edges)[0] / len(values) / np.diff(edges)
    ax.stairs(heights, edges, fill=True, color="0.85", label="data")
    ax.fill_between(grid, low, high, color=to_rgba("C0", 0.3), lw=0, label=f"{100 * level:g}% band")
    ax.plot(grid, mean, color="C0", label="posterior mean")
    ax.set(xlabel=_name(table, picked[0]), ylabel="density")
    ax.legend(frameon=False, loc="upper right")
    return ax


def n_clusters(model: Mixture, *, ax: Any = None) -> Any:
    """Plot the posterior of the number of clusters, and that of the components where it differs.

    Parameters
    ----------
    model : a fitted mixture
    ax : Axes, optional

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> model = fb.DirichletProcessMixture(random_state=0).fit(load_iris().data)
    >>> round(float(sum(n_clusters(model).containers[0].datavalues)), 6)
    1.0
    """
    series = {"clusters": posterior_of(model).n_clusters_posterior}
    if model.n_components_posterior_ != model.n_clusters_posterior_:
        series["components"] = model.n_components_posterior_
    ax, width = _axes(ax), 0.8 / len(series)
    for at, (name, posterior) in enumerate(series.items()):
        places = np.array(list(posterior)) + (at + 0.5) * width - 0.4
        ax.bar(places, list(posterior.values()), width, color=("C0", "0.75")[at], label=name)
    counts = [count for posterior in series.values() for count in posterior]
    ax.set(xlim=(min(counts) - 1.4, max(counts) + 1.4), ylabel="posterior probability")
    ax.set_xlabel("number" if len(series) > 1 else "number of clusters")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(series) > 1:
        ax.margins(y=0.25)
        ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(1.01, ax.get_ylim()[1])])
        ax.legend(frameon=False, loc="upper right", handlelength=1)
    return ax


def coclustering(model: Mixture, rows: ArrayLike | None = None, *, ax: Any = None) -> Any:
    """Plot the probability that two rows share a cluster, with the rows sorted by cluster.

    Parameters
    ----------
    model : a fitted mixture
    rows : optional
        As for ``model.coclustering``. By default, at most about 600 training rows, with some from
        every cluster.
    ax : Axes, optional

    Returns
    -------
    ax

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> model = fb.DirichletProcessMixture(random_state=0).fit(load_iris().data)
    >>> coclustering(model).images[0].get_array().shape
    (150, 150)
    """
    labels = posterior_of(model).labels
    chosen: Any = _thinned(labels, MOST_MATRIX_ROWS) if rows is None else rows
    together = model.coclustering(chosen)
    labels = model.predict(chosen) if np.ndim(chosen) == 2 else labels[chosen]
    order = np.arange(len(labels))
    if len(labels) > 1:
        order = leaves_list(linkage(squareform(1 - together, checks=False), "average"))
    order = order[np.argsort(labels[order], kind="stable")]
    ax = _axes(ax)
    image = ax.imshow(together[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="probability of sharing a cluster")
    numbers, sizes = np.unique(labels, return_counts=True)
    wide = sizes > len(labels) / 20
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((np.cumsum(sizes) - sizes / 2 - 0.5)[wide], numbers[wide])
        axis.set_label_text("rows, by cluster")
    return ax


def _axes(ax: Any) -> Any:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _table(model: Mixture, X: ArrayLike | None, per_row: dict[str, Any]) -> Table:
    training = posterior_of(model).training
    if X is not None:
        return read_table(model, X, reset=False, **per_row)
    if training is None:
        raise ValueError("Large training data is not saved with a model; pass X.")
    return training


def _positions(table: Table, columns: Any, most: int) -> list[int]:
    columns = [columns] if np.ndim(columns) == 0 else list(columns)
    if not 1 <= len(columns) <= most:
        raise ValueError(f"columns must name one or two columns; got {columns!r}.")
    known = dict(enumerate(range(table.n_columns))) | {n: j for j, n in enumerate(table.names)}
    for column in columns:
        if column not in known:
            raise ValueError(f"X has no column {column!r}.")
        if known[column] in table.categories:
            raise ValueError(f"Column {column!r} holds categories; choose one with numbers.")
    return [known[column] for column in columns]


def _name(table: Table, column: int) -> str:
    """Dollar signs are escaped, or matplotlib would read the name as mathematics."""
    name = table.names[column]
    return name.replace("$", r"\$") if isinstance(name, str) else f"column {name}"


def _cells(table: Table, columns: list[int], rows: NDArray[np.intp]) -> Floats:
    return table.select(columns, None).dense().read(rows)


def _thinned(labels: NDArray[np.int32], size: int) -> NDArray[np.intp]:
    """Return about ``size`` row numbers, evenly spread, and a few from each cluster."""
    chosen, sizes = spread_sample(len(labels), size), np.bincount(labels)
    fewest = min(FEWEST_SHOWN, max(1, size // (4 * len(sizes))))
    scarce = np.bincount(labels[chosen], minlength=len(sizes)) < np.minimum(sizes, fewest)
    members = np.flatnonzero(scarce[labels])
    extra = [members[labels[members] == cluster][:fewest] for cluster in np.flatnonzero(scarce)]
    return np.unique(np.concatenate([chosen, *extra]))


def _scatter(ax: Any, points: Floats, labels: NDArray[np.int32], certainty: Floats) -> None:
    colors, size = COLORS[labels % len(COLORS)], np.clip(600 / len(points) ** 0.55, 5, 30)
    strength = np.clip(2 * certainty - 1, 0.15, 1)[:, None]
    colors[:, :3] = 1 - strength * (1 - colors[:, :3])
    sure = certainty >= SURE
    ax.scatter(*points[sure].T, size, colors[sure], linewidths=0, alpha=0.85)
    if not sure.all():
        ringed = {"edgecolors": "0.15", "linewidths": size**0.5 / 7}
        label = f"under {SURE:.0%} sure"
        ax.scatter(*points[~sure].T, size, colors[~sure], label=label, **ringed)
        key = ax.legend(handletextpad=0.1, markerscale=(30 / size) ** 0.5).legend_handles[-1]
        key.set_facecolor("white")


def _outline(ax: Any, means: Floats, covariances: Floats) -> None:
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.sqrt(-2 * np.log1p(-OUTLINED_MASS)) * np.array([np.cos(angles), np.sin(angles)])
    for cluster in np.flatnonzero(np.isfinite(covariances).all(axis=(1, 2))):
        sds = np.sqrt(np.maximum(np.diag(covariances[cluster]), 0))
        correlation = np.clip(covariances[cluster, 0, 1] / (sds.prod() or 1.0), -1, 1)
        factor = sds[:, None] * [[1, 0], [correlation, np.sqrt(1 - correlation**2)]]
        color = COLORS[cluster % len(COLORS)]
        ax.plot(*(means[cluster, :, None] + factor @ circle), color=color, linewidth=1)
        if len(means) <= MOST_NUMBERED:
            box = {"boxstyle": "circle,pad=0.2", "fc": to_rgba("white", 0.8), "ec": color}
            ax.text(*means[cluster], str(cluster), ha="center", va="center", size="small", bbox=box)


def _grid(values: Floats, bounded: bool, counted: bool) -> tuple[Floats, Floats]:
    """Return the curve's points and the histogram's edges. Neither leaves a bounded support."""
    low, high = np.quantile(values, [0.0005, 0.9995], method="nearest")
    n_bins = int(np.clip(3 * len(values) ** 0.5, 10, 100))
    if counted:
        width = 1 + (high - low) // 100
        edges = np.arange(low, high + width + 1, width) - 0.5
        return np.unique(np.round(np.linspace(low, high, GRID))), edges
    margin = (high - low) / 10 or abs(low) / 10 or 1.0
    edges = np.linspace(low, high + margin * (high == low), n_bins + 1)
    even = np.linspace(low - margin * (not bounded), high + margin, GRID)
    # The quantiles resolve peaks that are narrower than the even spacing.
    return np.union1d(even, np.quantile(values, np.linspace(0.001, 0.999, GRID))), edges


def _marginal(model: Mixture, column: int, grid: Floats, level: float) -> tuple[Floats, ...]:
    family, draws = model.posterior_.model, model.posterior_.measures
    records = draws.parameters
    if isinstance(family, MixedModel):
        part, records = next(p for p in family.split(records, False) if column in p[0].columns)
        family, column = part.model, part.columns.index(column)
    if not isinstance(family, ContinuousModel):
        raise ValueError(
            f"One column of several needs a Gaussian or Student-t family, not {family.describe()}. "
            "Fit a mixture to that column alone."
        )
    scaling = family.scaling
    if column in scaling.kept:
        at = scaling.kept.tolist().index(column)
        means, variances = (m[:, at] for m in column_moments(family.kernel(), records, False))
        means, sds = (
            scaling.centre[at] + scaling.scale[at] * means,
            scaling.scale[at] * variances**0.5,
        )
    else:
        named = family.parameters(records)
        means, sds = named["mean"][:, column], named["covariance"][:, column, column] ** 0.5
    dof = getattr(family, "tail_dof", None)
    shape = stats.norm() if dof is None else stats.t(dof, scale=np.sqrt(max(dof - 2, 1) / dof))
    curves, first = [], 0
    for draw in draws:
        own = slice(first, first := first + len(draw.parameters))
        heights = shape.pdf((grid[:, None] - means[own]) / sds[own]) / sds[own]
        curves.append(heights @ special.softmax(draw.log_weights[:-1]))
    return np.mean(curves, axis=0), *np.quantile(curves, [0.5 - level / 2, 0.5 + level / 2], 0)
