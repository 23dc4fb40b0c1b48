"""What every kind of data file offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ...rows.labels import Labels


@dataclass(frozen=True)
class Request:
    """Columns by position. Those in ``text`` are categories, and ``kept`` are copied verbatim."""

    columns: list[int]
    text: Collection[int]
    kept: list[int]


@dataclass(frozen=True)
class Cells:
    """Each dict is by the column's position in the file. A category is a place in its labels."""

    values: dict[int, NDArray[Any]]
    labels: dict[int, Labels] = field(default_factory=dict)
    kept: dict[int, NDArray[Any]] = field(default_factory=dict)


class Source(ABC):
    """``named`` is whether the names are the file's own. ``text`` lists the columns that hold
    names, ``idle`` those that are no data (row numbers), and ``notes`` what a user should know."""

    names: list[str]
    named: bool = True
    text: Collection[int] = ()
    idle: Collection[int] = ()

    def __init__(self, path: str) -> None:
        self.path = path
        self.notes: list[str] = []

    @abstractmethod
    def read(self, request: Request) -> Cells: ...


def default_names(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]
