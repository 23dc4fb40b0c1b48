"""``fastbayes cluster`` and ``fastbayes predict``."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from ..chains.settings import thread_count
from ..storage.decoding import build
from ..storage.files import write
from . import columns, models
from .labels import write_labels
from .messages import counted, note, printable
from .reading.layout import Dialect
from .reading.opening import open_source
from .reading.source import Source
from .report import fit_report, sizes_report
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
    model = models.fit(options, data.table, categorical)
    posterior = model.attributes["posterior_"]
    if options.save_model:
        write(model, options.save_model)
    if options.output:
        write_labels(posterior.predictive, data, options.output, thread_count(options.threads))
    if options.json:
        report = json.dumps(fit_report(posterior, data.names, options.seed))
    else:
        report = printable(posterior.summary())
    print(report, file=sys.stderr if options.output in STANDARD_OUTPUT else sys.stdout)
    if plot:
        plot(build(model).set_params(n_jobs=options.threads))


def predict(options: Namespace) -> None:
    output = options.output or "-"
    check_targets({"the model": options.model, "the data": options.data}, {"--output": output})
    _check_json(options, output)
    posterior, names = models.saved_posterior(options.model)
    source = source_of(options, names)
    data = columns.for_predicting(source, options, names, posterior.model.levels)
    _tell(options, source, data)
    sizes = write_labels(posterior.predictive, data, output, thread_count(options.threads))
    if options.json:
        print(json.dumps(sizes_report(sizes, data.names)))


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
