"""A family for each column: the one that the user names, or else the one that its type implies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows.labels import as_number
from ..rows.profile import first_occurrences
from ..rows.table import Table
from .base import Family, Model
from .categorical import Categorical
from .gaussian import Gaussian
from .mixed import MixedModel, Part
from .multinomial import Multinomial

# A full covariance needs rows to learn from, and its cost grows with the square of the columns.
ALWAYS_FULL_COLUMNS = 8
MOST_FULL_COLUMNS = 200
FULL_ROWS_PER_COLUMN = 4

IDENTIFIER = re.compile(r"(^|[\W_])(id|uid|uuid|key)$|^(index|row_?names?|unnamed: \d+|)$", re.I)
CAMEL_IDENTIFIER = re.compile(r"[a-z](Id|ID)$")
DATE = re.compile(r"\s*(\d{4}[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?\s*")
DRESSED_NUMBER = re.compile(r"\s*[-+]?[$€£]?\s*[-+]?\d[\d.,' ]*(e[-+]?\d+)?\s*[%$€£]?\s*", re.I)
FEWEST_IDENTIFIERS = 12


@dataclass(frozen=True)
class Group:
    columns: tuple[int, ...]
    family: Family
    prior: Any


@dataclass(frozen=True, eq=False)
class Automatic(Family):
    """``given`` maps a column, or a tuple of them, to a family. Single columns that have the same
    family and prior are modelled together. The other numbers are ``numeric``, if that is set."""

    given: Mapping[Any, Family] = field(default_factory=dict)
    numeric: Family | None = None

    def prepare(self, table: Table, prior: Any) -> tuple[Model, NDArray[np.int64] | None]:
        groups = self.groups(table, prior)
        if len(groups) == 1 and groups[0].columns == table.positions:
            return groups[0].family.prepare(table, groups[0].prior)
        parts, copies = [], False
        for group in groups:
            per_row = group.family.per_row
            model, originals = group.family.prepare(
                table.select(group.columns, per_row), group.prior
            )
            parts.append(Part.of(model, table, group.columns, per_row))
            copies |= originals is not None
        return MixedModel.of(parts), first_occurrences(table.dense()) if copies else None

    def groups(self, table: Table, prior: Any) -> list[Group]:
        if table.sparse is not None and not self.given:
            return [Group(table.positions, Multinomial(), prior)]
        by_column = isinstance(prior, Mapping) and bool(prior) and set(prior) <= set(self.given)
        priors = prior if by_column else {}
        joined: dict[Any, tuple[list[int], Family, Any]] = {}
        named: set[int] = set()
        for key, family in self.given.items():
            columns, own = _columns(table, key), priors.get(key)
            for j in columns:
                if j in named:
                    raise ValueError(f"family names column {table.names[j]!r} twice.")
                named.add(j)
            alike = key if len(columns) > 1 else (_signature(family), id(own))
            joined.setdefault(alike, ([], family, own))[0].extend(columns)
        rest = [j for j in range(table.n_columns) if j not in named]
        for columns, family in self._implied(table, rest, by_column or prior is None):
            alike = (_signature(family), id(None))
            joined.setdefault(alike, ([], family, None))[0].extend(columns)
        if prior is not None and not by_column and len(joined) > 1:
            raise ValueError(
                "The columns have several families, so prior must be a dict with the same keys as "
                "family={column: family}."
            )
        return [
            Group(tuple(columns if key in self.given else sorted(columns)), family,
                  own if by_column else prior)
            for key, (columns, family, own) in joined.items()
        ]  # fmt: skip

    def _implied(
        self, table: Table, columns: list[int], default_prior: bool
    ) -> list[tuple[list[int], Family]]:
        if table.sparse is not None:
            return [(columns, Multinomial())] if columns else []
        names = {j for j in columns if j in table.categories and _holds_names(table, j)}
        numbers = [j for j in columns if j not in names]
        for j in numbers if table.whole.any() else ():
            _refuse_numbered_rows(table, j)
        d = len(numbers)
        full = d <= min(
            max(ALWAYS_FULL_COLUMNS, table.n_rows / FULL_ROWS_PER_COLUMN), MOST_FULL_COLUMNS
        )
        numeric = self.numeric or Gaussian("full" if full or not default_prior else "diag")
        return [pair for pair in [(numbers, numeric), (sorted(names), Categorical())] if pair[0]]


def _signature(family: Family) -> Any:
    """Families with plain settings are alike by value, and others only as one object."""
    plain = all(value is None or np.isscalar(value) for value in vars(family).values())
    return (type(family), *vars(family).values()) if plain else id(family)


def _columns(table: Table, key: Any) -> list[int]:
    if key in table.names:
        return [table.names.index(key)]
    if isinstance(key, tuple | range) and key:
        return [j for each in key for j in _columns(table, each)]
    if isinstance(key, Integral) and 0 <= int(key) < table.n_columns:
        return [int(key)]
    raise ValueError(f"family names the column {key!r}, which X does not have.")


def _holds_names(table: Table, j: int) -> bool:
    """False for measurements that were stored as text. Text that is neither is refused."""
    name, labels, column = table.names[j], table.categories[j], table.columns[j]
    texts = [label for label in labels if isinstance(label, str)]
    if not texts:
        return True
    if sum(DATE.fullmatch(text) is not None for text in texts) > 0.9 * len(labels):
        raise _refusal(name, f"holds dates, such as {texts[0]!r}", "make it a number")
    numbers = np.array([as_number(label) for label in labels], dtype=np.float64)
    spelt = numbers[np.isfinite(numbers)]
    measured = (spelt != np.rint(spelt)).any()
    dressed = [t for t in texts if as_number(t) is None and DRESSED_NUMBER.fullmatch(t)]
    strays = [text for text in texts if as_number(text) is None]
    if measured and not strays:
        return False
    mostly = len(spelt) + len(dressed) > max(len(labels) / 2, 1 if measured else 0)
    if strays and mostly and (measured or len(texts) < len(labels) or len(labels) >= 10):
        raise _refusal(name, f"holds numbers, but also {strays[0]!r}", "correct those cells")
    if len(labels) >= FEWEST_IDENTIFIERS:
        n_distinct, n_seen = len(np.unique(column[column == column])), table.n_seen[j]
        if n_distinct >= max(FEWEST_IDENTIFIERS, (0.9 if n_distinct < 100 else 0.5) * n_seen):
            problem = f"looks like an identifier: {n_distinct:,} values in {n_seen:,} rows"
            raise _refusal(name, problem, "convert it to numbers if it holds measurements")
    return True


def _refuse_numbered_rows(table: Table, j: int) -> None:
    """Only a named column of distinct whole numbers is in doubt."""
    name, n = table.names[j], table.n_rows
    if not (isinstance(name, str) and table.whole[j] and table.n_columns > 1):
        return
    suspect = IDENTIFIER.search(name) or CAMEL_IDENTIFIER.search(name)
    if suspect and n >= FEWEST_IDENTIFIERS and len(np.unique(table.columns[j])) > 0.9 * n:
        raise _refusal(name, "looks like an identifier", "make it the index")


def _refusal(name: Any, problem: str, remedy: str) -> ValueError:
    return ValueError(
        f"Column {name!r} {problem}. Drop it, {remedy}, or state its family with "
        f"family={{{name!r}: ...}}."
    )
