"""What the regressors share: reading rows, and predicting from a posterior."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..inference.arguments import error_bars, finite_vector
from ..inference.estimate import Estimate
from ..inference.row_mixtures import RowMixtures
from ..inference.scatter import Scatter
from ..inference.weights import Floats
from ..rows.validation import match_columns

BLOCK_ROWS, BLOCK_CELLS = 2048, 2**16
SMALLEST_FLOOR = 1e-150


class LinearRegressor(RegressorMixin, BaseEstimator):
    """A subclass sets ``coef_``, ``intercept_``, ``_scatter``, ``_posterior`` and ``_evidence``."""

    coef_: Floats
    intercept_: float
    _scatter: Scatter
    _posterior: Any
    _evidence: Estimate

    def predict(self, X: Any, return_std: bool = False, sd: Any = None) -> Any:
        """Return the posterior mean of y and, if asked, the predictive standard deviation.

        ``sd`` is as in `predict_interval`.
        """
        rows = self._rows_to_predict(X)
        bars = self._error_bars_to_predict(sd, len(rows)) if return_std else None
        mean, variance = np.empty(len(rows)), np.empty(len(rows) if return_std else 0)
        with np.errstate(all="ignore"):
            for block in _row_blocks(len(rows), max(BLOCK_ROWS, BLOCK_CELLS // rows.shape[1])):
                part = rows[block].astype(float, copy=False)
                np.matmul(part, self.coef_, out=mean[block])
                if bars is not None:
                    variance[block] = self._posterior.predictive_variance(part, bars[block])
            mean += self.intercept_
        if not np.isfinite(mean).all():
            self._refuse(rows)
        if np.isnan(variance).any():
            self._refuse(rows)
        return (mean, np.sqrt(variance, out=variance)) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.95, sd: Any = None) -> tuple[Floats, ...]:
        """Return ``(low, high)``: the equal-tailed interval for a new y at each row.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
        level : float
        sd : float or array of shape (n,), optional
            The new rows' error bars; the default is the root mean square of those that were
            fitted. 0 gives the interval for the regression line itself.
        """
        ends = [mixtures.interval(level) for mixtures in self.predictive_blocks(X, sd)]
        return tuple(np.concatenate(ends, axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R^2 of the posterior mean, as scikit-learn defines it."""
        if sample_weight is None:  # scikit-learn's checks take several times as long as the rest
            errors, target = self.predict(X), finite_vector("y", y)
            if len(target) == len(errors) and 1e-100 < np.ptp(target) < 1e100:
                errors -= target
                spread = target - target.mean()
                return float(1 - (errors @ errors) / (spread @ spread))
        return float(super().score(X, y, sample_weight))

    def predictive_blocks(self, X: Any, sd: Any = None) -> Iterator[RowMixtures]:
        """Yield the predictive of each block of rows, as the mixtures that `fb.compare` pools."""
        rows = self._rows_to_predict(X)
        bars, posterior = self._error_bars_to_predict(sd, len(rows)), self._posterior
        for block in _row_blocks(len(rows)):
            with np.errstate(all="ignore"):
                mixtures = posterior.predictive(rows[block].astype(float, copy=False), bars[block])
            if not np.isfinite(mixtures.location).all() or np.isnan(mixtures.scale).any():
                self._refuse(rows)
            yield mixtures

    def log_evidence(self) -> Estimate:
        """Return the log marginal likelihood of y, given X."""
        check_is_fitted(self)
        if self._evidence.value == math.inf:
            raise ValueError(
                "The evidence is infinite: y does not vary, or the columns fit it exactly and some "
                "rows are copies of others. Drop the copies, or give a proper prior."
            )
        return self._evidence

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails leaves the earlier one as it was."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _read(self, X: Any, y: Any, sd: Any, reset: bool) -> Scatter:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        rows = self._rows(X, reset)
        target = finite_vector("y", y)
        if np.asarray(y).ndim == 2:
            column_or_1d(y, warn=True)
        if len(target) != len(rows):
            raise ValueError(f"X has {len(rows)} rows, but y has {len(target)}.")
        bars = None if sd is None else error_bars(sd, len(rows))
        scatter = Scatter.of(rows, target, bars)
        floors = scatter.rounding()
        if not np.isfinite(floors).all():
            self._refuse(rows)
        for place in np.flatnonzero(floors < SMALLEST_FLOOR):
            if (target if place == rows.shape[1] else rows[:, place]).any():
                raise ValueError("X, y or 1 / sd is so small that its squares vanish; rescale it.")
        return scatter

    def _rows(self, X: Any, reset: bool) -> NDArray[Any]:
        is_frame = nw.dependencies.is_pandas_dataframe(X) or nw.dependencies.is_polars_dataframe(X)
        plain = X.to_numpy() if is_frame else X
        if (
            type(plain) is np.ndarray
            and plain.ndim == 2
            and plain.size
            and plain.dtype.kind in "biuf"
        ):
            match_columns(self, X, tuple(X.columns) if is_frame else range(X.shape[1]), reset)
            return plain
        if np.ma.is_masked(X):
            X = X.astype(float).filled(np.nan)
        try:
            rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
            return rows.astype(float) if rows.dtype.kind not in "biuf" else rows
        except ValueError as error:
            column = _first_text_column(X)
            if column is None:
                raise
            name = list(X.columns)[column] if hasattr(X, "columns") else column
            raise ValueError(f"Column {name!r} of X must hold numbers: {error}") from None

    def _rows_to_predict(self, X: Any) -> NDArray[Any]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._rows(X, reset=False)

    def _error_bars_to_predict(self, sd: Any, n_rows: int) -> Floats:
        if sd is not None:
            return error_bars(sd, n_rows, zero=True)
        return np.broadcast_to(math.sqrt(self._scatter.sum_variance / self._scatter.n_rows), n_rows)

    def _refuse(self, rows: NDArray[Any]) -> NoReturn:
        """Say why a result from these rows was not finite."""
        for block in _row_blocks(len(rows)):
            if not np.isfinite(rows[block]).all():
                row, column = np.argwhere(~np.isfinite(rows[block]))[0].tolist()
                name = (
                    self.feature_names_in_[column] if hasattr(self, "feature_names_in_") else column
                )
                kind = "NaN" if np.isnan(rows[block][row, column]) else "infinity"
                raise ValueError(
                    f"Column {name!r} of X contains {kind}, first in row {block.start + row}; "
                    "remove or fill those rows."
                )
        raise ValueError("X, y or 1 / sd holds values whose squares overflow; rescale them.")


def _row_blocks(n_rows: int, step: int = BLOCK_ROWS) -> Iterator[slice]:
    """Slices that keep the temporary arrays small."""
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _first_text_column(X: Any) -> int | None:
    cells = np.asarray(X, dtype=object)
    for place, column in enumerate(cells.T if cells.ndim == 2 else ()):
        if any(isinstance(cell, str) for cell in column):
            try:
                column.astype(float)
            except (TypeError, ValueError):
                return place
    return None
