"""The Dirichlet and Pitman-Yor processes as distributions over measures.

Given data with K distinct values x_k, each seen n_k times (Pitman 1996),

    G = sum of w_k delta(x_k) + w G',   (w_1..w_K, w) ~ Dirichlet(n_k - discount, alpha'),

where alpha' = alpha + K discount and G' is the process with concentration alpha'.
"""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains.intervals import check_level
from ..chains.settings import check_count, check_positive
from ..core.seeding import RandomState, stream_keys
from . import _loops
from .arguments import check_pitman_yor, real_array, sample_shape
from .base import checked_base, draw_atoms


@dataclass(frozen=True, eq=False)
class RandomMeasure:
    """A distribution made of weighted atoms, and a share ``rest`` spread like ``base``.

    Attributes
    ----------
    atoms : ndarray
        The values, along the first axis. With a discrete base, several may be equal.
    weights : ndarray
        Their probabilities, which add up to ``1 - rest``.
    rest : float
        The weight that was not broken into atoms.
    base : scipy.stats distribution

    Examples
    --------
    >>> from fastbayes.processes import DirichletProcess
    >>> measure = DirichletProcess(alpha=3.0).sample(random_state=0)
    >>> round(float(measure.weights.sum()), 9)
    1.0
    >>> measure.sample(5, random_state=0).shape
    (5,)
    """

    atoms: NDArray[Any]
    weights: NDArray[np.float64]
    rest: float
    base: Any

    def sample(self, n: int, *, random_state: RandomState = None) -> NDArray[Any]:
        """Draw ``n`` independent values.

        Parameters
        ----------
        n : int
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray
            With the values along the first axis.
        """
        _, length = sample_shape("n", n, None)
        # The first two keys of the same seed may have drawn this measure.
        key, seed = stream_keys(random_state, 4)[2:]
        atoms, picks = self.atoms, _loops.pick(np.append(self.weights, self.rest), length, key)
        if picks.max(initial=-1) == len(atoms):
            fresh = np.flatnonzero(picks == len(atoms))
            picks[fresh] += np.arange(fresh.size)
            rng = np.random.default_rng(seed)
            atoms = np.concatenate([atoms, draw_atoms(self.base, fresh.size, rng)])
        return atoms[picks]

    def cdf(self, x: ArrayLike) -> NDArray[np.float64]:
        """Return the probability of a value of at most ``x``, for a univariate base."""
        if self.atoms.ndim != 1:
            raise ValueError("cdf needs a univariate base; use atoms and weights instead.")
        x, order = real_array("x", x).astype(float), np.argsort(self.atoms)
        steps = np.append(0.0, np.cumsum(self.weights[order]))
        below = steps[np.searchsorted(self.atoms[order], x, side="right")]
        return np.minimum(below + self.rest * self.base.cdf(x), 1.0)

    def mean(self) -> Any:
        """Return the mean of this distribution."""
        centre = self.base.mean() if callable(self.base.mean) else self.base.mean
        return np.tensordot(self.weights, self.atoms, 1) + self.rest * centre


