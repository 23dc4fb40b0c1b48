"""Integrated autocorrelation times, by Sokal's window: sum lags up to c times the estimate."""

import logging
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...chains._diagnostics import lagged_products
from ...chains.arrays import real_array
from ...chains.diagnostics import Floats
from ...chains.settings import check_positive

__all__ = ["AutocorrError", "function_1d", "integrated_time"]


class AutocorrError(Exception):
    """The chain is too short to trust its autocorrelation time, which is kept as ``tau``.

    Examples
    --------
    >>> try:
    ...     integrated_time(np.arange(100.0))
    ... except AutocorrError as error:
    ...     print(error.tau.shape)
    (1,)
    """

    def __init__(self, tau: Floats, *args: Any) -> None:
        super().__init__(*args)
        self.tau = tau

    def __reduce__(self) -> Any:
        return type(self), (self.tau, *self.args)


def function_1d(x: ArrayLike) -> Floats:
    """Return the normalised autocorrelation function of one series.

    Examples
    --------
    >>> function_1d([1, -1, 1, -1]).round(2)
    array([ 1.  , -0.75,  0.5 , -0.25])
    """
    series = _series(x)
    if series.ndim != 1:
        raise ValueError(f"x must have one dimension; got shape {series.shape}.")
    return _mean_autocorrelation(series[None])


def integrated_time(
    x: ArrayLike, c: float = 5, tol: float = 50, quiet: bool = False, has_walkers: bool = True
) -> Floats:
    """Return the integrated autocorrelation time of each parameter.

    Parameters
    ----------
    x : array of shape (step,), (step, walker) or (step, walker, parameter)
        Without ``has_walkers``, two axes are (step, parameter).
    c : float
        The window, in autocorrelation times.
    tol : float
        A chain shorter than this many autocorrelation times raises `AutocorrError`. So does one
        with a walker that never moved, unless ``tol`` is 0.
    quiet : bool
        Log a warning in place of that error.

    Examples
    --------
    >>> integrated_time(np.random.default_rng(0).normal(size=(5000, 8))).round(1)
    array([1.])
    """
    check_positive("c", c, optional=False)
    if not isinstance(tol, Real) or not 0 <= tol < np.inf:
        raise ValueError(f"tol must be a finite number of at least 0; got {tol!r}.")
    chain = _series(x)
    if chain.ndim > 3:
        raise ValueError(f"x must have at most 3 dimensions; got shape {chain.shape}.")
    if chain.ndim < 3:
        chain = chain.reshape((len(chain), -1, 1) if has_walkers else (len(chain), 1, -1))
    tau = np.empty(chain.shape[2])
    for dim, series in enumerate(chain.T):
        estimates = 2 * np.cumsum(_mean_autocorrelation(series)) - 1
        tau[dim] = estimates[np.argmin(np.arange(len(chain)) < min(c, 1e100) * estimates)]
    too_long = ~(tol * tau <= len(chain))
    if tol > 0 and too_long.any():
        message = (
            f"{len(chain)} steps are fewer than {tol} autocorrelation times for {too_long.sum()} "
            f"of the parameters, so the estimates are unreliable: {tau}. Run a longer chain."
        )
        if not quiet:
            raise AutocorrError(tau, message)
        logging.getLogger(__name__).warning(message)
    return tau


def _series(x: ArrayLike) -> Floats:
    values = np.atleast_1d(real_array("x", x))
    if not values.size:
        raise ValueError(f"x must hold at least one step; got shape {values.shape}.")
    return values


def _mean_autocorrelation(rows: Floats) -> Floats:
    """NaN if a row never moved, or is not finite."""
    with np.errstate(all="ignore"):
        centred = np.subtract(rows, rows[:, :1], order="C")  # exactly zero if it never moved
        centred /= np.abs(centred).max(axis=1, keepdims=True)
        centred -= centred.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.vecdot(centred, centred))[:, None]
        return lagged_products(centred) / len(rows)
