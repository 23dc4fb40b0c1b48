"""The latent feature model as a scikit-learn transformer."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..chains._control import Control
from ..chains.intervals import equal_tails
from ..chains.run import ConvergenceWarning
from ..chains.searching import settings_and_keys
from ..chains.settings import check_count, check_positive
from ..chains.thinning import frequencies
from ..core.seeding import RandomState
from ..rows.profile import profile_columns
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ..rows.validation import read_table
from ._allocation import padded_table
from ._membership import memberships
from .chain import Problem
from .fitting import sample_posterior
from .prior import FeaturePrior
from .summary import oriented

MOST_FEATURES = 4096
FARTHEST = 1e7
LARGEST_CODE = 1e100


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
        """Sample the posterior.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            A missing cell is NaN.
        y : ignored

        Returns
        -------
        self
        """
        settings, keys = settings_and_keys(self)
        check_positive("alpha", self.alpha)
        check_count("max_components", self.max_components, optional=False, high=MOST_FEATURES)
        if (self.alpha or 0) > MOST_FEATURES:
            raise ValueError(f"alpha is limited to {MOST_FEATURES}; got {self.alpha!r}.")
        table = read_table(self, X, reset=True).numeric()
        table.refuse_empty_columns()
        profile = profile_columns(table)
        if np.count_nonzero(profile.scaling.slopes.any(axis=0)) > len(profile.scaling.kept):
            # A few dependent columns repeat their noise; this many are patterns without any.
            profile = profile_columns(table, drop_dependent=False)
        scaling, rows = profile.scaling, profile.scaling.rows(table)
        _refuse_wild_values(table, scaling)
        if profile.originals is not None:
            rows = rows.take(profile.originals)
        prior = FeaturePrior(self.alpha, int(self.max_components))
        self.draws_, found = sample_posterior(
            Problem(padded_table(rows), profile.resolution, prior), settings, keys
        )
        self._scaling = scaling
        self._components = oriented(found, scaling.centre / scaling.scale, rows.count)
        self._publish()
        self._warn()
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the probability that each row has each component; round it for a binary code.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features_in_)

        Returns
        -------
        ndarray of shape (n_rows, n_components_)
        """
        check_is_fitted(self)
        rows, found = self._scaling.rows(read_table(self, X, reset=False)), self._components
        loadings = np.vstack([found.offset, found.loadings])
        return memberships(rows, loadings, found.noise_sd, found.shares, Control())

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Return the expected rows, given codes or probabilities.

        Parameters
        ----------
        X : array of shape (n_rows, n_components_)
            As `transform` returns it.

        Returns
        -------
        ndarray of shape (n_rows, n_features_in_)
        """
        check_is_fitted(self)
        codes = np.asarray(X)
        if codes.shape[1:] != (self.n_components_,):
            raise ValueError(
                f"X has shape {codes.shape}, but the model has {self.n_components_} "
                "components. Pass the result of transform."
            )
        if codes.dtype.kind not in "biuf" or not all(
            abs(float(end)) < LARGEST_CODE for end in (codes.min(initial=0), codes.max(initial=0))
        ):
            raise ValueError("X must hold finite numbers, such as transform returns.")
        # With the offset as one more component, the result is written once.
        codes = np.concatenate([codes, np.ones((len(codes), 1))], axis=1, dtype=float)
        return codes @ np.vstack([self.components_, self.offset_])

    def components_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the equal-tailed credible interval of each entry of ``components_``.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        low, high : ndarray of shape (n_components_, n_features_in_)
        """
        check_is_fitted(self)
        return equal_tails(self._scaling.restore_offsets(self._components.draws), level)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _publish(self) -> None:
        scaling, found = self._scaling, self._components
        self.converged_ = self.draws_.converged
        self.n_components_posterior_ = frequencies(self.draws_["n_components"])
        self.n_components_, self.weights_ = len(found.shares), found.shares.copy()
        self.components_ = scaling.restore_offsets(found.loadings)
        self.offset_ = scaling.restore(found.offset)
        self.noise_variance_ = scaling.restore_variances(found.noise_sd**2)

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
                "several decompositions. Raise n_chains to search more widely. The data may vary "
                "continuously, which PCA or NMF describes with fewer components.",
                ConvergenceWarning,
                stacklevel=3,
            )


def _refuse_wild_values(table: Table, scaling: Scaling) -> None:
    """The noise is a difference of sums of squares, which such a value would round away."""
    reach = np.abs([table.low[scaling.kept], table.high[scaling.kept]] - scaling.centre).max(axis=0)
    for j in scaling.kept[reach / FARTHEST > scaling.scale]:
        raise ValueError(
            f"Column {table.names[j]!r} holds a value more than {FARTHEST:g} times its spread from "
            "the rest. Correct that cell, or set it to NaN."
        )
