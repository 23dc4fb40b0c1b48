"""The scikit-learn face that both mixtures share. It checks input, and the posterior answers."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from ..chains.draws import Text
from ..chains.intervals import check_level
from ..chains.outcome import MOST_VALUES
from ..chains.settings import RunSettings, check_choice, check_count, thread_count
from ..core.seeding import RandomState, stream_keys
from ..inference.estimate import Estimate
from ..rows._source import Rows
from ..rows.table import Floats
from ..rows.validation import read_table
from .fitting import Request, fit_table
from .posterior import MixturePosterior
from .predictive import Labels, Predictive
from .specification import Dirichlet, Specification, Sticks

PerRow = ArrayLike | None


def _from_posterior(read: Callable[[MixturePosterior], Any]) -> Any:
    return property(lambda mixture: read(posterior_of(mixture)))


class Mixture(ClusterMixin, BaseEstimator, ABC):
    family: Any
    prior: Any
    sampler: str
    clusters: str
    screen: bool | str
    checkpoint: Any
    warm_start: bool
    n_chains: int | None
    n_warmup: int | None
    n_draws: int | None
    max_time: float | None
    n_jobs: int | None
    progress: bool | Literal["auto"]
    random_state: RandomState

    posterior_: MixturePosterior

    labels_ = _from_posterior(lambda fit: fit.labels)
    map_labels_ = _from_posterior(lambda fit: fit.map_labels)
    n_clusters_ = _from_posterior(lambda fit: fit.n_clusters)
    weights_ = _from_posterior(lambda fit: fit.moments.weights)
    means_ = _from_posterior(lambda fit: fit.moments.means)
    covariances_ = _from_posterior(lambda fit: fit.moments.covariances)
    categories_ = _from_posterior(lambda fit: fit.by_name(fit.model.levels))
    category_probabilities_ = _from_posterior(lambda fit: fit.by_name(fit.moments.chances))
    n_clusters_posterior_ = _from_posterior(lambda fit: fit.n_clusters_posterior)
    n_components_posterior_ = _from_posterior(lambda fit: fit.n_components_posterior)
    draws_ = _from_posterior(lambda fit: fit.draws)
    converged_ = _from_posterior(lambda fit: fit.diagnosis.converged)
    sampler_ = _from_posterior(lambda fit: fit.sampler)

    @abstractmethod
    def _weights(self) -> Sticks | Dirichlet: ...

    @abstractmethod
    def _fuses(self) -> bool: ...

    def fit(self, X: ArrayLike, y: Any = None, *, sd: PerRow = None, trials: PerRow = None) -> Self:
        """Sample the posterior of the rows of X.

        ``sd`` is a known error for each row, and ``trials`` is for the binomial family.
        """
        self.fit_quietly(X, sd=sd, trials=trials)
        for warning in self.posterior_.warnings(was_timed=self.max_time is not None):
            warnings.warn(warning, stacklevel=2)
        return self

    def fit_quietly(self, X: ArrayLike, **per_row: Any) -> Self:
        """As ``fit``, for a caller that reads ``converged_`` and gives its own warning."""
        request = self._request()
        # A failed or interrupted fit must leave an earlier one whole.
        draft = copy.copy(self)
        read = partial(read_table, draft, reset=request.earlier is None)
        if _is_dask(X):
            from .distributed import fit_distributed

            draft.posterior_ = fit_distributed(request, X, read, **per_row)
        else:
            draft.posterior_ = fit_table(request, read(X, **per_row))
        self.__dict__ = draft.__dict__
        return self

    def _request(self) -> Request:
        check_choice("clusters", self.clusters, ("auto", "modes", "components"))
        check_choice("warm_start", self.warm_start, (True, False))
        settings = RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )
        specification = Specification(
            self.family, self.prior, self._weights(), self._fuses(), self.sampler, self.screen
        )
        earlier = vars(self).get("posterior_") if self.warm_start else None
        return Request(specification, settings, self.random_state, self.checkpoint, earlier)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self.family != "auto"
        return tags

    def _rows(self, X: ArrayLike, **per_row: Any) -> Rows:
        return posterior_of(self).model.rows(read_table(self, X, reset=False, **per_row))

    def _keys(self, random_state: RandomState, count: int) -> list[int]:
        return stream_keys(self.random_state if random_state is None else random_state, count)

    def _answer(self, method: Callable[..., Any], X: Any, **per_row: Any) -> Any:
        """Apply a method of the predictive to X. A Dask array gives a lazy Dask array."""
        fit = posterior_of(self)
        if _is_dask(X):
            from .distributed import answer_lazily

            return answer_lazily(fit, method, X, **per_row)
        return method(fit.predictive, self._rows(X, **per_row), thread_count(self.n_jobs))

    def predict(self, X: ArrayLike, *, sd: PerRow = None, trials: PerRow = None) -> Labels:
        """Return each row's likeliest cluster."""
        return self._answer(Predictive.classify, X, sd=sd, trials=trials)

    def predict_proba(self, X: ArrayLike, *, sd: PerRow = None, trials: PerRow = None) -> Floats:
        """Return each row's probability of each cluster, averaged over the posterior."""
        return self._answer(Predictive.probabilities, X, sd=sd, trials=trials)

    def score_samples(self, X: ArrayLike, *, sd: PerRow = None, trials: PerRow = None) -> Floats:
        """Return each row's log posterior predictive density."""
        return self._answer(Predictive.scores, X, sd=sd, trials=trials)

    def score(
        self, X: ArrayLike, y: Any = None, *, sd: PerRow = None, trials: PerRow = None
    ) -> float:
        """Return the mean of ``score_samples``."""
        return float(self.score_samples(X, sd=sd, trials=trials).mean())

    def sample(
        self, n_samples: int = 1, *, random_state: RandomState = None
    ) -> tuple[NDArray[Any], Labels]:
        """Draw rows from the posterior predictive, and return them with their clusters.

        A row from a stray or a new component has the label -1. ``random_state`` defaults to the
        estimator's.
        """
        fit, (key,) = posterior_of(self), self._keys(random_state, 1)
        check_count("n_samples", n_samples, optional=False, high=MOST_VALUES // len(fit.names))
        return fit.predictive.sample(int(n_samples), key, thread_count(self.n_jobs))

    def impute(
        self,
        X: Any,
        n_draws: int | None = None,
        *,
        sd: PerRow = None,
        trials: PerRow = None,
        random_state: RandomState = None,
    ) -> Any:
        """Return a copy of X with its missing cells filled in, given the rest of each row.

        A number becomes its posterior mean, and a category the likeliest one. With ``n_draws``
        they are drawn instead, into that many copies: an array's along a new first axis, and a
        data frame's in a list. ``random_state`` defaults to the estimator's.
        """
        fit = posterior_of(self)
        table = read_table(self, X, reset=False, sd=sd, trials=trials)
        check_count(
            "n_draws", n_draws, high=max(MOST_VALUES // (table.n_rows * table.n_columns), 1)
        )
        keys = None if n_draws is None else self._keys(random_state, int(n_draws))
        return fit.impute(X, table, keys, thread_count(self.n_jobs))

    def density(
        self, X: ArrayLike, level: float = 0.95, *, sd: PerRow = None, trials: PerRow = None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the density's posterior mean at each row, and a pointwise credible band.

        With one column, X may be a vector. The band is widened to hold the mean where, far out in
        a tail, a few draws carry all of it.
        """
        check_level(level)
        fit = posterior_of(self)
        if len(fit.names) == 1 and np.ndim(X) < 2:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return self.density(np.reshape(X, (-1, 1)), level, sd=sd, trials=trials)
        return fit.density(self._rows(X, sd=sd, trials=trials), level, thread_count(self.n_jobs))

    def coclustering(self, rows: ArrayLike | None = None) -> Floats:
        """Return the posterior probability that two rows share a cluster, for every pair.

        ``rows`` selects training rows by number or by mask (None for all, at most 20,000), or is
        a table of new ones.
        """
        if np.ndim(rows) == 2:  # type: ignore[arg-type]
            return posterior_of(self).predicted_coclustering(self._rows(rows))  # type: ignore[arg-type]
        return posterior_of(self).coclustering(rows)

    def log_evidence(self, effort: float = 1.0) -> Estimate:
        """Return log p(data) with its error, for at most 10,000 rows. It takes a few seconds, and
        ``effort`` multiplies that work."""
        from .evidence import log_evidence

        settings = RunSettings(n_jobs=self.n_jobs, progress=self.progress)
        return log_evidence(posterior_of(self), effort, settings, self.random_state)

    def summary(self) -> Text:
        """Return a table of the clusters, with the model and the diagnostics."""
        return posterior_of(self).summary()


def posterior_of(model: Any) -> MixturePosterior:
    if not isinstance(model, Mixture):
        raise TypeError(f"model must be a DirichletProcessMixture or FiniteMixture; got {model!r}.")
    if "posterior_" not in vars(model):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet; call fit first.")
    return model.posterior_


def _is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.array")
