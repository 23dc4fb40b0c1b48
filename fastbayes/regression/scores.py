"""The posterior weight of a subset of columns, from its size and its 1 - R^2."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from ..inference.g_prior import inverse_gamma, log_bayes_factor
from ..inference.weights import Floats, normalized
from .priors import G_SHAPE

SUBSET_G_SCALE = 1 / 2  # a smaller g would make a useless column nearly free
TABLE_STEP = 1 / 8


@dataclass(frozen=True)
class SubsetPrior:
    """``g`` is fixed, or None for InvGamma(1/8, n/2). ``log_by_size`` is one subset's prior."""

    n_rows: int
    g: float | None
    log_by_size: Floats

    @classmethod
    def of(
        cls, n_rows: int, n_columns: int, g: float | None, inclusion: float | None
    ) -> "SubsetPrior":
        """Subsets leave at least one degree of freedom. None makes every size equally likely."""
        sizes = np.arange(max(0, min(n_columns, n_rows - 2)) + 1)
        log_counts = -math.log(n_columns + 1) - betaln(sizes + 1, n_columns - sizes + 1)
        logs = -log_counts if inclusion is None else sizes * math.log(inclusion / (1 - inclusion))
        return cls(n_rows, g, logs - normalized(logs + log_counts)[1])

    def table(self, size: int, n_nodes: int) -> Floats:
        """Tabulate the log weight and E[g / (1 + g)] against x = -log(1 - R^2) / TABLE_STEP.

        The shape is (2, n_nodes, 2): each function's values and slopes at x = 0, 1, 2, ...
        """
        unexplained = np.exp(-TABLE_STEP * np.arange(n_nodes))[:, None]
        if self.g is not None or size == 0:
            g, log_prior = np.array([self.g or 1.0]), np.zeros(1)
        else:
            reach = self.n_rows / unexplained.min()
            g, log_prior = inverse_gamma(G_SHAPE, SUBSET_G_SCALE * self.n_rows, size, reach)
        dof = (self.n_rows - 1) * (size > 0)
        weights, logs = normalized(log_prior + log_bayes_factor(g, size, dof, unexplained))
        slopes = weights * (TABLE_STEP * dof / 2) * (1 - 1 / (1 + g * unexplained))
        shrinkage, slope = weights @ (g / (1 + g)), slopes.sum(axis=1)
        return np.stack(
            [
                np.column_stack([logs + self.log_by_size[size], slope]),
                np.column_stack([shrinkage, slopes @ (g / (1 + g)) - shrinkage * slope]),
            ]
        )
