"""A digest of data, by which a comparison notices that two models were fitted to different rows.

Each column's digest is a sum over its cells. So it ignores the order of the rows, and the digests
of two batches add up to that of both.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..rows.table import Table
from ._digest import add_scrambled

BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Fingerprint:
    """One digest per column.

    ``modelled`` is False where some columns may be covariates: a user's function does not say
    which part of its data it explains.
    """

    columns: tuple[int, ...]
    modelled: bool = True

    def __add__(self, other: "Fingerprint") -> "Fingerprint":
        pairs = zip(self.columns, other.columns, strict=True)
        return Fingerprint(tuple((a + b) % 2**64 for a, b in pairs), self.modelled)

    def matches(self, other: "Fingerprint") -> bool:
        """Return whether both can be about the same observations."""
        ours, theirs = Counter(self.columns), Counter(other.columns)
        return (
            bool(ours & theirs)
            and (not self.modelled or ours <= theirs)
            and (not other.modelled or theirs <= ours)
        )


def fingerprint(*tables: Any) -> Fingerprint:
    """Return the fingerprint of the modelled columns: vectors, matrices or data frames.

    Numbers count by value, whatever their type, and anything else by its text. Missing cells
    count for nothing.

    Examples
    --------
    >>> fingerprint([1, 2, 3]) == fingerprint([3.0, 1.0]) + fingerprint([2])
    True
    """
    return Fingerprint(tuple(digest for table in tables for digest in _digests(table)))


def fingerprint_of_counts(values: Any, counts: Any) -> Fingerprint:
    """Return the fingerprint of a column that holds each value this many times."""
    return Fingerprint((int(_each_digest(values) @ counts.astype(np.uint64)),))


def fingerprint_of_table(table: Table, rows: Any = None) -> Fingerprint:
    """Return the fingerprint of the cells that a table was read from, or of some rows of them."""
    if table.sparse is not None:
        matrix = table.sparse if rows is None else table.sparse[rows]
        digests = _each_digest(np.append(0.0, matrix.data))
        totals = np.repeat(digests[:1] * np.uint64(matrix.shape[0]), table.n_columns)
        np.add.at(totals, matrix.indices, digests[1:] - digests[0])
        return Fingerprint(tuple(totals.tolist()))
    parts = [
        fingerprint_of_codes(column, table.categories[j])
        if j in table.categories
        else fingerprint(column)
        for j, column in enumerate(
            table.columns if rows is None else (c[rows] for c in table.columns)
        )
    ]
    return Fingerprint(tuple(part.columns[0] for part in parts))


def fingerprint_of_codes(codes: Any, labels: Any) -> Fingerprint:
    """Return the fingerprint of a column of positions among the labels, NaN where missing."""
    places = np.fmin(codes, len(labels)).astype(np.intp) if codes.dtype.kind == "f" else codes
    counts = np.bincount(places, minlength=len(labels))[: len(labels)]
    return fingerprint_of_counts(_as_numbers(np.asarray(labels, dtype=object)), counts)


def fingerprint_of_arguments(data: Any) -> Fingerprint | None:
    """Return the fingerprint of whatever is passed to a user's likelihood, if it holds arrays."""
    parts = data.values() if isinstance(data, Mapping) else data
    if not isinstance(data, Mapping | tuple | list):
        parts = [data]
    elif not isinstance(data, Mapping) and all(np.isscalar(part) for part in data):
        parts = [list(data), *data] if len(data) <= 4 else [list(data)]  # or (successes, trials)
    tables = []
    for part in parts:
        if not (np.isscalar(part) or hasattr(part, "__array__") or _is_flat_list(part)):
            return None
        tables.append(part)
    if len(tables) > 64 and len({np.shape(table) for table in tables}) == 1:  # a list of rows
        tables = [tables]
    columns = fingerprint(*tables).columns
    return Fingerprint(columns, modelled=len(columns) == 1) if columns else None


def _is_flat_list(part: Any) -> bool:
    return isinstance(part, list | tuple) and all(np.isscalar(cell) for cell in part)


def _each_digest(values: Any) -> Any:
    digests = np.zeros(len(values), np.uint64)
    add_scrambled(values[None], digests)
    return digests


def _digests(table: Any) -> list[int]:
    cells = np.atleast_1d(np.asarray(table))
    cells = cells.reshape(len(cells), int(np.prod(cells.shape[1:])))
    if cells.dtype.kind not in "biuf":
        return [digest for column in cells.T for digest in _digests(_as_numbers(column))]
    totals = np.zeros(cells.shape[1], np.uint64)
    step = max(1, BLOCK_CELLS // max(1, cells.shape[1]))
    for start in range(0, len(cells) if cells.size else 0, step):
        add_scrambled(np.require(cells[start : start + step], np.float64, ["C", "A"]), totals)
    return totals.tolist()


def _as_numbers(column: Any) -> Any:
    if column.dtype.kind == "O":
        try:
            return column.astype(np.float64)
        except (TypeError, ValueError):
            pass
    texts, codes = np.unique(column.astype(str), return_inverse=True)
    hashes = (hashlib.blake2b(text.encode(errors="replace"), digest_size=6) for text in texts)
    numbers = np.array([int.from_bytes(value.digest()) for value in hashes], np.float64)
    return np.where(np.isin(texts, ["", "nan", "None", "<NA>"]), np.nan, numbers)[codes]
