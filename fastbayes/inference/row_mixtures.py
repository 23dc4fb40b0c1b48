"""One mixture of Student's t distributions for each row: a regression's predictive."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from ._quantiles import lower_quantiles
from .arguments import check_level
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
        tail = (1 - level) / 2
        if self.dof.min() <= 0:
            return np.outer([-np.inf, np.inf], np.ones(len(self.location)))
        if len(self.weights) == 1:
            reach = _quantile(self.dof[0], tail)
            return self.location.T + np.array([[reach], [-reach]]) * self.scale.T
        distinct, table_of = np.unique(self.dof, return_inverse=True)
        standard = np.array([_quantile(dof, tail) for dof in distinct])
        tables = np.stack([_cdf_table(dof) for dof in distinct.tolist()])
        low, high = (
            sign
            * lower_quantiles(
                tail, self.weights, sign * self.location, self.scale, standard, tables, table_of
            )
            for sign in (1.0, -1.0)
        )
        return np.stack([low, high])


def _quantile(dof: float, tail: float) -> float:
    return float(ndtri(tail) if dof == np.inf else stdtrit(dof, tail))


@lru_cache(maxsize=16)
def _cdf_table(dof: float) -> Floats:
    """P(T < -t) and its slope per cell, at equal steps of v = t / (1 + t)."""
    v = np.arange(TABLE_CELLS) / TABLE_CELLS
    t = v / (1 - v)
    if dof == np.inf:
        tail, density = ndtr(-t), np.exp(-t * t / 2) / np.sqrt(2 * np.pi)
    else:
        log_density = -(dof + 1) / 2 * np.log1p(t * t / dof) - betaln(dof / 2, 0.5)
        tail, density = stdtr(dof, -t), np.exp(log_density) / np.sqrt(dof)
    slope = -density / (1 - v) ** 2 / TABLE_CELLS
    return np.vstack([np.column_stack([tail, slope]), [0.0, -(dof <= 1) / (np.pi * TABLE_CELLS)]])
