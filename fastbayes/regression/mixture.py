"""Nonparametric regression: a Dirichlet-process mixture of x and y together, conditioned on x.

Within a component y is linear in the numeric columns, with its own noise. The components' weights
change with x, so the curve and its spread are as flexible as the data warrant.
"""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..chains.diagnostics import rhat
from ..chains.intervals import check_level
from ..chains.run import Budget, ConvergenceWarning, run_chains
from ..chains.settings import RunSettings, thread_count
from ..core.seeding import RandomState, stream_keys
from ..families import _records as records
from ..families.base import Family, Model
from ..families.continuous import WishartModel
from ..families.gaussian import check_width
from ..families.lookup import resolve_family
from ..inference.arguments import finite_vector
from ..mixture.chain import MixtureChain
from ..mixture.diagnosis import MOST_RHAT
from ..mixture.fitting import FEWEST_DRAWS, MOST_WORK
from ..mixture.measures import evenly
from ..mixture.plan import MOST_COLLAPSED_ROWS, Plan
from ..mixture.predictive import in_chunks
from ..mixture.specification import Specification
from ..rows.profile import profile_columns
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table, spread_sample
from ..rows.validation import read_table, read_target
from ._conditional import summarise

# The parameters and log weights of posterior draws, end to end, and how many each draw has.
Terms = tuple[Floats, Floats, NDArray[np.intp]]

N_CHAINS = 4
MOST_DRAWS = 6400
MOST_AVERAGED = 64  # draws
LARGE_AVERAGED = 24  # for many rows, whose draws differ little
MOST_TERMS = 1500
N_PROBES = 256
MOST_DISAGREEMENT = 0.1  # of the predictive standard deviation
CHUNK_WORK = 1e8  # multiply-adds
TERM_WORK = 100  # to condition one term on one row
LEAST_RESOLUTION = 1e-5  # of y's spread; an exact relation would otherwise be singular


@dataclass(frozen=True, eq=False)
class _Joint(Family):
    """The default full Gaussian, except that its last column is y, which is never dropped."""

    def prepare(self, table: Table, prior: Any) -> tuple[Model, NDArray[np.int64] | None]:
        table = table.numeric()
        check_width(table)
        table.refuse_empty_columns()
        places = [at for at in np.split(np.arange(table.n_columns), [-1]) if len(at)]
        profiles = [profile_columns(table.select(at.tolist())) for at in places]
        resolution = np.concatenate([profile.resolution for profile in profiles])
        resolution[-1] = max(resolution[-1], LEAST_RESOLUTION)
        scaling = Scaling.joined([profile.scaling for profile in profiles], places)
        return WishartModel(scaling, resolution), profile_columns(table, False).originals


