"""A table whose groups of columns have different families, independent within a component."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rows._source import Rows
from ..rows.labels import Labels
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ._kernel import Kernel
from ._product import ProductKernel
from .base import HEADER, Model, refuse_per_row

MOST_NAMED = 4


@dataclass(frozen=True)
class Part:
    """A model of some of the table's columns. It takes the ``per_row`` value of that name."""

    model: Model
    columns: tuple[int, ...]
    names: tuple[Any, ...]
    per_row: str | None
    width: int  # of its rows

    @classmethod
    def of(cls, model: Model, table: Table, columns: Sequence[int], per_row: str | None) -> "Part":
        names = tuple(table.names[j] for j in columns)
        width = model.rows(table.select(columns, per_row)).width
        return cls(model, tuple(columns), names, per_row, width)


@dataclass(frozen=True)
class MixedModel(Model):
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "MixedModel":
        """The parts must hold each of the table's columns once."""
        parts = sorted(parts, key=lambda part: part.model.is_continuous)
        sizes = np.ones(sum(len(part.columns) for part in parts), np.intp)
        for part in parts:
            for j, labels in part.model.levels.items():
                sizes[part.columns[j]] = len(labels)
        ends = np.cumsum(sizes)
        places = [
            np.concatenate([np.arange(ends[j] - sizes[j], ends[j]) for j in part.columns])
            for part in parts
        ]
        return cls(Scaling.joined([part.model.scaling for part in parts], places), tuple(parts))

    def _widths(self) -> list[int]:
        """Continuous kernels read whole vectors of a row, so zeros must follow their columns."""
        return [
            part.width + (-part.width % HEADER if part.model.is_continuous else 0)
            for part in self.parts[:-1]
        ] + [self.parts[-1].width]

    def rows(self, table: Table) -> Rows:
        refuse_per_row(table, *(part.per_row for part in self.parts))
        blocks = []
        for part, width in zip(self.parts, self._widths(), strict=True):
            blocks.append(part.model.rows(table.select(part.columns, part.per_row)))
            if blocks[-1].width != part.width:
                raise ValueError(f"The model's part for {listed(part.names)} is damaged.")
            if width > part.width:
                blocks.append(
                    Rows([np.broadcast_to(0.0, table.n_rows)] * (width - part.width), gappy=False)
                )
        return Rows.side_by_side(blocks)

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        return {}  # each part has checked its own

    def _kernel(self) -> Kernel:
        return self.kernel()

    def kernel(self, rows: Rows | None = None) -> Kernel:
        widths, kernels = self._widths(), []
        for part, first in zip(self.parts, np.cumsum([0, *widths[:-1]]), strict=True):
            kernels.append(part.model.kernel(rows and rows.part(first, first + part.width)))
        return ProductKernel(kernels, widths)

    @property
    def learns_shared(self) -> bool:
        return any(part.model.learns_shared for part in self.parts)

    def scout(self) -> Model:
        parts = tuple(replace(part, model=part.model.scout()) for part in self.parts)
        changed = any(
            new.model is not old.model for new, old in zip(parts, self.parts, strict=True)
        )
        return replace(self, parts=parts) if changed else self

    @property
    def continuous(self) -> NDArray[np.intp]:
        return self._continuous([len(part.model.scaling.kept) for part in self.parts])

    @property
    def continuous_cells(self) -> NDArray[np.intp]:
        return self._continuous(self._widths())

    def _continuous(self, sizes: list[int]) -> NDArray[np.intp]:
        pairs = zip(np.cumsum([0, *sizes[:-1]]), self.parts, strict=True)
        return np.concatenate([start + part.model.continuous for start, part in pairs])

    @property
    def levels(self) -> Mapping[int, Labels]:
        found = {p.columns[j]: labels for p in self.parts for j, labels in p.model.levels.items()}
        return dict(sorted(found.items()))

    def split(self, records: Floats, predictive: bool) -> Iterator[tuple[Part, Floats]]:
        """Cut predictives or parameters, one per line, into each part's own."""
        start = 0
        for part in self.parts:
            kernel = part.model.kernel()
            size = kernel.predictive_size if predictive else kernel.parameters_size
            yield part, records[:, start : start + size]
            start += max(size, kernel.seat_size if predictive else 0)

    def shapes(self, predictives: Floats) -> tuple[Floats, Floats]:
        d, at = len(self.continuous), 0
        means, covariances = np.zeros((len(predictives), d)), np.zeros((len(predictives), d, d))
        for part, records in self.split(predictives, True):
            if size := len(part.model.continuous):
                own = slice(at, at := at + size)
                means[:, own], covariances[:, own, own] = part.model.shapes(records)
        return means, covariances

    def parameters(self, records: Floats) -> dict[str, Floats]:
        """A name that several parts use is followed by each one's first column, as in "p[sex]"."""
        found = [
            (name, part.names[0], values)
            for part, own in self.split(records, False)
            for name, values in part.model.parameters(own).items()
        ]
        uses = Counter(name for name, _, _ in found)
        return {name if uses[name] == 1 else f"{name}[{at}]": values for name, at, values in found}

    def describe(self) -> str:
        parts = sorted(self.parts, key=lambda part: part.columns)
        return "; ".join(f"{part.model.describe()} ({listed(part.names)})" for part in parts)


def listed(names: Sequence[Any]) -> str:
    hidden = len(names) - MOST_NAMED
    return ", ".join(map(str, names[:MOST_NAMED])) + (f" and {hidden} more" if hidden > 0 else "")
