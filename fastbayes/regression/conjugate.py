"""The posterior of a linear model whose prior, in some coordinates w, is isotropic.

    y = X b + noise,   noise ~ N(0, s2 sd^2),   b = prior mean + root @ w,   w ~ N(0, g s2 I).

Along the singular vectors of X @ root the coordinates are independent. With singular value l and
projection u of y, each has mean g l u / (1 + g l^2) and variance g s2 / (1 + g l^2). The noise
variance s2 is known or inverse gamma, and g is summed over the nodes of a quadrature.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dtrmm

from ..inference.student_mixture import StudentMixture
from ..inference.weights import Floats, normalized, systematic


@dataclass(frozen=True)
class Noise:
    """InvGamma(shape, scale) for s2. Zeros mean 1 / s2, and an infinite shape means s2 = 1."""

    shape: float = 0.0
    scale: float = 0.0


@dataclass(frozen=True)
class Design:
    """A regression in the coordinates where prior and likelihood are both diagonal.

    A row x has w-coordinates (x - centre) @ root, or the elementwise product where ``root`` is a
    vector; with ``leading_one`` it first gains a 1 in front. Its prior mean is
    level + (x - centre) @ prior_mean. ``axes`` turns w to the singular vectors, or is None if it
    is there already. A flat intercept has ``level_variance`` above 0.
    """

    centre: Floats
    level: float
    level_variance: float
    prior_mean: Floats
    root: Floats
    axes: Floats | None
    singular_values: Floats
    projections: Floats
    residual: float
    leading_one: bool = False

    @property
    def has_unseen_directions(self) -> bool:
        return self.axes is not None and self.axes.shape[0] > self.axes.shape[1]

    @cached_property
    def is_upper(self) -> bool:
        """Whether ``root`` is triangular, and large enough for that to save time."""
        return 32 < len(self.root) == self.root.shape[1] and not np.tril(self.root, -1).any()

    def centred(self, X: NDArray[Any]) -> Floats:
        return (np.column_stack([np.ones(len(X)), X]) if self.leading_one else X) - self.centre

    def coordinates(self, rows: Floats) -> tuple[Floats, Any]:
        """Return centred rows' coordinates, and their squared length off the axes."""
        if self.root.ndim == 1:
            w = rows * self.root
        else:
            w = dtrmm(1.0, self.root, rows.T, trans_a=True).T if self.is_upper else rows @ self.root
        along = w if self.axes is None else w @ self.axes
        unseen: Any = 0.0
        if self.axes is not None and self.has_unseen_directions:
            unseen = np.square(w - along @ self.axes.T).sum(axis=1, keepdims=True)
        return along, unseen

    def to_coefficients(self, along: Floats) -> Floats:
        """Turn columns of coordinates into columns of coefficients."""
        w = along if self.axes is None else self.axes @ along
        return self.root[:, None] * w if self.root.ndim == 1 else self.root @ w


