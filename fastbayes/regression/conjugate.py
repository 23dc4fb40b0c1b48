"""The posterior of a linear model whose prior, in some coordinates w, is isotropic.

    y = X b + noise,   noise ~ N(0, s2 sd^2),   b = prior mean + root @ w,   w ~ N(0, g s2 I).

Along the singular vectors of X @ root the coordinates are independent. With singular value l and
projection u of y, each has mean g l u / (1 + g l^2) and variance g s2 / (1 + g l^2). The noise
variance s2 is known or inverse gamma, and g is summed over the nodes of a quadrature.

At a node that is ``whitened``, a coordinate's prior variance is g s2 / l^2 instead, and 0 in the
directions that the rows do not span. That is Zellner's prior.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inference.row_mixtures import RowMixtures
from ..inference.weights import Flags, Floats, normalized, systematic
from .spread import Spread

# Below this, one Student's t with the mixture's variance has its intervals to 1e-4 of a width.
LEAST_MIXING = 1e-3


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
    is there already, with singular values of 1. A flat intercept has ``level_variance`` above 0.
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

    def coordinates(self, X: NDArray[Any]) -> tuple[Floats, Any]:
        """Return a column of coordinates for each row, and its squared length off the axes."""
        rows = self.centred(X)
        w = np.multiply(rows, self.root, out=rows) if self.root.ndim == 1 else rows @ self.root
        along = w.T if self.axes is None else self.axes.T @ w.T
        if not self.has_unseen_directions:
            return along, 0.0
        return along, np.maximum(np.vecdot(w, w) - np.einsum("kn,kn->n", along, along), 0.0)

    def centred(self, X: NDArray[Any]) -> Floats:
        return (np.column_stack([np.ones(len(X)), X]) if self.leading_one else X) - self.centre

    @property
    def directions(self) -> Floats:
        """The coefficients that a unit of each coordinate stands for, as columns."""
        if self.axes is None:
            return self.root
        return self.root[:, None] * self.axes if self.root.ndim == 1 else self.root @ self.axes

    def to_coefficients(self, along: Floats) -> Floats:
        """Turn columns of coordinates into columns of coefficients."""
        w = along if self.axes is None else self.axes @ along
        return self.root[:, None] * w if self.root.ndim == 1 else self.root @ w


@dataclass(frozen=True)
class LinearPosterior:
    """A mixture over g. ``noise`` holds the squared scale of the noise at each node."""

    design: Design
    g: Floats
    whitened: Flags
    weights: Floats
    noise: Floats
    dof: float
    log_evidence: float

    @classmethod
    def of(
        cls, design: Design, n_rows: int, noise: Noise, g: Floats, log_prior: Floats
    ) -> "LinearPosterior":
        """The evidence is that of the rows divided by their error bars."""
        values, along = design.singular_values, design.projections**2
        repeats = 1
        if design.axes is None:  # every singular value is 1
            values, along, repeats = np.ones(1), along.sum(keepdims=True), len(values)
        gain = 1 + g[:, None] * values**2
        squares = design.residual + (1 / gain) @ along
        log_joint = log_prior - repeats / 2 * np.log(gain).sum(axis=1)
        whitened = np.full(len(g), design.axes is None)
        n_free = n_rows - (design.level_variance > 0)
        log_joint += 0.5 * (math.log(design.level_variance or 1) - n_free * math.log(2 * math.pi))
        shape, scale = noise.shape + n_free / 2, noise.scale + squares / 2
        if noise.shape == math.inf:
            log_joint -= squares / 2
            variance = np.ones(len(g))
        elif shape == 0 or scale.min() == 0:  # nothing to estimate the noise from
            variance = np.full(1, 0.0 if shape else math.inf)
            return cls(design, g[:1], whitened[:1], np.ones(1), variance, 2 * shape, math.inf)
        else:
            log_joint += math.lgamma(shape) - shape * np.log(scale)
            if noise.shape:
                log_joint += noise.shape * math.log(noise.scale) - math.lgamma(noise.shape)
            variance = scale / shape
        weights, log_evidence = normalized(log_joint)
        whole = cls(design, g, whitened, weights, variance, 2 * shape, float(log_evidence))
        return whole._without_slight_nodes()

    def blended(self, other: "LinearPosterior", chance: float) -> "LinearPosterior":
        """Average with the same rows' posterior under another prior. This one's has ``chance``."""
        if self.log_evidence == math.inf:  # y does not vary
            return self
        logs = np.log([chance, 1 - chance]) + np.array([self.log_evidence, other.log_evidence])
        shares, log_evidence = normalized(logs)
        return replace(
            self,
            g=np.append(self.g, other.g),
            whitened=np.append(self.whitened, other.whitened),
            weights=np.append(shares[0] * self.weights, shares[1] * other.weights),
            noise=np.append(self.noise, other.noise),
            log_evidence=float(log_evidence),
        )._without_slight_nodes()

    def thinned(self, count: int, offset: float) -> "LinearPosterior":
        """Keep ``count`` evenly spaced draws of g."""
        nodes, counts = np.unique(systematic(self.weights, count, offset), return_counts=True)
        return self._at(nodes, counts / count)

    def _without_slight_nodes(self) -> "LinearPosterior":
        kept = self.weights > 1e-11
        return self._at(kept, self.weights[kept] / self.weights[kept].sum())

    def _at(self, nodes: NDArray[Any], weights: Floats) -> "LinearPosterior":
        at_nodes = self.g[nodes], self.whitened[nodes], weights, self.noise[nodes]
        return LinearPosterior(self.design, *at_nodes, self.dof, self.log_evidence)

    @cached_property
    def spreads(self) -> Floats:
        """The variance over s2 of each coordinate (row) at each node (column)."""
        squares = self.design.singular_values[:, None] ** 2
        return 1 / (squares + np.where(self.whitened, squares, 1.0) / self.g)

    @property
    def unseen_spreads(self) -> Floats:
        """The same in a direction that the rows do not span."""
        return np.where(self.whitened, 0.0, self.g)

    @cached_property
    def means(self) -> Floats:
        return (self.design.singular_values * self.design.projections)[:, None] * self.spreads

    @cached_property
    def noise_weights(self) -> Floats:
        """Each node's share of the posterior mean of s2, which is infinite up to 2 dof."""
        if self.dof <= 2:
            return np.where(self.noise > 0, math.inf, 0.0)
        return self.weights * self.noise / (1 - 2 / self.dof)

    @cached_property
    def coefficients(self) -> tuple[float, Floats]:
        """The posterior means of the intercept and the coefficients."""
        design = self.design
        mean = design.prior_mean + design.to_coefficients(self.means @ self.weights[:, None])[:, 0]
        if design.leading_one:
            return float(mean[0]), mean[1:]
        return float(design.level - design.centre @ mean), mean

    def covariance_root(self) -> Floats:
        """Return C, with C' C the coefficients' covariance in the directions that the rows span."""
        within, between = self._variance_terms
        design = self.design
        return np.hstack([design.directions * np.sqrt(within), design.to_coefficients(between)]).T

    def coefficient_variances(self) -> Floats:
        design, size = self.design, len(self.design.centre) - self.design.leading_one
        shares = self.noise_weights
        if self.dof <= 2:
            return np.full(size, shares.max())
        seen = design.directions**2
        variances = seen @ (self.spreads @ shares)
        variances += np.square(design.to_coefficients(self._between_nodes())).sum(axis=1)
        if design.has_unseen_directions:
            whole = np.square(design.root).reshape(len(seen), -1).sum(axis=1)
            variances += np.maximum(whole - seen.sum(axis=1), 0) * (self.unseen_spreads @ shares)
        return variances[-size:]

    def predictive(self, X: NDArray[Any], sd: Floats) -> RowMixtures:
        """Return the distribution of y at each row, given its error bar."""
        if self.dof > 2 and self._mixing[0] < LEAST_MIXING:
            variance = self.predictive_variance(X, sd)
            own_share = 1 - (self.noise_weights.sum() * sd**2 / variance).min()
            if self._mixing[0] + own_share * self._mixing[1] < LEAST_MIXING:
                intercept, coefficients = self.coefficients
                return RowMixtures.single(self.dof, X @ coefficients + intercept, variance)
        return self._coarsened.mixtures(X, sd)

    def mixtures(self, X: NDArray[Any], sd: Floats) -> RowMixtures:
        """Return the same with a component for every node."""
        design = self.design
        along, unseen = design.coordinates(X)
        location = along.T @ self.means + design.level
        if design.prior_mean.any():
            location += (design.centred(X) @ design.prior_mean)[:, None]
        spread = np.square(along, out=along).T @ self.spreads
        spread += (sd**2 + design.level_variance)[:, None]
        if design.has_unseen_directions:
            spread += np.outer(unseen, self.unseen_spreads)
        dof = np.full(len(self.g), self.dof)
        return RowMixtures(self.weights, dof, location, np.sqrt(spread * self.noise))

    def predictive_variance(self, X: NDArray[Any], sd: Floats) -> Floats:
        if self.dof <= 2:
            return np.full(len(X), self.noise_weights.max())
        if self.design.axes is None:
            return self._spread(X, sd)
        (within, between), shares = self._variance_terms, self.noise_weights
        along, unseen = self.design.coordinates(X)
        variance = np.square(between.T @ along).sum(axis=0) + within @ np.square(along, out=along)
        variance += unseen * (self.unseen_spreads @ shares)
        return variance + (sd**2 + self.design.level_variance) * shares.sum()

    @cached_property
    def _spread(self) -> Spread:
        noise, design = float(self.noise_weights.sum()), self.design
        return Spread(self.covariance_root(), design.centre, noise, design.level_variance)

    @cached_property
    def _variance_terms(self) -> tuple[Floats, Floats]:
        """Each coordinate's variance within the nodes, and a short root of that between them.

        Under Zellner's prior the means move along one line, so that root is one column.
        """
        values = self.design.singular_values[:, None]
        axes, lengths, _ = np.linalg.svd(values * self._between_nodes(), full_matrices=False)
        between = (axes * lengths)[:, lengths > 1e-6 * lengths.max(initial=0)]
        between = np.divide(between, values, out=between, where=values > 0)
        return self.spreads @ self.noise_weights, between

    @cached_property
    def _mixing(self) -> tuple[float, float]:
        """How much the nodes differ, in relative variance: their noise, and their coefficients."""

        def wobble(values: Floats) -> float:
            typical = values @ self.weights
            varied = np.square(values - typical[:, None]) @ self.weights
            return float(np.max(varied / typical**2, where=typical > 0, initial=0))

        with np.errstate(all="ignore"):
            spreads = self.spreads * self.noise
            drift = np.square(self._between_nodes()).sum(axis=1) @ (1 / (spreads @ self.weights))
            unseen = self.unseen_spreads * self.noise * self.design.has_unseen_directions
            return wobble(self.noise[None]), drift + wobble(np.vstack([spreads, unseen]))

    @cached_property
    def _coarsened(self) -> "LinearPosterior":
        """The grid suits the sharpest peak that g could have. Widen its step to suit this one."""
        weights = np.zeros(len(self.g))
        for kind in (self.whitened, ~self.whitened):
            nodes = np.flatnonzero(kind & (self.weights > 1e-8))
            own, log_g, every = self.weights[nodes], np.log(self.g[nodes]), 1
            if len(nodes) > 2:
                spread = math.sqrt(np.cov(log_g, aweights=own, ddof=0))
                every = max(1, int(min(spread / 2, 0.6) / np.diff(log_g).min()))
            kept = nodes[::every]
            weights[kept] = own[::every] / own[::every].sum() * own.sum()
        return self._at(weights > 0, weights[weights > 0] / weights.sum())

    def _between_nodes(self) -> Floats:
        """A square root of the covariance of the coordinates' means over g."""
        means = self.means
        return (means - means @ self.weights[:, None]) * np.sqrt(self.weights)