@dataclass(frozen=True, eq=False)
class DirichletProcess:
    """A distribution over discrete distributions, and its posterior given draws from one.

    Parameters
    ----------
    alpha : float, default=1.0
        The concentration, above ``-discount``. Larger values keep draws closer to the base.
    base : scipy.stats distribution, optional
        The prior mean: univariate or multivariate. The default is N(0, 1).
    discount : float, default=0.0
        The Pitman-Yor discount, in [0, 1).

    Attributes
    ----------
    values, counts : ndarray
        The distinct values that a posterior has seen, and how often. ``alpha`` and ``base``
        stay those of the prior.

    Examples
    --------
    >>> from scipy import stats
    >>> from fastbayes.processes import DirichletProcess
    >>> prior = DirichletProcess(alpha=1.0, base=stats.uniform(0, 10))
    >>> posterior = prior.posterior([1.0, 2.0, 2.0, 9.0])
    >>> round(float(posterior.cdf(5.0)), 3)
    0.7
    """

    alpha: float = 1.0
    base: Any = None
    discount: float = 0.0
    values: NDArray[Any] = field(init=False, repr=False)
    counts: NDArray[np.int64] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_pitman_yor(self)
        object.__setattr__(self, "base", checked_base(self.base))
        self._hold(draw_atoms(self.base, 0, np.random.default_rng(0)), np.zeros(0, np.int64))

    def sample(
        self,
        *,
        tolerance: float = 1e-12,
        max_atoms: int = 100_000,
        random_state: RandomState = None,
    ) -> RandomMeasure:
        """Draw one random measure.

        Atoms are broken off until less than ``tolerance`` of the unobserved weight is left, or
        there are ``max_atoms`` new ones. What is left is the measure's ``rest``: countless tiny
        atoms, for which their expectation, the base, stands in.

        Parameters
        ----------
        tolerance : float, default=1e-12
        max_atoms : int, default=100_000
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        RandomMeasure
        """
        check_positive("tolerance", tolerance, optional=False)
        check_count("max_atoms", max_atoms, optional=False)
        sticks = np.empty(sample_shape("max_atoms", max_atoms, None))
        key, seed = stream_keys(random_state, 2)
        rng = np.random.default_rng(seed)
        shapes = self._shapes()
        n_new, rest = _loops.break_sticks(sticks, shapes[-1], self.discount, tolerance, key)
        shares = rng.dirichlet(shapes) if self.counts.size else np.ones(1)
        return RandomMeasure(
            atoms=np.concatenate([self.values, draw_atoms(self.base, n_new, rng)]),
            weights=np.append(shares[:-1], shares[-1] * sticks[0, :n_new]),
            rest=float(shares[-1] * rest),
            base=self.base,
        )

    def posterior(self, data: ArrayLike) -> "DirichletProcess":
        """Return the process given ``data``: values drawn from the measure, one per row."""
        seen = real_array("data", data)
        if seen.ndim == 0 or seen.shape[1:] != self.values.shape[1:]:
            raise ValueError(
                f"data must have shape {('n', *self.values.shape[1:])} to match the base; "
                f"got {seen.shape}."
            )
        axis = 0 if seen.ndim > 1 else None
        values, counts = np.unique(seen, axis=axis, return_counts=True)
        values = np.concatenate([self.values, values])
        if not np.isfinite(values).all():
            raise ValueError("data must hold finite numbers only.")
        if self.discount and hasattr(self.base, "pmf") and np.any(self.base.pmf(values) > 0):
            raise ValueError(
                "With a discount the posterior needs a continuous base: under a discrete one, "
                "equal values need not share an atom. Use discount=0."
            )
        if self.counts.size:
            values, places = np.unique(values, axis=axis, return_inverse=True)
            counts = np.bincount(places.ravel(), np.append(self.counts, counts))
        updated = copy.copy(self)
        updated._hold(values, counts.astype(np.int64))
        return updated

    @property
    def predictive(self) -> RandomMeasure:
        """The mean of the process, which is the distribution of the next value."""
        shapes = self._shapes() if self.counts.size else np.ones(1)
        shares = shapes / shapes.sum()
        return RandomMeasure(self.values, shares[:-1], float(shares[-1]), self.base)

    def cdf(self, x: ArrayLike) -> NDArray[np.float64]:
        """Return the mean of the random distribution function at ``x``."""
        return self.predictive.cdf(x)

    def cdf_interval(
        self, x: ArrayLike, level: float = 0.95
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the exact pointwise, equal-tailed interval of the distribution function.

        Parameters
        ----------
        x : array
        level : float, default=0.95

        Returns
        -------
        low, high : ndarray
        """
        from scipy.special import betaincinv

        check_level(level)
        if self.discount:
            raise ValueError(
                "cdf_interval has a closed form only at discount=0. Take quantiles of "
                "sample().cdf(x) over many draws instead."
            )
        mean, total = self.cdf(x), self.alpha + self.counts.sum()
        low, high = (
            np.where(mean % 1 == 0, mean, betaincinv(total * mean, total * (1 - mean), tail))
            for tail in ((1 - level) / 2, (1 + level) / 2)
        )
        return low, high

    def _shapes(self) -> NDArray[np.float64]:
        unseen = self.alpha + self.discount * self.counts.size
        return np.append(self.counts - self.discount, float(unseen))

    def _hold(self, values: NDArray[Any], counts: NDArray[np.int64]) -> None:
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "counts", counts)
