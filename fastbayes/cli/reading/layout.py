"""Where the table is in a text file, judged from its first lines.

DuckDB's own sniffer cannot be left to it: it splits ``1,5;2,5`` at the commas, and takes every row
above a ragged one for a title.
"""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..messages import counted
from .spelling import BLANK, DRESSED, MISSING_NUMBER, SEPARATED, is_number

# The comma comes last, since the others' fields may hold decimal commas.
DELIMITERS = "\t;|,"
MOST_TITLES = 50
FEWEST_RISING_NAMES = 6


@dataclass(frozen=True)
class Dialect:
    """What the user has stated. None leaves it to be found."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    missing: Sequence[str] = ()
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not any(self.cells[width:])


@dataclass(frozen=True)
class Layout:
    """``n_above`` counts the records that are not blank above the data, the header among them."""

    delimiter: str
    header: list[str] | None
    n_above: int
    n_fields: int  # in the longest record
    sample: list[list[str]]  # by column
    numeric: list[int]


def find_layout(lines: list[str], dialect: Dialect, known_names: Sequence[str] = ()) -> Layout:
    """A first row of ``known_names`` is a header."""
    split = {mark: _records(lines, mark) for mark in dialect.delimiter or DELIMITERS}
    below = {
        mark: [each for each in records if each.line > (dialect.skip or 0)]
        for mark, records in split.items()
    }
    delimiter = max(below, key=lambda mark: _regularity(below[mark]))
    records = below[delimiter]
    if not records:
        raise ValueError("It has no rows.")
    width = _width(records)
    body = [each for each in records if each.fits(width)]
    missing = {*MISSING_NUMBER, *(text.lower() for text in dialect.missing)}
    numeric = _numeric(body[min(len(body) // 2, MOST_TITLES) :], width, missing)
    if width == 1 and all(_is_spaced(each.cells[0]) for each in body[-5:]):
        raise ValueError(
            f"Line {body[-1].line} holds several numbers with spaces between them. If one space "
            "separates the fields, pass --delimiter ' '."
        )
    top = 0 if dialect.skip is not None else _top(records, width, numeric, missing)
    first, rest = records[top], records[top + 1 :]
    header = dialect.header
    if header is None:
        header = _is_header(first, [each for each in rest if each.fits(width)], numeric, missing,
                            known_names)  # fmt: skip
    if not header and top:
        raise ValueError(
            f"Line {records[top - 1].line} does not match the {counted(width, 'field')} of the "
            "rows below it, and no header was found. Correct it, pass over it with --skip "
            f"{first.line - 1}, or name the separator with --delimiter."
        )
    data = rest if header else records[top:]
    if not data:
        raise ValueError("It has a header, but no rows.")
    if header and any(first.cells[width:]):
        raise ValueError(
            f"The header in line {first.line} has {len(first.cells)} fields, but the rows have "
            f"{width}."
        )
    if header and dialect.skip is not None and len(first.cells) < width:
        raise ValueError(
            f"The header in line {first.line} has {counted(len(first.cells), 'field')}, but the "
            f"rows have {width}."
        )
    fitting = [each for each in data if each.fits(width)]
    return Layout(
        delimiter,
        first.cells[:width] if header else None,
        len(split[delimiter]) - len(data),
        max(len(each.cells) for each in split[delimiter]),
        [[each.cells[j] for each in fitting] for j in range(width)],
        _numeric(fitting, width, missing, if_empty=True),
    )


def _records(lines: list[str], delimiter: str) -> list[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    records, line = [], 1
    try:
        for cells in reader:
            cells = [cell.strip(BLANK) for cell in cells]
            if any(cells):
                records.append(Record(line, cells))
            line = reader.line_num + 1
    except csv.Error:  # a field too long for the sample: the full read will judge it
        pass
    return records


def _regularity(records: list[Record]) -> tuple[int, bool]:
    """Return how many records have the commonest number of fields, where that is above 1."""
    lengths = Counter(len(each.cells) for each in reversed(records))
    length, count = (lengths.most_common(1) or [(1, 0)])[0]
    return (count if length > 1 else 0), set(lengths) == {1}


def _width(records: list[Record]) -> int:
    """A separator that ends every line adds no column, unless the header names one there."""
    width = Counter(len(each.cells) for each in reversed(records)).most_common(1)[0][0]
    typical = [each.cells for each in records if len(each.cells) == width]
    while width > 1 and not any(cells[width - 1] for cells in typical):
        width -= 1
    return width


def _is_spaced(cell: str) -> bool:
    return " " in cell and SEPARATED.fullmatch(cell) is not None


def _numeric(
    records: list[Record], width: int, missing: set[str], if_empty: bool = False
) -> list[int]:
    """Return the columns in which at least half of the values are meant as numbers."""
    numeric = []
    for j in range(width):
        cells = [each.cells[j] for each in records if each.cells[j].lower() not in missing]
        count = sum(is_number(cell) or DRESSED.fullmatch(cell) is not None for cell in cells)
        if 2 * count >= len(cells) and (cells or if_empty):
            numeric.append(j)
    return numeric


def _words(record: Record, numeric: list[int], missing: set[str]) -> list[str]:
    cells = [record.cells[j] for j in numeric if j < len(record.cells)]
    return [cell for cell in cells if not is_number(cell) and cell.lower() not in missing]


def _top(records: list[Record], width: int, numeric: list[int], missing: set[str]) -> int:
    """Return the place of the header, or else of the first row. Titles stand above it."""
    fitting = [at for at, each in enumerate(records) if each.fits(width)]
    if not numeric:
        least = max(width - 1, min(width, 2))
        return next(
            (at for at in fitting[:MOST_TITLES] if records[at].n_filled >= least), fitting[0]
        )
    wordy, last = [], fitting[0]
    for last in fitting[:MOST_TITLES]:
        if _words(records[last], numeric, missing):
            wordy.append(last)
        elif any(is_number(records[last].cells[j]) for j in numeric):
            break
    if wordy:
        return max(wordy, key=lambda at: records[at].n_filled)
    return next(at for at in fitting if at == last or records[at].n_filled > 1 or width == 1)


def _is_header(
    first: Record, rows: list[Record], numeric: list[int], missing: set[str], known: Sequence[str]
) -> bool:
    if known and set(known) <= set(first.cells):
        return True
    if not numeric:
        seen = [set(column) for column in zip(*(each.cells for each in rows), strict=False)]
        recurring = sum(cell in column for cell, column in zip(first.cells, seen, strict=False))
        return 2 * recurring < first.n_filled
    numbers = _numbers(first, numeric)
    if _words(first, numeric, missing):
        if not numbers:
            return True
    elif (
        not rows
        or not _like_names(numbers)
        or all(_like_names(_numbers(each, numeric)) for each in rows[:3])
    ):
        return False
    elif numbers == [str(j) for j in range(len(numbers))] and not all(
        number.lstrip("-").isdigit() for number in _numbers(rows[0], numeric)
    ):
        return True  # as pandas writes an array
    raise ValueError(
        f"Line {first.line} may be a header or a row: it starts "
        f"{', '.join(first.cells[:4])!r:.80}. Say which with --header or --no-header."
    )


def _numbers(record: Record, numeric: list[int]) -> list[str]:
    return [
        record.cells[j] for j in numeric if j < len(record.cells) and is_number(record.cells[j])
    ]


def _like_names(numbers: list[str]) -> bool:
    """Whether numbers run as column numbers, years or wavelengths do."""
    try:
        steps = [b - a for a, b in pairwise(float(each.replace(",", ".")) for each in numbers)]
    except ValueError:
        return False
    if numbers == ["0"] or (steps == [1] and numbers[0].isdigit()):
        return True
    even = len(steps) > 1 and len(set(steps)) == 1
    return (even or len(numbers) >= FEWEST_RISING_NAMES) and min(steps) > 0
