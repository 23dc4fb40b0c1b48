"""scikit-learn's ``BayesianGaussianMixture``, sampled exactly in place of its variational fit.

It derives from scikit-learn's class, which supplies the arguments, their checks and ``sample``.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from ..chains.settings import thread_count
from ..families.base import Family, Model
from ..families.continuous import AxesModel
from ..families.gaussian import Gaussian
from ..mixture.estimators import FiniteMixture
from ..mixture.predictive import Predictive
from ..priors import NormalInverseGamma, NormalInverseWishart
from ..rows.cells import table_of_cells
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table
from ..rows.validation import read_table

__all__ = ["BayesianGaussianMixture"]

UNUSED_ROWS = 1e-12  # not 0, since scripts take the logarithm of the weights
FLOATS = [np.float64, np.float32]
RIDGE = 1e-9  # of each variance


@dataclass(frozen=True, eq=False)
class _Diagonal(Family):
    """The diagonal Gaussian with an explicit prior whose scale differs between the columns."""

    mean: Floats
    kappa: float
    dof: float
    scale: Floats

    def prepare(self, table: Table, prior: None) -> tuple[Model, None]:
        scaling, resolution = Scaling.of_all(self.mean), np.zeros(table.n_columns)
        return AxesModel(scaling, False, resolution, self.scale, self.kappa, self.dof), None


class BayesianGaussianMixture(mixture.BayesianGaussianMixture):
    """A Gaussian mixture of at most ``n_components``, with scikit-learn's interface.

    Parameters
    ----------
    n_components, covariance_type, weight_concentration_prior_type, weight_concentration_prior
        As in scikit-learn.
    mean_prior, mean_precision_prior, covariance_prior, degrees_of_freedom_prior
        With all four None the prior is learned. Otherwise it is scikit-learn's, with its defaults
        for those left out.
    reg_covar : float
        The variance that is reported for a constant column.
    random_state
    verbose
        Shows a progress bar.
    tol, max_iter, n_init, init_params, warm_start, verbose_interval
        Checked, and without effect: the sampler sizes its own run.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
        In scikit-learn's shapes. The components come by falling size, and then the unused ones.
    n_iter_ : int
        Draws per chain.
    lower_bound_, lower_bounds_
        The mean log joint density of the rows and their labels, and its running mean.
    mixture_ : FiniteMixture
        The fitted sampler, with the rest of the posterior.

    The other attributes are scikit-learn's.

    Examples
    --------
    >>> from fastbayes.dropin.sklearn import BayesianGaussianMixture
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=[[0, 0], [0, 9], [9, 0]], random_state=0)
    >>> BayesianGaussianMixture(n_components=5, random_state=0).fit(X).weights_.round(1)
    array([0.3, 0.3, 0.3, 0. , 0. ])
    """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Sample the posterior of the rows of X."""
        self._validate_params()
        rows = self._validated(X, ensure_min_samples=2)
        if len(rows) < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components, but X has {len(rows)} rows for "
                f"n_components = {self.n_components}."
            )
        table_of_cells(rows)  # refuses values whose squares would overflow
        self._check_parameters(rows.astype(np.float64, copy=False))
        self.mixture_ = self._sampler().fit_quietly(rows)
        self._describe_components()
        self._describe_run()
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None) -> NDArray[np.int64]:
        """Fit, and return each row's likeliest component."""
        return self.fit(X).mixture_.labels_.astype(np.int64)

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return each row's likeliest component."""
        return self._answer(Predictive.classify, X).astype(np.int64)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each row's probability of each component, averaged over the posterior."""
        used = self._answer(Predictive.probabilities, X)
        probabilities = np.zeros((len(used), len(self.weights_)))
        probabilities[:, : used.shape[1]] = used
        return probabilities

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return each row's log posterior predictive density."""
        return self._answer(Predictive.scores, X)

    @np.errstate(invalid="ignore")  # its search for infinities adds them up
    def _validated(self, X: ArrayLike, **options: Any) -> Floats:
        return validate_data(self, X, dtype=FLOATS, **options)

    def _answer(self, method: Callable[..., Any], X: ArrayLike) -> Any:
        if "mixture_" not in vars(self):
            check_is_fitted(self, "mixture_")
        is_plain = type(X) is np.ndarray and X.dtype in FLOATS
        table = read_table(self, X, reset=False) if is_plain else None
        if table is None or table.n_missing.any():
            table = table_of_cells(self._validated(X, reset=False))
        predictive = self.mixture_.posterior_.predictive
        return method(predictive, predictive.model.rows(table), thread_count(None))

    def _sampler(self) -> FiniteMixture:
        concentration = self.weight_concentration_prior_
        if self.weight_concentration_prior_type == "dirichlet_process":
            # scikit-learn rescales its sticks to sum to 1. Like this Dirichlet, they then follow
            # the process for a small concentration, and are uniform for a large one. Giving the
            # rest to the last stick would instead put all the rows there.
            concentration = min(concentration / self.n_components, 1.0)
        return FiniteMixture(
            self.n_components,
            *self._family_and_prior(),
            weight_concentration=concentration,
            n_chains=2,
            progress=bool(self.verbose),
            random_state=self.random_state,
        )

    def _family_and_prior(self) -> tuple[Family, Any]:
        kind = self.covariance_type
        given = (self.mean_prior, self.mean_precision_prior, self.degrees_of_freedom_prior)
        if self.covariance_prior is None and all(value is None for value in given):
            return Gaussian(kind), None
        mean, kappa = self.mean_prior_.astype(np.float64), self.mean_precision_prior_
        dof, scale = self.degrees_of_freedom_prior_, self._prior_scale()
        if kind == "diag":
            return _Diagonal(mean, kappa, dof, scale), None
        # scikit-learn counts this prior once for each variance or component that shares it.
        times = {"full": 1, "tied": self.n_components, "spherical": len(mean)}[kind]
        if kind == "spherical":
            prior = NormalInverseGamma(mean, kappa, times * dof / 2, times * float(scale) / 2)
            return Gaussian(kind), prior
        return Gaussian(kind), NormalInverseWishart(mean, kappa, times * dof, times * scale)

    def _prior_scale(self) -> Floats:
        scale = np.asarray(self.covariance_prior_, dtype=np.float64)
        if self.covariance_type == "spherical" and scale.ndim:
            raise ValueError(f"A spherical covariance_prior is one number; got {scale.shape}.")
        return self._definite(scale) if self.covariance_prior is None else scale

    def _definite(self, spreads: Floats) -> Floats:
        """Constant and dependent columns leave a covariance singular."""
        are_matrices = self.covariance_type in ("full", "tied")
        variances = np.diagonal(spreads, 0, -2, -1) if are_matrices else spreads
        ridge = np.where(variances > 0, RIDGE * variances, self.reg_covar or RIDGE)
        return spreads + (ridge[..., None] * np.eye(ridge.shape[-1]) if are_matrices else ridge)

    def _describe_components(self) -> None:
        fitted, kind = self.mixture_, self.covariance_type
        n_rows, n_unused = len(fitted.labels_), self.n_components - fitted.n_clusters_
        counts = np.append(n_rows * fitted.weights_, [UNUSED_ROWS] * n_unused)
        self.weights_ = counts / counts.sum()
        self.means_ = np.vstack([fitted.means_, *[self.mean_prior_] * n_unused])
        spreads = fitted.covariances_
        if kind in ("diag", "spherical") and spreads.ndim == 3:
            spreads = np.diagonal(spreads, 0, 1, 2)
        if kind == "spherical":
            spreads = spreads.mean(axis=1)
        typical = np.tensordot(fitted.weights_, spreads, 1)
        spreads = typical if kind == "tied" else np.array([*spreads, *[typical] * n_unused])
        self.covariances_ = self._definite(spreads)
        if kind in ("full", "tied"):
            self.precisions_cholesky_ = root = np.triu(
                np.linalg.inv(np.linalg.cholesky(self.covariances_, upper=True))
            )
            self.precisions_ = root @ root.mT
        else:
            self.precisions_cholesky_ = self.covariances_**-0.5
            self.precisions_ = 1 / self.covariances_
        self.mean_precision_ = self.mean_precision_prior_ + counts
        self.degrees_of_freedom_ = self.degrees_of_freedom_prior_ + (
            counts.mean() if kind == "tied" else counts
        )
        shapes = self.weights_ * (n_rows + fitted.weight_concentration * self.n_components)
        self.weight_concentration_: Any = shapes
        if self.weight_concentration_prior_type == "dirichlet_process":
            later = np.append(np.cumsum(shapes[:0:-1])[::-1], UNUSED_ROWS * shapes[-1])
            self.weight_concentration_ = (shapes, later)

    def _describe_run(self) -> None:
        trace = self.mixture_.draws_["log_joint"].mean(axis=0)
        self.n_iter_, self.converged_ = len(trace), self.mixture_.converged_
        self.lower_bounds_ = (np.cumsum(trace) / np.arange(1, len(trace) + 1)).tolist()
        self.lower_bound_ = self.lower_bounds_[-1]
        if not self.converged_:
            warnings.warn(
                f"The chains still disagree after {self.n_iter_} draws each, and the result "
                "averages over them. See mixture_.summary(), and predict_proba for doubtful rows.",
                ConvergenceWarning,
                stacklevel=3,
            )