@dataclass(frozen=True)
class LinearPosterior:
    """A mixture over g. ``noise`` holds the squared scale of the noise at each node."""

    design: Design
    g: Floats
    weights: Floats
    noise: Floats
    dof: float
    log_evidence: float

    @classmethod
    def of(
        cls, design: Design, n_rows: int, noise: Noise, g: Floats, log_prior: Floats
    ) -> "LinearPosterior":
        """The evidence is that of the rows divided by their error bars."""
        values, group = np.unique(design.singular_values, return_inverse=True)
        gain = 1 + np.outer(g, values**2)
        squares = design.residual + (1 / gain) @ np.bincount(group, design.projections**2)
        log_joint = log_prior - 0.5 * np.log(gain) @ np.bincount(group)
        n_free = n_rows - (design.level_variance > 0)
        log_joint += 0.5 * (math.log(design.level_variance or 1) - n_free * math.log(2 * math.pi))
        shape, scale = noise.shape + n_free / 2, noise.scale + squares / 2
        if noise.shape == math.inf:
            log_joint -= squares / 2
            variance = np.ones(len(g))
        elif shape == 0 or scale.min() == 0:  # nothing to estimate the noise from
            variance = np.full(1, 0.0 if shape else math.inf)
            return cls(design, g[:1], np.ones(1), variance, 2 * shape, math.inf)
        else:
            log_joint += math.lgamma(shape) - shape * np.log(scale)
            if noise.shape:
                log_joint += noise.shape * math.log(noise.scale) - math.lgamma(noise.shape)
            variance = scale / shape
        weights, log_evidence = normalized(log_joint)
        kept = weights > 1e-11
        weights = weights[kept] / weights[kept].sum()
        return cls(design, g[kept], weights, variance[kept], 2 * shape, float(log_evidence))

    def thinned(self, count: int, offset: float) -> "LinearPosterior":
        """Keep ``count`` evenly spaced draws of g."""
        nodes, counts = np.unique(systematic(self.weights, count, offset), return_counts=True)
        return replace(self, g=self.g[nodes], weights=counts / count, noise=self.noise[nodes])

    @property
    def spreads(self) -> Floats:
        """The variance over s2 of each coordinate (row) at each node (column)."""
        return self.g / (1 + np.outer(self.design.singular_values**2, self.g))

    @property
    def means(self) -> Floats:
        return (self.design.singular_values * self.design.projections)[:, None] * self.spreads

    @property
    def noise_weights(self) -> Floats:
        """Each node's share of the posterior mean of s2, which is infinite up to 2 dof."""
        if self.dof <= 2:
            return np.where(self.noise > 0, math.inf, 0.0)
        return self.weights * self.noise / (1 - 2 / self.dof)

    def coefficients(self) -> tuple[float, Floats]:
        """Return the posterior means of the intercept and the coefficients."""
        design = self.design
        mean = design.prior_mean + design.to_coefficients(self.means @ self.weights[:, None])[:, 0]
        if design.leading_one:
            return float(mean[0]), mean[1:]
        return float(design.level - design.centre @ mean), mean

    def coefficient_variances(self) -> Floats:
        design, size = self.design, len(self.design.centre) - self.design.leading_one
        if self.dof <= 2:
            return np.full(size, self.noise_weights.max())
        seen = design.to_coefficients(np.eye(len(design.projections))) ** 2
        variances = seen @ (self.spreads @ self.noise_weights)
        variances += np.square(design.to_coefficients(self._between_nodes())).sum(axis=1)
        if design.has_unseen_directions:
            whole = np.square(design.root).reshape(len(seen), -1).sum(axis=1)
            variances += np.maximum(whole - seen.sum(axis=1), 0) * (self.g @ self.noise_weights)
        return variances[-size:]

    def predictive(self, X: NDArray[Any], sd: Floats) -> StudentMixture:
        """Return the distribution of y at each row, given its error bar."""
        rows = self.design.centred(X)
        base = self.design.level + rows @ self.design.prior_mean
        along, unseen = self.design.coordinates(rows)
        spread = along**2 @ self.spreads + unseen * self.g
        spread += (sd**2 + self.design.level_variance)[:, None]
        location = base[:, None] + along @ self.means
        dof = np.full(len(self.g), self.dof)
        return StudentMixture(self.weights, dof, location, np.sqrt(spread * self.noise))

    def predictive_variance(self, X: NDArray[Any], sd: Floats) -> Floats:
        within, between, total, unseen_share = self._variance_terms
        if self.dof <= 2:
            return np.full(len(X), total)
        along, unseen = self.design.coordinates(self.design.centred(X))
        variance = np.square(along @ between).sum(axis=1) + np.square(along, out=along) @ within
        return (
            variance
            + (sd**2 + self.design.level_variance) * total
            + np.ravel(unseen) * unseen_share
        )

    @cached_property
    def _variance_terms(self) -> tuple[Floats, Floats, float, float]:
        """Under a g-prior the means move along one line, so the spread between nodes has rank 1."""
        shares = self.noise_weights
        axes, lengths, _ = np.linalg.svd(self._between_nodes(), full_matrices=False)
        between = (axes * lengths)[:, lengths > 1e-6 * lengths.max(initial=0)]
        with np.errstate(invalid="ignore"):
            return self.spreads @ shares, between, float(shares.sum()), float(self.g @ shares)

    def collapsed(self) -> "LinearPosterior":
        """Return one node in place of many, if that moves no interval by 1e-4 of its width."""
        if len(self.g) == 1 or self.design.has_unseen_directions or not len(self.means):
            return self
        spreads = self.spreads * self.noise
        typical = spreads @ self.weights
        drift = np.square(self._between_nodes()).sum(axis=1) @ (1 / typical)
        wobble = ((spreads / typical[:, None] - 1) ** 2 @ self.weights).max()
        if (
            drift + wobble + (self.noise / (self.noise @ self.weights) - 1) ** 2 @ self.weights
            > 1e-4
        ):
            return self
        g = 1 / ((1 / (1 + self.g)) @ self.weights) - 1
        noise = self.noise @ self.weights
        return replace(self, g=np.array([g]), weights=np.ones(1), noise=np.array([noise]))

    def _between_nodes(self) -> Floats:
        """A square root of the covariance of the coordinates' means over g."""
        means = self.means
        return (means - means @ self.weights[:, None]) * np.sqrt(self.weights)
