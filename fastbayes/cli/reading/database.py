"""DuckDB, kept to local files, and the columns of its tables as arrays."""

import glob
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from ...rows.labels import Labels, as_labels, recode
from .source import Cells, Request

Connection = duckdb.DuckDBPyConnection
Meaning = Callable[[str], str | None]  # from a cell's text to its label, or None if it is missing


@contextmanager
def connected(n_threads: int) -> Iterator[Connection]:
    with tempfile.TemporaryDirectory(prefix="fastbayes-") as spill:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": spill,
            "threads": n_threads,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield connection
            except RuntimeError as error:
                # This is how DuckDB passes on a Ctrl-C.
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from None
                raise


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def local_file(path: str) -> str:
    """Return SQL for exactly this file: neither a URL nor a pattern."""
    return literal(glob.escape(os.path.abspath(path)))


class Fetched:
    """Every row of ``table``, a name or a subquery with a column c{j} for each one requested and
    k{j} for each one kept. ``others`` names any further columns to put in ``arrays``."""

    def __init__(self, connection: Connection, table: str, request: Request, *others: str) -> None:
        self.request, self.texts = request, {}
        selected = {name: name for name in others}
        for j in request.columns:
            selected[f"c{j}"] = f"coalesce(c{j}, 'nan'::FLOAT)"
            if j in request.text:
                distinct = f"SELECT DISTINCT c{j} FROM {table} WHERE c{j} NOT NULL"
                connection.execute(f"CREATE OR REPLACE TYPE names{j} AS ENUM ({distinct})")
                [[self.texts[j]]] = connection.sql(f"SELECT enum_range(NULL::names{j})").fetchall()
                code = f"enum_code(TRY_CAST(c{j} AS names{j}))::INTEGER"
                selected[f"c{j}"] = f"coalesce({code}, -1)"
        selected |= {f"k{j}": f"coalesce(k{j}, '')" for j in request.kept}
        listed = ", ".join(f"{sql} AS {name}" for name, sql in selected.items())
        self.arrays: Any = connection.sql(f"SELECT {listed} FROM {table}").fetchnumpy()

    def cells(self, rows: slice | NDArray[np.intp], meaning: Meaning) -> Cells:
        """Return the rows that are data."""
        values, labels = {j: self.arrays[f"c{j}"][rows] for j in self.request.columns}, {}
        for j, texts in self.texts.items():
            values[j], labels[j] = _categories(values[j], texts, meaning)
        return Cells(values, labels, {j: self.arrays[f"k{j}"][rows] for j in self.request.kept})


def _categories(
    codes: NDArray[Any], texts: list[str], meaning: Meaning
) -> tuple[NDArray[Any], Labels]:
    """Only texts that occur become labels. True and false, however capitalised, are what a data
    frame's reader would make of them."""
    used = np.bincount(codes + 1, minlength=len(texts) + 1)[1:].tolist()
    meant = [meaning(text) if count else None for text, count in zip(texts, used, strict=True)]
    labels: list[Any] = sorted({label for label in meant if label is not None})
    places = {label: at for at, label in enumerate(labels)}
    if labels and all(label.lower() in ("true", "false") for label in labels):
        places, labels = {label: int(label.lower() == "true") for label in labels}, [False, True]
    dtype = np.float32 if len(labels) <= 2**24 else np.float64
    return recode(codes, [places.get(each, np.nan) for each in meant], dtype), as_labels(labels)
