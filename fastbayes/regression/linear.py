"""Linear regression with a conjugate prior."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..chains.settings import check_choice
from ..inference.arguments import within_range
from ..inference.estimate import Estimate
from ..inference.scatter import Scatter
from .base import LinearRegressor
from .conjugate import Noise
from .priors import FLAT_INTERCEPT, FLAT_LOG_VARIANCE, KNOWN, default_posterior, explicit_posterior


class BayesianLinearRegression(LinearRegressor):
    """Linear regression with an exact posterior, predictive intervals and an evidence.

    The default prior is free of units: a flat intercept, p(variance) = 1 / variance, and
    Zellner's g-prior on the coefficients, with g ~ InvGamma(1/8, n/64) integrated out. With under
    five rows to a column, that is averaged with a prior of independent standardised coefficients.

    Parameters
    ----------
    prior : NormalInverseGamma or SciPy normal distribution, optional
        Taken as written, with the intercept first. If it has one entry for each column of X, the
        intercept is flat, or absent when X has a column of ones. A normal prior needs ``sd``.
    fit_intercept : bool
    absolute_sd : bool
        Whether the ``sd`` given to `fit` is the noise itself. If False, and always under a
        NormalInverseGamma prior, a common factor is learned.

    Attributes
    ----------
    coef_, coef_std_ : ndarray of shape (d,)
        The coefficients' posterior means and standard deviations.
    intercept_ : float
    noise_std_ : float
        The root of the noise variance's posterior mean; with ``sd``, of the factor on it.

    Examples
    --------
    >>> import fastbayes as fb
    >>> X, y = [[1], [2], [3], [4], [5], [6]], [2.1, 3.9, 6.2, 7.8, 10.1, 11.9]
    >>> model = fb.BayesianLinearRegression().fit(X, y)
    >>> [end.round(1) for end in model.predict_interval([[7]], 0.9)]
    [array([13.4]), array([14.4])]
    """

    def __init__(
        self, prior: Any = None, *, fit_intercept: bool = True, absolute_sd: bool = True
    ) -> None:
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.absolute_sd = absolute_sd

    def fit(self, X: Any, y: Any, sd: Any = None) -> Self:
        """Fit the model. ``sd`` is one error bar for y, or one for each row."""
        self._check_parameters()
        with self._all_or_nothing():
            return self._solve(self._read(X, y, sd, reset=True), sd is not None)

    def partial_fit(self, X: Any, y: Any, sd: Any = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sd)
        self._check_parameters()
        if (sd is not None) != self._has_error_bars:
            raise ValueError("sd must be given with every batch of rows, or with none.")
        with self._all_or_nothing():
            return self._solve(self._scatter + self._read(X, y, sd, reset=False), sd is not None)

    def _check_parameters(self) -> None:
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("absolute_sd", self.absolute_sd, (True, False))

    @within_range()
    def _solve(self, scatter: Scatter, has_error_bars: bool) -> Self:
        improper = []
        if self.prior is not None:
            posterior = explicit_posterior(scatter, self.fit_intercept, self.prior, has_error_bars)
        elif has_error_bars and self.absolute_sd:
            posterior = default_posterior(scatter, self.fit_intercept, KNOWN)
        else:
            posterior = default_posterior(scatter, self.fit_intercept, Noise())
            improper.append(FLAT_LOG_VARIANCE)
        if posterior.design.level_variance:
            improper.append(FLAT_INTERCEPT)
        self._scatter, self._has_error_bars = scatter, has_error_bars
        self._posterior = replace(posterior)  # without the arrays that it is about to cache
        self._evidence = Estimate(
            posterior.log_evidence - scatter.sum_log_sd, improper=tuple(improper), data=scatter.data
        )
        self.coef_std_ = np.sqrt(posterior.coefficient_variances())
        self.noise_std_ = math.sqrt(posterior.noise_weights.sum())
        self.intercept_, self.coef_ = posterior.coefficients
        return self
