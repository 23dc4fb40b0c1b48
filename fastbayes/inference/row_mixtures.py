"""One mixture of Student's t distributions for each row: a regression's predictive."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from ..chains.intervals import check_level
from ._quantiles import lower_quantiles
from .weights import Floats

TABLE_CELLS = 1024


@dataclass(frozen=True)
class RowMixtures:
    """``weights`` and ``dof`` have shape (k,); ``location`` and ``scale``, (n, k).

    Infinite degrees of freedom give a normal component.
    """

    weights: Floats
    dof: Floats
    location: Floats
    scale: Floats

    @classmethod
    def pooled(cls, weights: Sequence[float], parts: Sequence["RowMixtures"]) -> "RowMixtures":
        """Return the mixture of weighted mixtures."""
        return cls(
            np.concatenate([w * part.weights for w, part in zip(weights, parts, strict=True)]),
            np.concatenate([part.dof for part in parts]),
            np.hstack([part.location for part in parts]),
            np.hstack([part.scale for part in parts]),
        )

    @classmethod
    def single(cls, dof: float, mean: Floats, variance: Floats) -> "RowMixtures":
        """Return one Student's t for each row, with these moments."""
        scale = np.sqrt(variance * (1 - 2 / dof))
        return cls(np.ones(1), np.full(1, dof), mean[:, None], scale[:, None])

    def interval(self, level: float) -> Floats:
        """Return the equal-tailed interval's ends, as an array of shape (2, n)."""
        check_level(level)
        return self.quantiles(np.array([1 - level, 1 + level], float) / 2)

    def quantiles(self, shares: Floats) -> Floats:
        """Return each row's quantile at each of these probabilities, with shape (share, n)."""
        if self.dof.min() <= 0:
            return np.outer(np.copysign(np.inf, shares - 0.5), np.ones(len(self.location)))
        if len(self.weights) == 1:
            return self.location.T + student_quantile(self.dof, shares)[:, None] * self.scale.T
        distinct, table_of = np.unique(self.dof, return_inverse=True)
        tables = np.stack([_cdf_table(dof) for dof in distinct.tolist()])
        rows = []
        for share in shares.tolist():
            sign, tail = (1.0, share) if share < 0.5 else (-1.0, 1 - share)
            parts = self.weights, sign * self.location, self.scale, student_quantile(distinct, tail)
            rows.append(sign * lower_quantiles(tail, *parts, tables, table_of))
        return np.array(rows)


def student_quantile(dof: Any, shares: Any) -> Floats:
    """Infinite degrees of freedom give the normal's, and a probability of 0 gives -inf."""
    size = np.where(dof < np.inf, stdtrit(dof, shares), ndtri(shares))
    return np.copysign(np.where(shares * (1 - shares) == 0, np.inf, size), shares - 0.5)


def student_log_density(dof: Any, t: Floats) -> Floats:
    return -(dof + 1) / 2 * np.log1p(t * t / dof) - betaln(dof / 2, 0.5) - np.log(dof) / 2


@lru_cache(maxsize=16)
def _cdf_table(dof: float) -> Floats:
    """P(T < -t) and its slope per cell, at equal steps of v = t / (1 + t)."""
    v = np.arange(TABLE_CELLS) / TABLE_CELLS
    t = v / (1 - v)
    if dof == np.inf:
        tail, density = ndtr(-t), np.exp(-t * t / 2) / np.sqrt(2 * np.pi)
    else:
        tail, density = stdtr(dof, -t), np.exp(student_log_density(dof, t))
    slope = -density / (1 - v) ** 2 / TABLE_CELLS
    return np.vstack([np.column_stack([tail, slope]), [0.0, -(dof <= 1) / (np.pi * TABLE_CELLS)]])
