"""Linear regression averaged over which columns belong in it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..chains.run import ConvergenceWarning
from ..chains.settings import RunSettings, check_choice, check_positive
from ..core.seeding import RandomState
from ..inference.estimate import Estimate
from ..inference.row_mixtures import RowMixtures
from ..inference.scatter import Scatter, triangular
from ..inference.weights import Floats
from .base import LinearRegressor
from .conjugate import LinearPosterior
from .priors import FLAT_INTERCEPT, FLAT_LOG_VARIANCE, subset_posterior
from .scores import SUBSET_G_SCALE, SubsetPrior
from .spread import Spread
from .subsets import Average, enumerate_subsets, sample_subsets

MOST_AUTO_ENUMERATED, MOST_ENUMERATED = 25, 31
# With no more of a row's variance than this, the subsets' means are as good as normal.
SLIGHT_SHARE = 0.01
GOLDEN = (5**0.5 - 1) / 2


class ModelAveragingRegressor(LinearRegressor):
    """Linear regression averaged over every subset of the columns.

    Each subset has a flat intercept, p(variance) = 1 / variance and Zellner's g-prior. Subsets
    with linearly dependent columns, or with more than n - 2 columns, get no weight.

    Parameters
    ----------
    g : float, optional
        None learns it, under InvGamma(1/8, n/2). The number of rows is a common fixed choice.
    prior_inclusion : float, "auto" or None
        A column's prior probability of belonging. None learns it, which makes every size of
        subset equally likely. "auto" is 1/2, and None when there are too few rows for all columns.
    method : {"auto", "enumeration", "gibbs"}
        "auto" enumerates up to 25 columns. Enumeration takes at most 31.
    random_state, n_chains, n_warmup, n_draws, max_time, n_jobs, progress
        For Gibbs sampling, where one draw is one sweep over the columns.

    Attributes
    ----------
    inclusion_probabilities_ : ndarray of shape (d,)
    coef_ : ndarray of shape (d,)
        Posterior means, counting 0 where a column is left out.
    intercept_ : float
    best_subset_ : ndarray of bool, of shape (d,)
        The most probable subset that was visited.
    method_ : str
    converged_ : bool
    draws_ : Draws or None
        The size and log weight of each sampled subset.

    Examples
    --------
    >>> import fastbayes as fb
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> model = fb.ModelAveragingRegressor().fit(X[:, :4], X[:, 0] - X[:, 2] + X[:, 4])
    >>> model.inclusion_probabilities_ > 0.5
    array([ True, False,  True, False])
    """

    def __init__(
        self,
        g: float | None = None,
        *,
        prior_inclusion: float | Literal["auto"] | None = "auto",
        method: str = "auto",
        random_state: RandomState = None,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> None:
        self.g = g
        self.prior_inclusion = prior_inclusion
        self.method = method
        self.random_state = random_state
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sd: Any = None) -> Self:
        """Fit the model. ``sd`` holds each row's error bar, up to a factor that is learned."""
        settings = self._checked_settings()
        with self._all_or_nothing():
            self._solve(self._read(X, y, sd, reset=True), settings)
        if not self.converged_:
            warnings.warn(
                "The chains do not yet agree on which columns belong. Raise n_draws or max_time, "
                "or lower prior_inclusion.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _solve(self, scatter: Scatter, settings: RunSettings) -> None:
        self._scatter, lengths = scatter, np.linalg.norm(scatter.root, axis=0)
        varies = lengths > scatter.rounding()
        has_copies = scatter.n_distinct < scatter.n_rows and varies.sum() >= scatter.n_distinct
        if has_copies:  # they would pass for proof that there is no noise
            scatter = replace(scatter, n_rows=scatter.n_distinct)
        live = np.flatnonzero(varies[:-1] & varies[-1] & (scatter.n_rows > 2))
        reduced = scatter if len(live) == len(lengths) - 1 else scatter.subset(live)
        units = lengths[np.append(live, -1)]
        average = self._average(reduced, units, settings)

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            full = np.zeros((*values.shape[:-1], len(lengths) - 1), values.dtype)
            full[..., live] = values
            return full

        empty = subset_posterior(scatter.subset(live[:0]), None, SUBSET_G_SCALE)
        self._evidence = Estimate(
            np.inf if has_copies else empty.log_evidence + average.log_total - scatter.sum_log_sd,
            average.error,
            "exact" if average.draws is None else "bridge sampling",
            (FLAT_INTERCEPT, FLAT_LOG_VARIANCE),
            scatter.data,
        )
        self.method_ = "enumeration" if average.draws is None else "gibbs"
        self.draws_, self.converged_ = (
            average.draws,
            average.draws is None or average.draws.converged,
        )
        self.inclusion_probabilities_ = spread(average.inclusion)
        self.best_subset_ = spread(average.best)
        self.coef_ = spread(average.coefficients * units[-1] / units[:-1])
        self.intercept_ = float(scatter.mean[-1] - scatter.mean[:-1] @ self.coef_)
        self._posterior = _Drawn(scatter, spread(average.drawn), self.g, self.coef_)

    def _checked_settings(self) -> RunSettings:
        check_positive("g", self.g)
        check_choice("method", self.method, ("auto", "enumeration", "gibbs"))
        chance = self.prior_inclusion
        if not (0 < float(chance) < 1 if isinstance(chance, Real) else chance in ("auto", None)):
            raise ValueError(
                f'prior_inclusion must lie between 0 and 1, or be "auto" or None; got {chance!r}.'
            )
        return RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )

    def _average(self, scatter: Scatter, units: Floats, settings: RunSettings) -> Average:
        size = len(units) - 1
        if size == 0:
            empty = np.zeros((1, 0), bool)
            return Average(0.0, 0.0, np.zeros(0), np.zeros(0), empty[0], empty)
        if self.method == "enumeration" and size > MOST_ENUMERATED:
            raise ValueError(
                f'method="enumeration" takes at most {MOST_ENUMERATED} columns, and X has {size}; '
                'use "gibbs".'
            )
        chance: Any = self.prior_inclusion
        if chance == "auto":
            chance = 0.5 if size <= scatter.n_rows - 2 else None
        prior = SubsetPrior.of(scatter.n_rows, size, self.g, chance)
        root, floors = np.ascontiguousarray(scatter.root / units), scatter.rounding() / units
        if self.method == "gibbs" or (self.method == "auto" and size > MOST_AUTO_ENUMERATED):
            return sample_subsets(root, floors, prior, settings, self.random_state)
        return enumerate_subsets(root, floors, prior)


