"""The latent feature model as a scikit-learn transformer."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from ..chains._control import Control
from ..chains.diagnostics import rhat
from ..chains.draws import Draws
from ..chains.run import Budget, ConvergenceWarning, run_chains
from ..chains.settings import RunSettings, check_count, check_positive
from ..chains.thinning import frequencies
from ..core.seeding import RandomState, stream_keys
from ..rows.profile import profile_columns
from ..rows.table import Floats, Table
from ..rows.validation import read_table
from ._membership import memberships
from ._sampler import TRACED
from .chain import FeatureChain, Problem
from .prior import FeaturePrior
from .summary import chains_agree, oriented, summarise

MOST_FEATURES = 4096
DRAWING_BUDGET = 6e10
CHUNK_CELLS = 1 << 18


class LatentFeatureModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Rows as sums of overlapping patterns, whose number is learned.

    Each row is ``offset_ + z @ components_`` plus Gaussian noise, where the binary vector ``z``
    has an Indian buffet prior. Each column has its own noise variance.

    Parameters
    ----------
    alpha : float, optional
        The prior's expected number of features in a row. None learns it.
    max_components : int, default=256
        The most features that a draw may hold. Reaching it gives a warning.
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
    components_ : ndarray of shape (n_components_, n_features_in_)
        The posterior mean of each pattern that most draws hold, the commonest first.
    n_components_ : int
    n_components_posterior_ : dict
        From count to probability. It counts the features that at least 5 rows have and at least
        5 lack (fewer, under 50 rows).
    weights_ : ndarray of shape (n_components_,)
        The share of the rows that has each component.
    offset_, noise_variance_ : ndarray of shape (n_features_in_,)
    draws_ : Draws
        Of "n_components", "n_features" (however rare), "alpha", "ratio" (of the loadings'
        variance to the noise's), "log_noise" and "log_joint".
    converged_ : bool
        Whether the chains hold the same features and R-hat of "log_noise" is under 1.05.

    Examples
    --------
    >>> import fastbayes as fb
    >>> rng = np.random.default_rng(0)
    >>> patterns = np.kron(np.eye(3), np.ones(4))
    >>> X = (rng.random((300, 3)) < 0.3) @ patterns + rng.normal(0, 0.2, (300, 12))
    >>> model = fb.LatentFeatureModel(random_state=0).fit(X)
    >>> model.n_components_, model.transform(X).shape
    (3, (300, 3))
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        max_components: int = 256,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.alpha = alpha
        self.max_components = max_components
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Sample the posterior. ``y`` is ignored."""
        settings = RunSettings(
            self.n_chains, self.n_warmup, self.n_draws, self.max_time, self.n_jobs, self.progress
        )
        check_positive("alpha", self.alpha)
        check_count("max_components", self.max_components, optional=False)
        if self.max_components > MOST_FEATURES:
            raise ValueError(f"max_components is limited to {MOST_FEATURES}.")
        keys = stream_keys(self.random_state, settings.n_chains or 2)
        table = read_table(self, X, reset=True).numeric()
        profile = profile_columns(table)
        if np.count_nonzero(profile.scaling.slopes.any(axis=0)) > len(profile.scaling.kept):
            # A few dependent columns repeat their noise; this many are patterns without any.
            profile = profile_columns(table, drop_dependent=False)
        self._scaling = profile.scaling
        rows = self._standardised(table, profile.originals)
        prior = FeaturePrior(self.alpha, self.max_components)
        problem = Problem(rows, profile.resolution, prior)
        chains = [FeatureChain(problem, settings.n_warmup, key) for key in keys]

        def converged() -> bool:
            noise = _traces(chains)[..., TRACED.index("log_noise")]
            return rhat(noise) < 1.05 and chains_agree([chain.record.states for chain in chains])

        def spent() -> bool:
            work = 2 * chains[0].record.n_draws * chains[0].sampler.sweep_cost()
            return self.n_draws is None and work > DRAWING_BUDGET

        verdict = run_chains(chains, settings, Budget(100, 6400), converged, spent=spent)
        self.converged_ = bool(verdict)
        self._summarise(chains, rows)
        self._warn()
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the probability that each row has each component; round it for a binary code."""
        check_is_fitted(self)
        table = read_table(self, X, reset=False).numeric()
        loadings = np.vstack([self._offset, self._components.loadings])
        noise_sd, result = self._components.noise_sd, np.empty((table.n_rows, self.n_components_))
        step = max(64, CHUNK_CELLS // (table.n_columns + self.n_components_**2))
        for first in range(0, table.n_rows, step):
            part = slice(first, first + step)
            result[part] = memberships(
                self._scaled(table, part), loadings, noise_sd, self.weights_, Control()
            )
        return result

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Return the expected rows, given codes or probabilities from `transform`."""
        check_is_fitted(self)
        codes = check_array(X, dtype=np.float64, ensure_min_features=0, input_name="X")
        if codes.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but the model has {self.n_components_} "
                "components. Pass the result of transform."
            )
        return self.offset_ + codes @ self.components_

    def components_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the equal-tailed credible interval of each entry of ``components_``."""
        check_is_fitted(self)
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
        if self.n_components_ == 0:
            return self.components_, self.components_
        draws = self._scaling.restore_offsets(self._components.draws)
        low, high = np.nanquantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return low, high

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _scaled(self, table: Table, rows: Any) -> Floats:
        scaling = self._scaling
        return (table.read(rows)[:, scaling.kept] - scaling.centre) / scaling.scale

    def _standardised(self, table: Table, originals: Any) -> Floats:
        n_rows, d = table.n_rows if originals is None else len(originals), len(self._scaling.kept)
        rows, step = np.zeros((n_rows, -(-d // 8) * 8)), max(64, CHUNK_CELLS // d)
        for first in range(0, n_rows, step):
            part = slice(first, first + step)
            rows[part, :d] = self._scaled(table, part if originals is None else originals[part])
        return rows

    def _summarise(self, chains: list[FeatureChain], rows: Floats) -> None:
        scaling = self._scaling
        traces = dict(zip(TRACED, np.moveaxis(_traces(chains), 2, 0), strict=True))
        for name in "n_components", "n_features":
            traces[name] = traces[name].astype(np.int64)
        self.draws_ = Draws.from_dict(traces, self.converged_)
        self.n_components_posterior_ = frequencies(traces["n_components"])
        best_first = sorted(chains, key=lambda chain: -chain.score)
        found = summarise([chain.record.states for chain in best_first])
        self._components = oriented(found, scaling.centre / scaling.scale, len(rows))
        loadings, self.weights_ = self._components.loadings, self._components.shares
        self._offset = self._components.mean - self.weights_ @ loadings
        self.n_components_ = len(loadings)
        self.components_ = scaling.restore_offsets(loadings)
        self.offset_ = scaling.restore(self._offset)
        self.noise_variance_ = np.empty(self.n_features_in_)
        self.noise_variance_[scaling.kept] = (found.noise_sd * scaling.scale) ** 2
        self.noise_variance_[scaling.dropped] = found.noise_sd**2 @ scaling.slopes**2

    def _warn(self) -> None:
        if self.draws_["n_features"].max() >= self.max_components:
            warnings.warn(
                f"The sampler reached max_components={self.max_components}. Raise it, unless "
                "you meant it as a limit.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if not self.converged_:
            warnings.warn(
                "The chains have not settled on the same features, so components_ is one of "
                "several decompositions. Raise n_draws and n_chains. If that does not help, the "
                "data may vary continuously, which PCA or NMF describes with fewer components.",
                ConvergenceWarning,
                stacklevel=3,
            )


def _traces(chains: list[FeatureChain]) -> Floats:
    return np.array([chain.record.trace for chain in chains])