class MixtureRegressor(RegressorMixin, BaseEstimator):
    """Regression on a curve of any shape, with intervals that follow the local noise.

    X may have categorical columns and missing cells, in fitting and in predicting.

    Parameters
    ----------
    family : "auto" or dict
        A dict gives some columns of X another family, as in `DirichletProcessMixture`.
    n_chains, n_warmup, n_draws, max_time, n_jobs, progress, random_state
        As in `DirichletProcessMixture`.

    Attributes
    ----------
    n_components_ : float
        The posterior mean of the number of components.
    converged_ : bool
        Whether R-hat of the mean log density is under 1.05, or else the chains' predictions lie
        within a tenth of the predictive standard deviation of their average.

    Examples
    --------
    >>> import fastbayes as fb, numpy as np
    >>> x = np.random.default_rng(0).uniform(0, 6, (400, 1))
    >>> y = np.sin(x[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 400)
    >>> model = fb.MixtureRegressor(random_state=0).fit(x, y)
    >>> low, high = model.predict_interval([[1.57]], 0.9)
    >>> bool(0.7 < low[0] < 1 < high[0] < 1.3)
    True
    """

    def __init__(
        self,
        family: Any = "auto",
        *,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.family, self.n_jobs, self.progress = family, n_jobs, progress
        self.n_chains, self.n_warmup, self.n_draws = n_chains, n_warmup, n_draws
        self.max_time, self.random_state = max_time, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior of the joint density."""
        settings = RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )
        if not isinstance(self.family, Mapping) and self.family != "auto":
            raise ValueError(f'family must be "auto" or a dict by column; got {self.family!r}.')
        # A failed or interrupted fit must leave an earlier one whole.
        draft = copy.copy(self)
        table = read_table(draft, X, reset=True).dense()
        y = finite_vector("y", read_target(y, table.n_rows))
        specification = Specification(resolve_family(self.family, _Joint()))
        plan, _ = specification.plan(_with_target(table, y), self.n_warmup)
        draft._sample(plan, settings, table)
        self.__dict__ = draft.__dict__
        if not self.converged_:
            warnings.warn(
                "The chains disagree on the curve. The predictions average over them. Fit again "
                "with a larger n_draws or max_time.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _sample(self, plan: Plan, settings: RunSettings, table: Table) -> None:
        is_small = plan.rows.count <= MOST_COLLAPSED_ROWS
        n_chains = settings.n_chains or (N_CHAINS if is_small else 2)
        team_size = max(1, settings.n_threads // n_chains)
        keys = stream_keys(self.random_state, n_chains)
        chains = [MixtureChain(plan, key, team_size) for key in keys]

        sample = table.read(spread_sample(table.n_rows, N_PROBES))
        self._model = plan.model
        probes = Table.from_columns(tuple(sample.T), table.names, table.categories)

        def converged() -> bool:
            """The chains may cut the curve into different pieces, if they agree on the curve."""
            if rhat([chain.trace["log_density"] for chain in chains]) < MOST_RHAT:
                return True
            parts = [_terms([chain], MOST_AVERAGED) for chain in chains]
            means, sds = np.stack([self._summarise(probes, part, 0.0)[:2] for part in parts], 1)
            gaps = (means - means.mean(axis=0)) / sds.mean(axis=0)
            return bool(n_chains > 1 and np.sqrt(np.mean(gaps**2)) < MOST_DISAGREEMENT)

        run_chains(
            chains,
            settings,
            Budget(4 * FEWEST_DRAWS if plan.collapsed else FEWEST_DRAWS, MOST_DRAWS),
            converged,
            spent=lambda: chains[0].n_drawn * chains[0].work > MOST_WORK,
        )
        self.converged_ = converged()
        self.n_components_ = float(np.mean([chain.trace["n_components"] for chain in chains]))
        most = min(MOST_AVERAGED if is_small else LARGE_AVERAGED, MOST_TERMS / self.n_components_)
        self._terms = _terms(chains, max(int(most) // n_chains, 4))

    def _conditional(self, X: Any, tail: float) -> Floats:
        check_is_fitted(self, "converged_")
        return self._summarise(read_table(self, X, reset=False).dense(), self._terms, tail)

    def _summarise(self, table: Table, terms: Terms, tail: float) -> Floats:
        """Return the lines of `summarise`, in the units of y."""
        parameters, log_weights, sizes = terms
        if tail == 0:
            # The prior's tails are too heavy to have moments, so only intervals allow for it.
            seen = np.ones(len(parameters), bool)
            seen[sizes.cumsum() - 1] = False
            parameters, log_weights, sizes = parameters[seen], log_weights[seen], sizes - 1
        model = self._model
        at = model.scaling.kept.argmax()
        centre, scale = model.scaling.centre[at], model.scaling.scale[at]
        probes = [
            model.rows(_with_target(table, np.broadcast_to(centre + step * scale, table.n_rows)))
            for step in (-1, 0, 1)
        ]
        kernel, result = model.kernel(), np.zeros((4, table.n_rows))

        def fill(at: slice) -> None:
            summarise(kernel, probes, parameters, log_weights, sizes, tail, at.start, result[:, at])

        size = int(CHUNK_WORK / (len(parameters) * (3 * kernel.score_cost + TERM_WORK)))
        in_chunks(table.n_rows, size, thread_count(self.n_jobs), fill)
        result *= scale
        result[[0, 2, 3]] += centre
        return result

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the predictive mean of y at each row and, if asked, its standard deviation."""
        mean, sd = self._conditional(X, 0.0)[:2]
        return (mean, sd) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return ``(low, high)``: the equal-tailed interval for a new y at each row."""
        check_level(level)
        low, high = self._conditional(X, (1 - level) / 2)[2:]
        return low, high

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _terms(chains: list[MixtureChain], each: int) -> Terms:
    """Take some draws of each chain. One draw from the prior stands for their empty components."""
    parameters, log_weights = [], []
    for chain in chains:
        draws, kernel = evenly(chain.snapshots, each), chain.sweeper.kernel
        empty = np.zeros((len(draws), kernel.stats_size))
        for draw, new in zip(draws, records.draw_parameters(kernel, empty, chain.key), strict=True):
            parameters += [draw.parameters, new[None]]
            log_weights.append(draw.log_weights)
    sizes = np.array([len(each) for each in log_weights], np.intp)
    return np.concatenate(parameters), np.concatenate(log_weights), sizes


def _with_target(table: Table, y: Floats) -> Table:
    return Table.from_columns([*table.columns, y], [*table.names, "y"], table.categories)