@dataclass(frozen=True)
class _Drawn:
    """The predictive of some subsets drawn from the posterior, moved to the exact mean."""

    scatter: Scatter
    subsets: NDArray[np.bool]
    g: float | None
    coefficients: Floats

    @cached_property
    def _parts(self) -> list[tuple[float, NDArray[np.intp], LinearPosterior]]:
        parts = []
        distinct, counts = np.unique(self.subsets, axis=0, return_counts=True)
        for place, (subset, count) in enumerate(zip(distinct, counts.tolist(), strict=True)):
            columns = np.flatnonzero(subset)
            whole = subset_posterior(self.scatter.subset(columns), self.g, SUBSET_G_SCALE)
            thinned = whole.thinned(count, (0.5 + place * GOLDEN) % 1)
            parts.append((count / len(self.subsets), columns, thinned))
        return parts

    def predictive(self, X: NDArray[Any], sd: Floats) -> RowMixtures:
        means, dof = self.scatter.mean, self._parts[0][2].dof
        exact = X @ self.coefficients + (means[-1] - means[:-1] @ self.coefficients)
        if dof > 1 / SLIGHT_SHARE:
            variance = self.predictive_variance(X, sd)
            if (self._spread[1].noise * sd**2 > (1 - SLIGHT_SHARE) * variance).all():
                return RowMixtures.single(dof, exact, variance)
        mixture = RowMixtures.pooled(
            [share for share, _, _ in self._parts],
            [part.mixtures(X[:, columns], sd) for _, columns, part in self._parts],
        )
        mixture.location[:] += (exact - mixture.location @ mixture.weights)[:, None]
        return mixture

    def predictive_variance(self, X: NDArray[Any], sd: Floats) -> Floats:
        first = self._parts[0][2]
        if first.dof <= 2:
            return np.full(len(X), first.noise_weights.max())
        used, spread = self._spread
        return spread(X if len(used) == X.shape[1] else X[:, used], sd)

    @cached_property
    def _spread(self) -> tuple[NDArray[np.intp], Spread]:
        """The columns that some subset uses, and the variance as a function of those."""
        used = np.flatnonzero(self.subsets.any(axis=0))
        shares = np.array([share for share, _, _ in self._parts])
        means, roots = np.zeros((len(shares), len(used))), []
        for mean, (share, columns, part) in zip(means, self._parts, strict=True):
            own, places = part.covariance_root(), np.searchsorted(used, columns)
            roots.append(np.zeros((len(own), len(used))))
            mean[places], roots[-1][:, places] = part.coefficients[1], share**0.5 * own
        between = np.sqrt(shares)[:, None] * (means - shares @ means)
        noise = shares @ [part.noise_weights.sum() for _, _, part in self._parts]
        root = triangular(np.vstack([*roots, between]))
        return used, Spread(root, self.scatter.mean[used], float(noise), 1 / self.scatter.weight)
