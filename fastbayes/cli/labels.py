"""One line per row: any kept columns, then the label and its probability."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..mixture.predictive import Predictive
from ..rows.labels import as_number
from ..rows.table import Table
from .columns import Data
from .targets import opened

BLOCK_CELLS = 1 << 22  # rows x clusters, or rows x 16 if that is more
STEPS = 10_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_labels(
    predictive: Predictive, data: Data, path: str, n_threads: int
) -> NDArray[np.int64]:
    """Return the number of rows in each cluster."""
    n_clusters = predictive.n_clusters
    delimiter = "\t" if path.lower().endswith(".tsv") else ","
    special = re.compile(f'["\r\n{delimiter}]')

    def field(text: str) -> str:
        if text.startswith(FORMULA_STARTS) and as_number(text) is None:
            text = "'" + text  # a spreadsheet would run it
        if special.search(text):
            text = '"' + text.replace('"', '""') + '"'
        return text + delimiter

    # Looking the spellings up is several times quicker than formatting each row.
    label_texts = np.array([f"{k}{delimiter}" for k in range(n_clusters)], object)
    chance_texts = np.array([f"{step / STEPS:.4f}\n" for step in range(STEPS + 1)], object)
    own = ("label", "probability")
    names = [f"input_{name}" if name in own else name for name, _ in data.kept]
    text = "".join(map(field, names)) + delimiter.join(own) + "\n"
    sizes = np.zeros(n_clusters, np.int64)
    with opened(path) as file:
        for rows, block in _blocks(data.table, BLOCK_CELLS // max(n_clusters, 16)):
            probabilities = np.empty((block.n_rows, n_clusters))
            labels = predictive.classify(predictive.model.rows(block), n_threads, probabilities)
            chances = np.take_along_axis(probabilities, labels[:, None], axis=1)[:, 0]
            fields = np.empty((len(labels), len(names) + 2), object)
            for at, (_, cells) in enumerate(data.kept):
                fields[:, at] = list(map(field, cells[rows].tolist()))
            fields[:, -2] = label_texts[labels]
            fields[:, -1] = chance_texts[np.rint(chances * STEPS).astype(np.intp)]
            file.write((text + "".join(fields.ravel().tolist())).encode())
            text, sizes = "", sizes + np.bincount(labels, minlength=len(sizes))
    return sizes


def _blocks(table: Table, size: int) -> Iterator[tuple[slice, Table]]:
    for first in range(0, table.n_rows, size):
        rows = slice(first, first + size)
        columns = [column[rows] for column in table.columns]
        yield rows, Table.from_columns(columns, table.names, table.categories)
