"""Parquet files, whose columns state their own types."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import duckdb

from .database import Connection, Fetched, connected, local_file
from .source import Cells, Request, Source

NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
TEXT = ("VARCHAR", "BOOLEAN", "UUID")
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class ParquetFile(Source):
    def __init__(self, path: str, n_threads: int) -> None:
        super().__init__(path)
        self.n_threads = n_threads
        self.scan = f"read_parquet({local_file(path)}, hive_partitioning = false)"
        with self._connected() as connection:
            described = connection.sql(f"DESCRIBE FROM {self.scan}").fetchall()
        self.names, self.types = [row[0] for row in described], [row[1] for row in described]
        self.text = {j for j, kind in enumerate(self.types) if kind in TEXT}
        self.idle = {j for j, name in enumerate(self.names) if PANDAS_INDEX.fullmatch(name)}

    def read(self, request: Request) -> Cells:
        # Text that should be numbers is left for the estimator to convert or to refuse.
        text = {*request.text, *self.text}
        selected = [f"{self._column(j, j in text)} AS c{j}" for j in request.columns]
        selected += [f"#{j + 1}::VARCHAR AS k{j}" for j in request.kept]
        table = f"(SELECT {', '.join(selected)} FROM {self.scan})"
        with self._connected() as connection:
            fetched = Fetched(connection, table, replace(request, text=text))
        return fetched.cells(slice(None), lambda cell: cell if cell.strip(" ") else None)

    def _column(self, j: int, as_text: bool) -> str:
        if as_text:
            return f"#{j + 1}::VARCHAR"
        if not NUMBER.fullmatch(self.types[j]) and self.types[j] != '"NULL"':
            raise ValueError(
                f"Column {self.names[j]!r} holds {self.types[j]} values, which are neither numbers "
                "nor names. Leave it out with --exclude or --keep."
            )
        return f"#{j + 1}" if self.types[j] == "FLOAT" else f"#{j + 1}::DOUBLE"

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with connected(self.n_threads) as connection:
                yield connection
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"{self.path} cannot be read as Parquet: {cause}") from None
