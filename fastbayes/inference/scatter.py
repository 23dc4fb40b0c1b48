"""All that a Gaussian model needs of its rows: their mean, and a square root of their scatter.

The columns are those of X and then y. Rows with error bars count with weight 1 / sd^2.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ._digest import column_sums
from .fingerprint import Fingerprint, fingerprint
from .weights import Floats

BLOCK_CELLS = 2**15
ROUNDING = 8 * np.finfo(float).eps
# A Gram matrix squares the condition number. Below this, QR does the work again.
LEAST_GRAM_RCOND = 1e-4
FEWEST_GRAM_CELLS = 4000


@dataclass(frozen=True)
class Scatter:
    """``root`` is upper triangular or trapezoidal, and root.T @ root is the centred scatter.

    ``checksums`` has one for each row, as long as the rows are under twice the columns.
    """

    n_rows: int
    weight: float
    mean: Floats
    root: Floats
    sum_log_sd: float
    sum_variance: float
    data: Fingerprint
    checksums: tuple[int, ...] = ()

    @classmethod
    def of(cls, X: NDArray[Any], y: Floats, sd: Floats | None) -> "Scatter":
        """Read the rows in blocks. Cells that are not finite make the result so."""
        if not len(y):
            width = X.shape[1] + 1
            return cls(0, 0.0, np.zeros(width), np.zeros((0, width)), 0.0, 0.0, Fingerprint((0,)))
        # A value from the column itself: an offset costs no digits, and a constant gives zeros.
        sample = _joined(X, y, slice(None, None, max(1, len(y) // 31)))
        sample.partition(len(sample) // 2, axis=0)
        shift = sample[len(sample) // 2]
        if X.shape[1] == 0:
            sums = summed_column(y, sd, shift[0])
            offset = sums["sum"] / sums["weight"]
            squares = sums["squares"] - sums["sum"] * offset
            if not squares < 1e-4 * sums["squares"]:
                mean, root = shift + offset, np.sqrt([[squares]])
                rest = sums["log_sd"], sums["variance"], Fingerprint((sums["digest"],))
                return cls(len(y), sums["weight"], mean, root, *rest)
        with np.errstate(all="ignore"):
            tall = len(y) > 2 * len(shift) and len(y) * len(shift) > FEWEST_GRAM_CELLS
            factor = _by_gram(_blocks(X, y, sd, shift)) if tall else None
            if factor is None:
                factor = _by_qr(_blocks(X, y, sd, shift))
            mean = shift + factor[0, 1:] / factor[0, 0]
            weight = len(y) if sd is None else factor[0, 0] ** 2
            log_sd, variance = (
                (0.0, len(y)) if sd is None else (float(np.log(sd).sum()), float(sd @ sd))
            )
        rows = _joined(X, y, slice(None if len(y) < 2 * len(shift) else 0))
        checksums = tuple(map(zlib.crc32, rows))
        return cls(
            len(y), weight, mean, factor[1:, 1:], log_sd, variance, fingerprint(y), checksums
        )

    @property
    def n_distinct(self) -> int:
        """The rows less their exact copies, where rows are few and most of them differ."""
        count = len(set(self.checksums))
        return count if 2 * count > self.n_rows == len(self.checksums) else self.n_rows

    def __add__(self, other: "Scatter") -> "Scatter":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = np.sqrt(self.weight / weight * other.weight) * gap
        is_short = self.n_rows + other.n_rows < 2 * len(gap)
        return Scatter(
            self.n_rows + other.n_rows,
            weight,
            self.mean + gap * (other.weight / weight),
            triangular(np.vstack([self.root, other.root, between])),
            self.sum_log_sd + other.sum_log_sd,
            self.sum_variance + other.sum_variance,
            self.data + other.data,
            self.checksums + other.checksums if is_short else (),
        )

    def subset(self, columns: NDArray[np.intp]) -> "Scatter":
        """Keep these columns of X."""
        kept = np.append(columns, -1)
        return replace(self, mean=self.mean[kept], root=triangular(self.root[:, kept]))

    def uncentred(self) -> Floats:
        """Return a square root of the scatter about 0. Its first row stands for the mean."""
        return np.vstack([np.sqrt(self.weight) * self.mean, self.root])

    def rounding(self) -> Floats:
        """Return the length below which each centred column is nothing but rounding."""
        with np.errstate(all="ignore"):
            return ROUNDING * np.sqrt(
                self.weight * self.mean**2 + np.vecdot(self.root.T, self.root.T)
            )


def summed_column(values: NDArray[Any], sd: Floats | None, shift: float) -> dict[str, Any]:
    """Return `column_sums` for a column of any type, which is converted a block at a time."""
    blocks = [
        column_sums(
            np.require(values[start : start + 2 * BLOCK_CELLS], float, ["C", "A"]),
            None
            if sd is None
            else np.require(sd[start : start + 2 * BLOCK_CELLS], float, ["C", "A"]),
            shift,
        )
        for start in range(0, len(values), 2 * BLOCK_CELLS)
    ]
    sums = {name: sum(block[name] for block in blocks) for name in blocks[0]}
    return sums | {"least": min(b["least"] for b in blocks), "digest": sums["digest"] % 2**64}


def triangular(rows: Floats) -> Floats:
    """Return R of a QR factorisation."""
    size = min(rows.shape)
    if size == 0:
        return rows[:0]
    return np.triu(lapack.dgeqrt(min(size, 4 if size < 64 else 32), rows)[0][:size])


def _joined(X: NDArray[Any], y: Floats, rows: slice) -> Floats:
    joined = np.empty((len(y[rows]), X.shape[1] + 1))
    joined[:, :-1], joined[:, -1] = X[rows], y[rows]
    return joined


def _blocks(X: NDArray[Any], y: Floats, sd: Floats | None, shift: Floats) -> Iterator[Floats]:
    """Weighted rows of [1, X, y] less the shift, in one buffer."""
    width = len(shift) + 1
    step = max(BLOCK_CELLS // width, 4 * width)
    buffer = np.empty((min(step, len(y)), width), order="F")
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        block = buffer[: len(y) - start]
        block[:, 0], block[:, 1:-1], block[:, -1] = 1.0, X[rows], y[rows]
        block[:, 1:] -= shift
        if sd is not None:
            block *= 1 / sd[rows, None]
        yield block


def _by_gram(blocks: Iterator[Floats]) -> Floats | None:
    gram = np.asarray(sum(block.T @ block for block in blocks))
    lengths = np.sqrt(np.diag(gram))
    live = np.flatnonzero(lengths != 0)
    part = np.ix_(live, live)
    unit, failed = lapack.dpotrf(gram[part] / np.outer(lengths[live], lengths[live]))
    if failed or not reciprocal_condition(unit) > LEAST_GRAM_RCOND:
        return None
    factor = np.zeros_like(gram)
    factor[part] = unit * lengths[live]
    return factor


def reciprocal_condition(upper: Floats) -> float:
    """Estimate the reciprocal condition number of a triangular matrix with unit columns."""
    return float(np.sqrt(lapack.dpocon(upper, 1.0)[0])) if np.isfinite(upper).all() else 0.0


def _by_qr(blocks: Iterator[Floats]) -> Floats:
    factor = triangular(next(blocks))
    for block in blocks:
        factor = triangular(np.vstack([factor, triangular(block)]))
    return factor
