"""The hidden Markov model as an estimator."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..chains.draws import Draws, Text
from ..chains.intervals import check_level, equal_tails
from ..chains.outcome import MOST_VALUES
from ..chains.run import ConvergenceWarning
from ..chains.searching import settings_and_keys
from ..chains.settings import check_choice, check_count, check_positive
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from ..families.lookup import resolve_family
from ..families.moments import cluster_moments
from ..rows.table import Floats
from ._markov import Sequences
from .chain import Problem
from .fitting import sample_posterior
from .forecast import Forecast, forecast
from .posterior import ParameterDraws
from .reading import read_steps, sequence_bounds
from .report import state_table
from .summary import summarise

MOST_STATES = 248
LARGEST_SHAPE = 1e100
RECENT_STEPS = 4096


class HiddenMarkovModel(BaseEstimator):
    """A Bayesian hidden Markov model, fitted by blocked Gibbs sampling.

    Parameters
    ----------
    n_states : int, optional
        None learns it, under a sticky hierarchical Dirichlet process (HDP).
    family : str or Family, default="auto"
        The emissions: anything from ``fb.families``.
    prior : optional
        The prior on a state's emission parameters. None is the family's default.
    concentration, stickiness : float, optional
        With ``n_states``, each row of the transition matrix is Dirichlet with ``concentration``
        (default 1) in every cell, and ``stickiness`` (default 0) more on the diagonal. Under the
        HDP, ``concentration`` is a row's total, and None learns either.
    max_states : int, default=64
        How far the HDP's limit on the states may grow. Filling it gives a warning.
    n_chains : int, optional
        The default is 2.
    n_warmup : int, optional
        Sweeps that each chain discards after its search for a start.
    n_draws : int, optional
        Kept sweeps per chain. None draws until the diagnostics pass or a budget is spent.
    max_time : float, optional
        A limit in seconds.
    n_jobs : int, optional
        Threads, one per chain at most. None means every core.
    progress : bool or "auto", default="auto"
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_steps,)
        ``predict`` of the training data. States are numbered from 0 by falling size.
    n_states_ : int
        The states that most draws have. A faint one may have no step in ``labels_``.
    n_states_posterior_ : dict
        From count to probability. It counts states of at least 5 steps (fewer, under 50 steps).
    startprob_, transmat_ : ndarray
        Posterior means. `interval` gives their credible intervals.
    parameters_ : dict
        The same for the family's parameters, such as "mean" or "rate", with one entry per state.
    means_, covariances_ : ndarray
        Of a new step in each state.
    weights_ : ndarray of shape (n_states_,)
        The share of the steps in each state.
    n_predictive_draws_ : int
        The parameter draws that ``predict_proba`` and ``score`` average over. It is 1 where
        ``transmat_`` and each state's posterior predictive give the same answer, and stand in.
    draws_ : Draws
        Of "n_states", "n_occupied" (however briefly), "log_likelihood", and the HDP's
        "concentration", "stickiness" and "top_concentration".
    converged_ : bool
        Whether the chains agree on the states, and the log likelihood has mixed.

    Examples
    --------
    >>> import fastbayes as fb
    >>> states = np.tile(np.repeat([0, 1, 2], [30, 20, 10]), 10)
    >>> X = np.random.default_rng(0).normal(8.0 * states)
    >>> model = fb.HiddenMarkovModel(random_state=0).fit(X)
    >>> model.n_states_, bool(np.all(model.labels_ == states))
    (3, True)
    """

    def __init__(
        self,
        n_states: int | None = None,
        family: Any = "auto",
        *,
        prior: Any = None,
        concentration: float | None = None,
        stickiness: float | None = None,
        max_states: int = 64,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_states = n_states
        self.family = family
        self.prior = prior
        self.concentration = concentration
        self.stickiness = stickiness
        self.max_states = max_states
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None, **per_row: Any) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_features) or (n_steps,)
            The steps in order. A missing cell is NaN.
        lengths : sequence of int, optional
            Cuts the steps into independent sequences.
        **per_row
            The family's values for each step, such as ``sd`` or ``trials``.

        Returns
        -------
        self
        """
        settings, keys = settings_and_keys(self)
        self._check_parameters()
        family = resolve_family(self.family)
        table = read_steps(self, X, reset=True, **per_row)
        bounds = sequence_bounds(lengths, table.n_rows)
        model = family.prepare(table, self.prior)[0]
        data = Sequences(model.rows(table), bounds)
        n_states = None if self.n_states is None else int(self.n_states)
        problem = Problem(
            model, data, n_states, int(self.max_states), self.concentration, self.stickiness
        )
        run = sample_posterior(problem, settings, keys)
        summary, draws, labels = summarise(model, data, run.snapshots, run.reference)
        recent = np.arange(max(table.n_rows - RECENT_STEPS, 0), table.n_rows)
        ending = Sequences(data.rows.take(recent), np.unique((bounds - recent[0]).clip(0)))
        self._following = draws.following(model, ending)
        self._uses_average = summary.is_whole and summary.average.stands_for(draws, model, ending)
        self._model, self._summary, self._draws, self.labels_ = model, summary, draws, labels
        self._publish(run.draws)
        for message in run.warnings:
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(
        self, X: ArrayLike, lengths: ArrayLike | None = None, **per_row: Any
    ) -> NDArray[np.int32]:
        """Return the most probable path, under ``transmat_`` and each state's posterior predictive.

        Parameters
        ----------
        X, lengths, **per_row
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_steps,)
        """
        data = self._sequences(X, lengths, per_row)
        return self._summary.average.best_path(self._model, data)

    def fit_predict(
        self, X: ArrayLike, lengths: ArrayLike | None = None, **per_row: Any
    ) -> NDArray[np.int32]:
        """Fit, and return ``labels_``.

        Parameters
        ----------
        X, lengths, **per_row
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_steps,)
        """
        return self.fit(X, lengths, **per_row).labels_

    def predict_proba(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        n_draws: int | None = None,
        **per_row: Any,
    ) -> Floats:
        """Return each step's state probabilities given its whole sequence.

        Parameters
        ----------
        X, lengths, **per_row
            As for `fit`.
        n_draws : int, optional
            Average over this many of the 8 to 128 stored draws of the parameters. For the default,
            see ``n_predictive_draws_``.

        Returns
        -------
        ndarray of shape (n_steps, n_states_)
        """
        data = self._sequences(X, lengths, per_row)
        return self._some_draws(n_draws).smoothed(self._model, data, self.n_states_)

    def score(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        n_draws: int | None = None,
        **per_row: Any,
    ) -> float:
        """Return the log predictive density of all the steps together.

        Parameters
        ----------
        X, lengths, n_draws, **per_row
            As for `predict_proba`.

        Returns
        -------
        float
        """
        data = self._sequences(X, lengths, per_row)
        total = self._some_draws(n_draws).log_likelihood(self._model, data)
        return total + float(np.mean(data.rows.log_jacobians())) * data.rows.count

    def sample(
        self, n_steps: int = 1, random_state: RandomState = None
    ) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Return a new sequence, from one draw of the posterior.

        Parameters
        ----------
        n_steps : int, default=1
        random_state : int, Generator or RandomState, optional
            The default is the model's own.

        Returns
        -------
        X : ndarray of shape (n_steps, n_features_in_)
        states : ndarray of shape (n_steps,)
        """
        n_steps = self._checked_steps(n_steps)
        keys = stream_keys(self.random_state if random_state is None else random_state, 3)
        return self._draws.simulate(self._model, n_steps, keys)

    def forecast(
        self,
        n_steps: int = 1,
        X: ArrayLike | None = None,
        *,
        level: float = 0.95,
        **per_row: Any,
    ) -> Forecast:
        """Predict the steps that follow a sequence.

        Parameters
        ----------
        n_steps : int, default=1
        X, **per_row : optional
            One sequence, as for `fit`. The default is the last of the training data.
        level : float, default=0.95
            The probability of each interval.

        Returns
        -------
        Forecast
            With ``state_proba``, ``mean``, and the interval from ``low`` to ``high``.
        """
        n_steps = self._checked_steps(n_steps)
        check_level(level)
        laws = self._following
        if X is not None:
            laws = self._draws.following(self._model, self._sequences(X, None, per_row))
        return forecast(self._model, self._draws, laws, self.n_states_, n_steps, level)

    def interval(self, name: str, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the equal-tailed credible interval of each entry of an estimate.

        Parameters
        ----------
        name : str
            "transmat", "startprob", or a key of ``parameters_``.
        level : float, default=0.95

        Returns
        -------
        low, high : ndarray
        """
        check_is_fitted(self)
        tables = self._summary.tables
        draws = {"transmat": tables[:, :-1], "startprob": tables[:, -1], **self._summary.parameters}
        check_choice("name", name, tuple(draws))
        return equal_tails(draws[name], level)

    def summary(self, level: float = 0.95) -> Text:
        """Return a table of the states, with credible intervals, for the first few columns.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        str
        """
        check_is_fitted(self)
        table = state_table(self._summary, getattr(self, "feature_names_in_", ()), level)
        counts = ", ".join(f"{k}: {p:.2f}" for k, p in self.n_states_posterior_.items())
        lines = [
            f"{self.n_states_} states ({self._model.describe()}), {float(level):.0%} intervals",
            *table,
            f"P(number of states) = {counts}",
            f"{self.draws_.n_chains} chains of {self.draws_.n_draws} draws: "
            + ("converged" if self.converged_ else "NOT converged"),
        ]
        return Text("\n".join(lines))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_predictive_draws_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_count("n_states", self.n_states, high=MOST_STATES)
        check_count("max_states", self.max_states, optional=False, high=MOST_STATES)
        check_positive("concentration", self.concentration)
        if self.stickiness != 0:
            check_positive("stickiness", self.stickiness)
        for name in "concentration", "stickiness":
            if not 1 / LARGEST_SHAPE <= (getattr(self, name) or 1) <= LARGEST_SHAPE:
                raise ValueError(
                    f"{name} must lie between {1 / LARGEST_SHAPE:g} and {LARGEST_SHAPE:g}; "
                    f"got {getattr(self, name)!r}."
                )

    def _checked_steps(self, n_steps: int) -> int:
        check_is_fitted(self)
        most = MOST_VALUES // (self.n_features_in_ + self.n_states_)
        check_count("n_steps", n_steps, optional=False, high=most)
        return int(n_steps)

    def _sequences(
        self, X: ArrayLike, lengths: ArrayLike | None, per_row: dict[str, Any]
    ) -> Sequences:
        check_is_fitted(self)
        table = read_steps(self, X, reset=False, **per_row)
        return Sequences(self._model.rows(table), sequence_bounds(lengths, table.n_rows))

    def _some_draws(self, n_draws: int | None) -> ParameterDraws:
        check_count("n_draws", n_draws)
        if n_draws is None and self._uses_average:
            return self._summary.average
        return self._draws[:n_draws]

    def _publish(self, draws: Draws) -> None:
        summary, average = self._summary, self._summary.average
        self.draws_, self.converged_ = draws, draws.converged
        self.n_states_posterior_ = frequencies(draws["n_states"])
        self.n_states_, self.weights_ = len(summary.shares), summary.shares
        self.transmat_, self.startprob_ = (
            average.tables[0, :-1].copy(),
            average.tables[0, -1].copy(),
        )
        self.parameters_ = {name: np.nanmean(x, axis=0) for name, x in summary.parameters.items()}
        moments = cluster_moments(self._model, average.predictives[0], np.eye(self.n_states_))
        self.means_, self.covariances_ = moments.means, moments.covariances
        self.n_predictive_draws_ = len(self._some_draws(None))
