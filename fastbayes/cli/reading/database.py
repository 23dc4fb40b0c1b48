"""DuckDB, kept to local files, and the columns of its tables as arrays."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from ...rows.labels import Labels, as_labels
from .source import Cells, Request

Connection = duckdb.DuckDBPyConnection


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


def fetch(connection: Connection, request: Request, rows: str = "true") -> Cells:
    """The table ``cells`` has a column c{j} for each one requested and k{j} for each one kept.

    ``rows`` is the condition on which rows are data.
    """
    labels, selected = {}, {}
    for j in request.columns:
        selected[f"c{j}"] = f"coalesce(c{j}, 'nan'::FLOAT)"
        if j in request.text:
            distinct = f"SELECT DISTINCT c{j} FROM cells WHERE {rows} AND c{j} NOT NULL ORDER BY 1"
            labels[j] = as_labels([label for (label,) in connection.sql(distinct).fetchall()])
            selected[f"c{j}"] = "'nan'::DOUBLE"
            if len(labels[j]):
                connection.execute(f"CREATE TYPE names{j} AS ENUM ({distinct})")
                code = f"enum_code(TRY_CAST(c{j} AS names{j}))"
                selected[f"c{j}"] = f"coalesce({code}::DOUBLE, 'nan')"
    selected |= {f"k{j}": f"coalesce(k{j}, '')" for j in request.kept}
    listed = ", ".join(f"{sql} AS {name}" for name, sql in selected.items())
    arrays: Any = connection.sql(f"SELECT {listed} FROM cells WHERE {rows}").fetchnumpy()
    values = {j: arrays[f"c{j}"] for j in request.columns}
    for j, found in labels.items():
        values[j], labels[j] = _with_truth_values(values[j], found)
    return Cells(values, labels, {j: arrays[f"k{j}"] for j in request.kept})


def _with_truth_values(codes: NDArray[Any], labels: Labels) -> tuple[NDArray[Any], Labels]:
    """True and false, however capitalised, are what a data frame's reader would make of them."""
    if not len(labels) or any(label.lower() not in ("true", "false") for label in labels):
        return codes, labels
    true = np.flatnonzero([label.lower() == "true" for label in labels])
    return np.where(np.isnan(codes), np.nan, np.isin(codes, true)), as_labels([False, True])
