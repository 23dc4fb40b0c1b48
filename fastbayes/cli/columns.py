"""Which of a file's columns are modelled, and the table that they make."""

import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows.table import Table
from .messages import counted, listed
from .reading.source import Cells, Request, Source, default_names


@dataclass(frozen=True)
class Data:
    """``kept`` holds the columns to copy to the output."""

    table: Table
    names: list[str]
    kept: list[tuple[str, NDArray[Any]]]


def for_fitting(source: Source, options: Namespace) -> tuple[Data, list[int]]:
    """Also return the places, in the table, of the columns that were said to be categorical."""
    columns, kept = _chosen(source, options)
    stated = _named(source, options.categorical, "--categorical")
    for name, count in Counter(source.names[j] for j in columns).items():
        if count > 1:
            raise ValueError(f"{count} columns of {source.path} are named {name!r}. Rename them.")
    cells = source.read(Request(columns, {*source.text, *stated}, kept))
    _check_rows(source, cells)
    empty = [j for j in columns if np.isnan(cells.values[j][0]) and np.isnan(cells.values[j]).all()]
    if len(empty) == len(columns):
        raise ValueError(f"{source.path} has no values in {_list(source, empty)}.")
    if empty:
        source.notes.append(f"left out {_list(source, empty)}, with no values")
    if idle := [j for j in source.idle if j not in columns and j not in kept]:
        source.notes.append(f"left out {_list(source, idle)}, as the rows' names")
    columns = [j for j in columns if j not in empty]
    return _data(source, cells, columns), [at for at, j in enumerate(columns) if j in stated]


def for_predicting(
    source: Source, options: Namespace, names: list[str], categorical: Collection[int]
) -> Data:
    """Columns are matched by name, or by position where the model or the file has no names."""
    columns, kept = _chosen(source, options)
    found = [_matches(source, name) for name in names]
    unnamed = names == default_names(len(names))
    if source.named and all(found) and not (unnamed and options.columns):
        columns = [_only(source, name, each) for name, each in zip(names, found, strict=True)]
    elif not source.named and not unnamed and all(found):
        columns = [each[0] for each in found]
    elif source.named and not unnamed:
        lacking = [name for name, each in zip(names, found, strict=True) if not each]
        raise ValueError(
            f"The model needs {listed(lacking)}, but {source.path} has {listed(source.names)}."
        )
    elif len(columns) != len(names):
        raise ValueError(
            f"The model needs {counted(len(names), 'column')}, but {source.path} has "
            f"{len(columns)}: {_list(source, columns)}. Choose them, in order, with --columns."
        )
    elif not unnamed:
        source.notes.append(f"took the columns to be {listed(names)}")
    cells = source.read(Request(columns, {columns[at] for at in categorical}, kept))
    _check_rows(source, cells)
    return _data(source, cells, columns)


def _check_rows(source: Source, cells: Cells) -> None:
    if not len(next(iter(cells.values.values()))):
        raise ValueError(f"{source.path}: It has no rows.")


def _data(source: Source, cells: Cells, columns: list[int]) -> Data:
    names = [source.names[j] for j in columns]
    whole = not source.named and columns == list(range(len(source.names)))
    table = Table.from_columns(
        [cells.values[j] for j in columns],
        None if whole else names,
        {at: cells.labels[j] for at, j in enumerate(columns) if j in cells.labels},
    )
    return Data(table, names, [(source.names[j], each) for j, each in cells.kept.items()])


def _chosen(source: Source, options: Namespace) -> tuple[list[int], list[int]]:
    kept = _named(source, options.keep, "--keep")
    unwanted = {*_named(source, options.exclude, "--exclude")}
    columns = _named(source, options.columns, "--columns")
    if not columns:
        columns, unwanted = list(range(len(source.names))), {*unwanted, *kept, *source.idle}
    if not (columns := [j for j in columns if j not in unwanted]):
        raise ValueError(f"No column of {source.path} is left to use.")
    return columns, kept


def _named(source: Source, arguments: list[str], option: str) -> list[int]:
    """Commas separate names, unless the whole argument is a name."""
    places = []
    for argument in arguments:
        for name in [argument] if _matches(source, argument) else argument.split(","):
            if not (found := _matches(source, name)):
                raise ValueError(
                    f"{option} names {name!r}, but {source.path} has {listed(source.names, 40)}."
                )
            places += found
    return list(dict.fromkeys(places))


def _matches(source: Source, name: str) -> list[int]:
    """An exact match goes before one that differs in capitals or outer spaces."""
    if name in source.names:
        return [j for j, own in enumerate(source.names) if own == name]
    return [j for j, own in enumerate(source.names) if _folded(own) == _folded(name)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _only(source: Source, name: str, found: list[int]) -> int:
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns of {source.path} are named {name!r}. Rename them.")
    return found[0]


def _list(source: Source, columns: list[int]) -> str:
    return listed([source.names[j] for j in columns])
