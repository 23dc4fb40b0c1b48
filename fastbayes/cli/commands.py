"""``fastbayes cluster`` and ``fastbayes predict``."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ..chains.settings import thread_count
from ..storage.files import load, save
from . import columns
from .labels import write_labels
from .messages import counted, note, printable
from .reading.layout import Dialect
from .reading.opening import open_source
from .reading.source import Source, default_names
from .report import fit_report
from .targets import STANDARD_OUTPUT, check_targets, opened


def cluster(options: Namespace) -> None:
    targets = {
        "--output": options.output,
        "--checkpoint": options.checkpoint,
        "--save-model": options.save_model,
        "--plot": options.plot,
    }
    check_targets({"the data": options.data}, targets)
    _check_json(options, options.output)
    source = source_of(options)
    plot = _plotter(options.plot) if options.plot else None
    data, categorical = columns.for_fitting(source, options)
    _tell(options, source, data)
    model = _mixture(options, data, categorical)
    model.fit(data.table)
    if options.save_model:
        # The file is for prediction, and must not steer a later fit or name this machine's paths.
        save(model.set_params(checkpoint=None, n_jobs=None, progress="auto"), options.save_model)
        model.set_params(n_jobs=options.threads)
    if options.output:
        write_labels(model, data, options.output)
    report = json.dumps(fit_report(model, data)) if options.json else printable(model.summary())
    print(report, file=sys.stderr if options.output in STANDARD_OUTPUT else sys.stdout)
    if plot:
        plot(model)


def predict(options: Namespace) -> None:
    output = options.output or "-"
    check_targets({"the model": options.model, "the data": options.data}, {"--output": output})
    _check_json(options, output)
    os.stat(options.data)  # a wrong name is refused before the slow imports
    model = load(options.model)

    from ..mixture.base import Mixture

    if not isinstance(model, Mixture) or not hasattr(model, "labels_"):
        raise ValueError(f"{options.model} holds a {type(model).__name__}, not a fitted mixture.")
    model.set_params(n_jobs=options.threads)
    names = list(getattr(model, "feature_names_in_", default_names(model.n_features_in_)))
    source = source_of(options, names)
    data = columns.for_predicting(source, options, names, model.posterior_.model.levels)
    _tell(options, source, data)
    sizes = write_labels(model, data, output)
    if options.json:
        clusters = [{"label": k, "n_rows": size} for k, size in enumerate(sizes.tolist())]
        print(
            json.dumps({"n_rows": int(np.sum(sizes)), "columns": data.names, "clusters": clusters})
        )


def _check_json(options: Namespace, output: str | None) -> None:
    if options.json and output in STANDARD_OUTPUT:
        raise ValueError("--json takes standard output, so the labels need a file: add -o FILE.")


def source_of(options: Namespace, known_names: Sequence[str] = ()) -> Source:
    dialect = Dialect(**{field.name: getattr(options, field.name) for field in fields(Dialect)})
    return open_source(options.data, dialect, thread_count(options.threads), known_names)


def _tell(options: Namespace, source: Source, data: columns.Data) -> None:
    if not options.quiet:
        table = data.table
        size = f"read {counted(table.n_rows, 'row')} of {counted(table.n_columns, 'column')}"
        holes = [counted(count, "missing cell")] if (count := table.n_missing.sum()) else []
        note("; ".join([size, *holes, *source.notes]))


def _mixture(options: Namespace, data: columns.Data, categorical: list[int]) -> Any:
    from ..families.lookup import FAMILIES
    from ..mixture.estimators import DirichletProcessMixture, FiniteMixture

    if options.family not in (None, "auto", *FAMILIES):
        raise ValueError(f"--family must be one of {', '.join(FAMILIES)}; got {options.family!r}.")
    table = data.table
    family = {table.names[j]: "categorical" for j in categorical}
    if options.family:
        numeric = [name for j, name in enumerate(table.names) if j not in table.categories]
        family = dict.fromkeys(numeric, options.family) | family
    settings: dict[str, Any] = {
        "family": family or "auto",
        "checkpoint": options.checkpoint,
        "n_draws": options.draws,
        "max_time": options.max_time,
        "n_jobs": options.threads,
        "progress": False if options.quiet else "auto",
        "random_state": options.seed,
    }
    if options.clusters:
        return FiniteMixture(options.clusters, **settings)
    return DirichletProcessMixture(**settings)


def _plotter(path: str) -> Callable[[Any], None]:
    """Refuse now what could otherwise fail only after the fit."""
    from .. import plot  # isort: skip
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 5.5), dpi=150, layout="constrained")
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"--plot must end in .png, .svg, .pdf or the like; got {path}.")

    def draw(model: Any) -> None:
        plot.clusters(model, ax=figure.subplots())
        with opened(path) as file:
            figure.savefig(file, format=kind)

    return draw
