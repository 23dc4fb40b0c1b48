"""What the mixture estimators share: fitting, and everything asked of a fitted model."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..chains.draws import Text
from ..chains.run import ConvergenceWarning
from ..chains.settings import RunSettings, check_choice, check_count, thread_count
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from ..families.lookup import resolve_family
from ..inference.estimate import Estimate
from ..rows._source import Rows
from ..rows.filling import filled, rows_with_holes
from ..rows.table import Floats, Table
from ..rows.validation import read_table
from . import evidence, report, uncertainty
from ._weights import WeightPrior
from .chain import MixtureChain
from .checkpoint import Checkpoint
from .fitting import Fit, fit_mixture
from .numbering import best_components, by_size, likeliest_components
from .plan import MOST_COLLAPSED_ROWS, Plan
from .predictive import Labels, Predictive

PerRow = ArrayLike | None

MOST_COPIED_CELLS = 1 << 20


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

    @abstractmethod
    def _weight_prior(self) -> Callable[[], WeightPrior]:
        """Check the weight prior's arguments, and return what makes one for a chain."""

    @abstractmethod
    def _fuses(self) -> bool:
        """Check ``clusters``, and return whether components are fused."""

    def _must_block(self) -> bool:
        return self.screen is True

    def fit(self, X: ArrayLike, y: Any = None, *, sd: PerRow = None, trials: PerRow = None) -> Self:
        """Sample the posterior of the rows of X.

        ``sd`` is a known error for each row, and ``trials`` is for the binomial family.
        """
        settings = RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )
        check_choice("sampler", self.sampler, ("auto", "collapsed", "blocked"))
        check_choice("screen", self.screen, ("auto", True, False))
        check_choice("warm_start", self.warm_start, (True, False))
        stream_keys(copy.deepcopy(self.random_state), 0)
        resolve_family(self.family)
        self._weight_prior()
        self._fuses()
        # A failed or interrupted fit must leave an earlier one whole.
        draft = copy.copy(self)
        if _is_dask(X):
            from .distributed import fit_distributed

            fit_distributed(draft, X, settings, sd=sd, trials=trials)
        else:
            draft._fit_local(draft._read_training(X, sd=sd, trials=trials), settings)
        self.__dict__ = draft.__dict__
        for warning in self._warnings():
            warnings.warn(warning, stacklevel=2)
        return self

    def _continues(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "_predictive")

    def _read_training(self, X: ArrayLike, **per_row: Any) -> Table:
        table = read_table(self, X, reset=not self._continues(), **per_row)
        if self.family == "auto" and table.sparse is not None and not table.whole.all():
            raise ValueError(
                'With family="auto", sparse input must hold counts. For other values choose '
                'family="multinomial" or "gaussian".'
            )
        return table

    def _plan(self, table: Table) -> tuple[Plan, Rows]:
        """Return the plan, and all the table's rows."""
        model, originals = resolve_family(self.family).prepare(table, self.prior)
        rows = model.rows(table)
        fitted = rows if originals is None else rows.take(originals)
        collapsed = self._collapses(model.kernel(fitted).collapsible, fitted.count)
        start = None
        if self._continues():
            earlier, last = self._predictive.model, self._band_draws[-1]
            start = likeliest_components(earlier, last, earlier.rows(table))
            start = start if originals is None else start[originals]
        weight_prior = self._weight_prior()
        return Plan(model, fitted, weight_prior, collapsed, self.screen, self.n_warmup, start), rows

    def _fit_local(self, table: Table, settings: RunSettings) -> None:
        plan, rows = self._plan(table)
        make_chain = MixtureChain if self.checkpoint is None else Checkpoint(self, table).chain
        fit = fit_mixture(plan, settings, self.random_state, self._fuses(), make_chain)
        predictive, labels = by_size(fit.predictive, lambda p: p.classify(rows, settings.n_threads))
        best = best_components(fit.best_chain.sweeper.best_labels, plan, rows)
        self._keep(replace(fit, predictive=predictive), plan, table, labels, best)
        self._training: Table | None = copy.deepcopy(table) if _is_small(table) else table

    def _warnings(self) -> Iterator[Warning]:
        if not self.converged_:
            yield ConvergenceWarning(report.why_unconverged(self))

    def _collapses(self, collapsible: bool, n_rows: int) -> bool:
        if self.sampler == "auto":
            return collapsible and n_rows <= MOST_COLLAPSED_ROWS and not self._must_block()
        if self.sampler == "collapsed" and self._must_block():
            raise ValueError('truncation and screen=True need sampler="blocked" or "auto".')
        if self.sampler == "collapsed" and not collapsible:
            raise ValueError(
                "This model cannot be collapsed: it has independent priors, Student-t tails, or "
                'missing cells under a full covariance. Use sampler="blocked" or "auto".'
            )
        return self.sampler == "collapsed"

    def _keep(self, fit: Fit, plan: Plan, table: Table, labels: Labels, best: Labels) -> None:
        self._predictive, self.labels_, self.map_labels_ = fit.predictive, labels, best
        self.n_clusters_ = self._predictive.n_clusters
        moments = self._predictive.moments()
        self.weights_, self.means_ = moments.weights, moments.means
        self.covariances_ = moments.covariances
        self.categories_ = {table.names[j]: labels for j, labels in plan.model.levels.items()}
        self.category_probabilities_ = {table.names[j]: p for j, p in moments.chances.items()}
        self.draws_, self.converged_ = fit.draws, fit.diagnosis.converged
        self.n_components_posterior_ = frequencies(fit.draws["n_components"])
        self.n_clusters_posterior_ = fit.n_clusters_posterior
        self.sampler_ = "collapsed" if plan.collapsed else "blocked"
        self._diagnosis, self._last_stick_weight = fit.diagnosis, fit.last_stick_weight
        self._band_draws, self._grouped_draws = fit.band_draws, fit.grouped_draws
        self._n_fitted_rows = plan.n_rows

    def __getstate__(self) -> dict[str, Any]:
        """Large training data is only borrowed, and is not pickled."""
        state = dict(super().__getstate__())
        if state.get("_training") is not None and not _is_small(state["_training"]):
            state["_training"] = None
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self.family != "auto"
        return tags

    def _n_threads(self) -> int:
        return thread_count(self.n_jobs)

    def _rows(self, X: ArrayLike, **per_row: Any) -> Rows:
        check_is_fitted(self)
        return self._predictive.model.rows(read_table(self, X, reset=False, **per_row))

    def _answer(self, method: Callable[..., Any], X: Any, **per_row: Any) -> Any:
        """Apply a method of the predictive to X. A Dask array gives a lazy Dask array."""
        check_is_fitted(self)
        if _is_dask(X):
            from .distributed import answer_lazily

            return answer_lazily(self, method, X, **per_row)
        return method(self._predictive, self._rows(X, **per_row), self._n_threads())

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
        check_is_fitted(self)
        check_count("n_samples", n_samples, optional=False)
        keys = stream_keys(self.random_state if random_state is None else random_state, 2)
        return self._predictive.sample(n_samples, keys)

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
        check_is_fitted(self)
        check_count("n_draws", n_draws)
        table = read_table(self, X, reset=False, sd=sd, trials=trials).dense()
        rows, gappy = self._predictive.model.rows(table), rows_with_holes(table)

        def complete(draw: int | None, key: int) -> Any:
            cells = np.empty((0, table.n_columns))
            if len(gappy):
                cells = self._predictive.fill(rows.take(gappy), self._n_threads(), draw, key)
            return filled(X, table, gappy, cells)

        if n_draws is None:
            return complete(None, 0)
        keys = stream_keys(self.random_state if random_state is None else random_state, n_draws)
        # Consecutive copies come from draws that lie far apart.
        step = max(int(self._predictive.unseen.sum()) // n_draws, 1)
        copies = [complete(number * step, key) for number, key in enumerate(keys)]
        return np.array(copies) if isinstance(copies[0], np.ndarray) else copies

    def density(
        self, X: ArrayLike, level: float = 0.95, *, sd: PerRow = None, trials: PerRow = None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the density's posterior mean at each row, and a pointwise credible band.

        With one column, X may be a vector. The band is widened to hold the mean where, far out in
        a tail, a few draws carry all of it.
        """
        check_is_fitted(self)
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
        if self.n_features_in_ == 1 and np.ndim(X) < 2:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return self.density(np.reshape(X, (-1, 1)), level, sd=sd, trials=trials)
        rows, model = self._rows(X, sd=sd, trials=trials), self._predictive.model
        band = uncertainty.log_density_band(model, self._band_draws, rows, level, self._n_threads())
        mean, (low, high) = (
            np.exp(self._predictive.scores(rows, self._n_threads())),
            np.exp(band + rows.log_jacobians()),
        )
        return mean, np.minimum(low, mean), np.maximum(high, mean)

    def coclustering(self, rows: ArrayLike | None = None) -> Floats:
        """Return the posterior probability that two rows share a cluster, for every pair.

        ``rows`` selects training rows by number or by mask (None for all, at most 20,000), or is
        a table of new ones.
        """
        check_is_fitted(self)
        model, draws, n_rows = self._predictive.model, self._grouped_draws, len(self.labels_)
        if np.ndim(rows) == 2:  # type: ignore[arg-type]
            given = self._rows(rows)  # type: ignore[arg-type]
            uncertainty.check_coclustered(given.count)
            return uncertainty.predicted_coclustering(model, draws, given)
        positions = _positions(rows, n_rows)
        uncertainty.check_coclustered(len(positions))
        if draws[0].labels is not None and self._n_fitted_rows == n_rows:
            return uncertainty.sampled_coclustering(draws, positions)
        if self._training is None:
            raise ValueError("Large training data is not saved with a model; pass rows=X[numbers].")
        chosen = model.rows(self._training).take(positions)
        return uncertainty.predicted_coclustering(model, draws, chosen)

    def log_evidence(self, effort: float = 1.0) -> Estimate:
        """Return log p(data) with its error, for at most 10,000 rows. It takes a few seconds, and
        ``effort`` multiplies that work."""
        return evidence.log_evidence(self, effort)

    def summary(self) -> Text:
        """Return a table of the clusters, with the model and the diagnostics."""
        check_is_fitted(self)
        return report.summary(self)


def _is_small(table: Table) -> bool:
    n_cells = table.n_rows * table.n_columns if table.sparse is None else table.sparse.nnz
    return n_cells <= MOST_COPIED_CELLS


def _positions(rows: Any, n_rows: int) -> NDArray[np.intp]:
    try:
        positions = np.arange(n_rows)[slice(None) if rows is None else rows]
    except IndexError as error:
        raise ValueError(f"rows must select among the {n_rows} training rows: {error}") from None
    if np.ndim(positions) != 1 or len(positions) == 0:
        raise ValueError(f"rows must list at least one row; got {rows!r}.")
    return positions


def _is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.array")
