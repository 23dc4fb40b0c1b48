"""The hidden Markov model as an estimator."""

import warnings
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..chains.draws import Draws, Text
from ..chains.run import ConvergenceWarning
from ..chains.settings import RunSettings, check_choice, check_count, check_positive
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from ..families.lookup import resolve_family
from ..families.moments import cluster_moments
from ..rows.table import Floats
from . import posterior
from ._markov import Sequences
from .chain import Problem
from .fitting import sample_posterior
from .posterior import Forecast, ParameterDraw
from .reading import read_steps, sequence_bounds

MOST_STATES = 248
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
        The parameter draws that ``predict_proba``, ``score`` and ``forecast`` average over.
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

        ``X`` has a row per step, or is one series. ``lengths`` cuts it into sequences. Keywords
        such as ``sd`` or ``trials`` give the family's values for each step.
        """
        settings = RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )
        self._check_parameters()
        keys = stream_keys(self.random_state, settings.n_chains or 2)
        family = resolve_family(self.family)
        table = read_steps(self, X, reset=True, **per_row)
        bounds = sequence_bounds(lengths, table.n_rows)
        self._model = family.prepare(table, self.prior)[0]
        data = Sequences(self._model.rows(table), bounds)
        problem = Problem(
            self._model, data, self.n_states, self.max_states, self.concentration, self.stickiness
        )
        result = sample_posterior(problem, settings, keys)
        self._summary, self._draws = result.summary, result.parameter_draws
        recent = np.arange(max(bounds[-2], table.n_rows - RECENT_STEPS), table.n_rows)
        ending = Sequences(data.rows.take(recent), np.array([0, len(recent)]))
        self._continued = posterior.continued(self._model, self._draws, ending)
        self._publish(result.draws, data)
        for message in result.warnings:
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(
        self, X: ArrayLike, lengths: ArrayLike | None = None, **per_row: Any
    ) -> NDArray[np.int32]:
        """Return the most probable path (Viterbi), under ``transmat_`` and each state's posterior
        predictive."""
        data = self._sequences(X, lengths, per_row)
        return self._summary.best_path(self._model, data)

    def fit_predict(
        self, X: ArrayLike, lengths: ArrayLike | None = None, **per_row: Any
    ) -> NDArray[np.int32]:
        """Fit, and return ``labels_``."""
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

        They are averaged over ``n_predictive_draws_`` parameter draws, or at most ``n_draws``.
        """
        data = self._sequences(X, lengths, per_row)
        return posterior.smoothed(self._model, self._some_draws(n_draws), data, self.n_states_)

    def score(
        self,
        X: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        n_draws: int | None = None,
        **per_row: Any,
    ) -> float:
        """Return the log posterior predictive density of all the steps together.

        The likelihood is averaged over ``n_predictive_draws_`` draws, or at most ``n_draws``.
        """
        data = self._sequences(X, lengths, per_row)
        total = posterior.log_likelihood(self._model, self._some_draws(n_draws), data)
        return total + float(np.mean(data.rows.log_jacobians())) * data.rows.count

    def sample(
        self, n_steps: int = 1, random_state: RandomState = None
    ) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Return a new sequence and its states, from one draw of the posterior."""
        check_is_fitted(self)
        check_count("n_steps", n_steps, optional=False)
        pick, *keys = stream_keys(self._seed(random_state), 3)
        return posterior.simulate(self._model, self._draws[pick % len(self._draws)], n_steps, keys)

    def forecast(
        self,
        n_steps: int = 1,
        X: ArrayLike | None = None,
        *,
        level: float = 0.95,
        **per_row: Any,
    ) -> Forecast:
        """Predict the steps that follow the sequence ``X``, or the last training sequence.

        The result has ``state_proba``, ``mean``, and the interval from ``low`` to ``high``.
        """
        check_is_fitted(self)
        check_count("n_steps", n_steps, optional=False)
        _check_level(level)
        draws = self._continued
        if X is not None:
            data = self._sequences(X, None, per_row)
            draws = posterior.continued(self._model, self._draws, data)
        rng = np.random.default_rng(0)
        return posterior.forecast(self._model, draws, self.n_states_, n_steps, level, rng)

    def interval(self, name: str, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the equal-tailed credible interval of each entry of "transmat", "startprob", or
        one of ``parameters_``."""
        check_is_fitted(self)
        tables = self._summary.tables
        draws = {"transmat": tables[:, :-1], "startprob": tables[:, -1], **self._summary.parameters}
        check_choice("name", name, tuple(draws))
        _check_level(level)
        low, high = np.nanquantile(draws[name], [(1 - level) / 2, (1 + level) / 2], axis=0)
        return low, high

    def summary(self, level: float = 0.95) -> Text:
        """Return a table of the states, with credible intervals, for the first few columns."""
        stay = (np.diag(values) for values in (*self.interval("transmat", level), self.transmat_))
        columns = {"P(stay)": tuple(stay)}
        name, estimates = next(iter(self.parameters_.items()))
        values = np.reshape([*self.interval(name, level), estimates], (3, self.n_states_, -1))
        labels = getattr(self, "feature_names_in_", ())
        for j in range(min(values.shape[2], 4)):
            label = labels[j] if len(labels) == values.shape[2] else j
            columns[f"{name}[{label}]"] = tuple(values[:, :, j])
        rows = [["state", "share", *columns]]
        for k, share in enumerate(self.weights_):
            cells = (f"{c[2][k]:.4g} ({c[0][k]:.4g}, {c[1][k]:.4g})" for c in columns.values())
            rows.append([str(k), f"{share:.3f}", *cells])
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        counts = ", ".join(f"{k}: {p:.2f}" for k, p in self.n_states_posterior_.items())
        lines = [
            f"{self.n_states_} states ({self._model.describe()}), {level:.0%} intervals",
            *("  ".join(map(str.rjust, row, widths)) for row in rows),
            f"P(number of states) = {counts}",
            f"{self.draws_.n_chains} chains of {self.draws_.n_draws} draws: "
            + ("converged" if self.converged_ else "NOT converged"),
        ]
        return Text("\n".join(lines))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.one_d_array = tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_count("n_states", self.n_states)
        check_count("max_states", self.max_states, optional=False)
        for name in "n_states", "max_states":
            if (getattr(self, name) or 0) > MOST_STATES:
                raise ValueError(f"{name} is limited to {MOST_STATES}; got {getattr(self, name)}.")
        check_positive("concentration", self.concentration)
        given = self.stickiness
        if given is not None and not (isinstance(given, Real) and 0 <= float(given) < np.inf):
            raise ValueError(f"stickiness must be a number of at least 0, or None; got {given!r}.")

    def _sequences(
        self, X: ArrayLike, lengths: ArrayLike | None, per_row: dict[str, Any]
    ) -> Sequences:
        check_is_fitted(self)
        table = read_steps(self, X, reset=False, **per_row)
        return Sequences(self._model.rows(table), sequence_bounds(lengths, table.n_rows))

    def _some_draws(self, n_draws: int | None) -> tuple[ParameterDraw, ...]:
        check_count("n_draws", n_draws)
        return self._draws[:n_draws]

    def _seed(self, random_state: RandomState) -> RandomState:
        return self.random_state if random_state is None else random_state

    def _publish(self, draws: Draws, data: Sequences) -> None:
        summary, table = self._summary, self._summary.table
        self.draws_, self.converged_ = draws, draws.converged
        self.n_states_posterior_ = frequencies(draws["n_states"])
        self.labels_ = summary.best_path(self._model, data)
        self.n_states_, self.weights_ = len(summary.shares), summary.shares
        self.transmat_, self.startprob_ = table[:-1], table[-1]
        self.parameters_ = {name: np.nanmean(x, axis=0) for name, x in summary.parameters.items()}
        moments = cluster_moments(self._model, summary.predictives, np.eye(self.n_states_))
        self.means_, self.covariances_ = moments.means, moments.covariances
        self.n_predictive_draws_ = len(self._draws)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
