"""CSV, TSV and their like. Every cell is read as text and converted by one strict rule, so that a
stray word or a ragged row is an error wherever it stands in the file."""

import gzip
import os
import re
import shutil
import tempfile
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import duckdb
import numpy as np

from ..messages import counted
from .database import Connection, Fetched, connected, literal, local_file
from .layout import Dialect, find_layout
from .source import Cells, Request, Source, default_names
from .spelling import BLANK, MISSING, MISSING_NUMBER, decimal_mark, grouped, is_number

SAMPLED_CHARACTERS = 1 << 16
FEWEST_SAMPLED_LINES = 120
LONGEST_LINE = 1 << 21  # DuckDB's limit, in bytes
WELL_FORMED, EMPTY, SHORT, LONG, END = range(5)
END_MARK = "\x02"
# On wide tables, DuckDB plans one pattern much sooner than a list of texts.
NO_NUMBER = f"(?i)[{BLANK}]*({'|'.join(map(re.escape, MISSING_NUMBER))})[{BLANK}]*"


class TextFile(Source):
    def __init__(
        self, path: str, dialect: Dialect, n_threads: int, known_names: Sequence[str] = ()
    ) -> None:
        super().__init__(path)
        self.dialect, self.n_threads = dialect, n_threads
        with self._opened() as file:
            lines = _first_lines(file)
        try:
            self.layout = layout = find_layout(lines, dialect, known_names)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        self.width, self.named = len(layout.sample), layout.header is not None
        names = default_names(self.width)
        self.names = [own or name for own, name in zip(layout.header or names, names, strict=True)]
        self.text = set(range(self.width)) - set(layout.numeric)
        if layout.header and not layout.header[0] and self.width > 1:
            self.idle = {0}  # as pandas and R write row names
        if not self.named:
            self.notes.append("found no header, so the first row is data")
        if dialect.skip is None and (titles := layout.n_above - self.named):
            self.notes.append(f"passed over {counted(titles, 'line')} above the header")

    def read(self, request: Request) -> Cells:
        numeric = [j for j in request.columns if j not in request.text]
        sample = {self.names[j]: self.layout.sample[j] for j in numeric}
        self.decimal = self.dialect.decimal or decimal_mark(sample, self.layout.delimiter)
        with connected(self.n_threads) as connection:
            # These queries have nothing to optimise, and trying is slow on thousands of columns.
            connection.execute("PRAGMA disable_optimizer")
            if self.dialect.encoding == "utf-8":
                try:
                    return self._read(connection, request, self.path, copied=False)
                except duckdb.Error:
                    pass
            # DuckDB takes neither mixed line ends nor, in parallel, line ends inside quotes.
            with tempfile.TemporaryDirectory(prefix="fastbayes-") as folder:
                plain = os.path.join(folder, "plain.csv")
                with self._opened() as file, open(plain, "w", encoding="utf-8") as copy:
                    shutil.copyfileobj(file, copy)
                    copy.write(f"\n{END_MARK}\n")
                try:
                    return self._read(connection, request, plain, copied=True)
                except duckdb.Error as error:
                    cause = re.split(r"\s*Possible (?:fix|Solution)", str(error))[0]
                    cause = re.sub(r"(?s)(Original Line: [^\n]{0,80}).*\n(?=.)", r"\1\n", cause)
                    raise ValueError(f"{self.path}: {cause:.600}") from None

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.dialect.encoding == "utf-8" else self.dialect.encoding
        opener = gzip.open if self.path.lower().endswith(".gz") else open
        try:
            with opener(self.path, "rt", encoding=encoding) as file:
                yield file
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not text in {self.dialect.encoding}. Name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16, or save it as CSV in UTF-8."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{self.path} is not a whole gzip file: {error}") from None

    def _scan(self, path: str, parallel: bool) -> str:
        """Only a field that the line lacks is NULL. A spare column catches one too many."""
        columns = ", ".join(f"f{j}: 'VARCHAR'" for j in range(self.layout.n_fields + 1))
        compression = "gzip" if path.lower().endswith(".gz") else "none"
        return (
            f"read_csv({local_file(path)}, auto_detect = false, header = false, "
            f"columns = {{{columns}}}, delim = {literal(self.layout.delimiter)}, quote = '\"', "
            f"escape = '\"', nullstr = chr(1), null_padding = true, parallel = {parallel}, "
            f"compression = '{compression}', hive_partitioning = false)"
        )

    def _state(self) -> str:
        def blank(columns: range) -> str:
            return f"trim(concat({', '.join(f'f{j}' for j in columns)}), {literal(BLANK)}) = ''"

        every, spare = range(self.layout.n_fields + 1), range(self.width, self.layout.n_fields + 1)
        return (
            f"CASE WHEN f0 > '!' AND f{self.width - 1} NOT NULL AND f{self.width} IS NULL "
            f"THEN {WELL_FORMED} WHEN {blank(every)} THEN {EMPTY} "
            f"WHEN f0 = {literal(END_MARK)} THEN {END} "
            f"WHEN f{self.width - 1} IS NULL THEN {SHORT} "
            f"WHEN {blank(spare)} THEN {WELL_FORMED} ELSE {LONG} END::TINYINT"
        )

    def _label(self, cell: str) -> str | None:
        cell = cell.strip(BLANK)
        missing = cell in MISSING or cell in self.dialect.missing
        return None if missing else unicodedata.normalize("NFC", cell)

    def _number(self, j: int) -> str:
        """What is neither a number nor missing becomes infinite."""
        cell = f"trim(f{j}, {literal(BLANK)})"
        missing = f"regexp_full_match(f{j}, {literal(NO_NUMBER)})"
        plain = f"f{j}" if self.decimal == "." else f"replace(replace(f{j}, '.', '!'), ',', '.')"
        digits = f"replace({plain}, '\u2212', '-')"
        if self.dialect.decimal:
            joined = f"regexp_replace({digits}, '[^-0-9.]', '', 'g')"
            is_grouped = f"regexp_full_match({cell}, {literal(grouped(self.decimal))})"
            digits = f"CASE WHEN {is_grouped} THEN {joined} ELSE {digits} END"
        number = (
            f"coalesce(TRY_CAST({plain} AS DOUBLE), CASE WHEN {missing} "
            f"THEN 'nan'::DOUBLE ELSE TRY_CAST({digits} AS DOUBLE) END, 'inf')"
        )
        if not self.dialect.missing:
            return number
        stated = ", ".join(map(literal, self.dialect.missing))
        return f"CASE WHEN {cell} IN ({stated}) THEN 'nan'::DOUBLE ELSE {number} END"

    def _read(self, connection: Connection, request: Request, path: str, copied: bool) -> Cells:
        scan = self._scan(path, parallel=not copied)
        selected = [
            f"{self._state()} AS state",
            *(f"f{j} AS c{j}" for j in request.columns if j in request.text),
            *(f"{self._number(j)} AS c{j}" for j in request.columns if j not in request.text),
            *(f"f{j} AS k{j}" for j in request.kept),
        ]
        table = f"(SELECT {', '.join(selected)} FROM {scan})"
        if set(request.columns) & set(request.text):
            # Each column of names takes a pass of its own, which must not parse the file again.
            connection.execute(f"CREATE OR REPLACE TABLE cells AS FROM {table}")
            table = "cells"
        fetched = Fetched(connection, table, request, "state")
        states = fetched.arrays["state"]
        if copied:
            # On one thread, DuckDB lets an open quote swallow the rest of the file in silence.
            if states[-1] != END:
                row = np.count_nonzero(states != EMPTY) - self.layout.n_above
                place = f"or after row {row:,}" if row > 0 else "the header"
                raise ValueError(f"{self.path}: A quote opens in {place} and is never closed.")
            states = states[:-1]
        places = np.flatnonzero(states != EMPTY)[self.layout.n_above :]
        if not len(places):
            raise ValueError(f"{self.path}: It has no rows.")

        def fields(row: int) -> list[str]:
            found = connection.sql(f"FROM {scan} LIMIT 1 OFFSET {places[row]}").fetchall()[0]
            return [field for field in found if field is not None]

        for row in np.flatnonzero(states[places])[:1]:
            line = self.layout.delimiter.join(ragged := fields(row))
            raise ValueError(
                f"{self.path}: Row {row + 1:,} has {counted(len(ragged), 'field')} where the "
                f"others have {self.width}: {line!r:.80}. Correct or delete it, or name the "
                "separator with --delimiter."
            )
        n_empty = places[-1] - places[0] + 1 - len(places)
        cells = fetched.cells(places if n_empty else slice(places[0], places[-1] + 1), self._label)
        for j, values in cells.values.items():
            for row in np.flatnonzero(np.isinf(values))[:1]:
                raise self._stray(j, row, fields(row)[j].strip(BLANK))
        if n_empty:
            self.notes.append(f"passed over {counted(n_empty, 'empty row')}")
        return cells

    def _stray(self, j: int, row: int, cell: str) -> ValueError:
        advice = (
            f"Correct it, or pass --missing={cell!r:.40} if it marks a missing value. If the "
            "column is no measurement, name it in --exclude or --categorical."
        )
        if is_number(cell) and re.search("[.,'\u00a0\u202f]", cell) and not self.dialect.decimal:
            advice = (
                f"The decimal mark was taken to be {self.decimal!r}. State it with --decimal, "
                "which also lets thousands be set apart."
            )
        return ValueError(
            f"{self.path}: Column {self.names[j]!r} holds numbers, but row {row + 1:,} has "
            f"{cell!r:.60}. {advice}"
        )


def _first_lines(file: TextIO) -> list[str]:
    lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), FEWEST_SAMPLED_LINES))
    if any(len(line) == LONGEST_LINE for line in lines):
        raise ValueError(f"{file.name} has a line of over {LONGEST_LINE:,} characters, the limit.")
    return lines + file.readlines(SAMPLED_CHARACTERS)
