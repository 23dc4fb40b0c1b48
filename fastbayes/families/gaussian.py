"""The Gaussian family, and the choice of its kernel from the prior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chains.settings import check_choice
from ..priors import NormalInverseGamma, NormalInverseWishart
from ..priors.reading import read_distribution
from ..rows._source import Rows
from ..rows.profile import SAMPLE_SIZE, profile_columns
from ..rows.scaling import Scaling
from ..rows.table import Floats, Table, spread_sample
from ._independent import IndependentKernel
from ._kernel import Kernel
from ._known_sd import KnownSdKernel
from ._records import moments
from ._wishart import WishartKernel
from .base import Family, Model
from .explicit import name_of, normal_prior, prior_for

MOST_FULL_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """Rows are normal about their component's ``mean``, with its ``covariance``.

    Parameters
    ----------
    covariance : "full"
    sd : float or array of shape (n_rows,), optional
        A known standard deviation, the same in every column. Only the means are then unknown.

    Notes
    -----
    The prior may be ``fb.priors.NormalInverseWishart``, or independent ones as in
    ``{"mean": stats.norm(0, 10), "variance": stats.invgamma(3, scale=20)}`` (with several columns,
    ``"covariance": stats.invwishart(...)``). With ``sd`` it is a normal prior for the mean.

    Examples
    --------
    >>> import fastbayes as fb
    >>> from scipy import stats
    >>> model = fb.DirichletProcessMixture(fb.families.Gaussian(sd=0.1), prior=stats.norm(0, 1))
    """

    covariance: str = "full"
    sd: Any = None

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ("full",))
        if self.sd is not None:
            _checked_sd(self.sd)

    def prepare(self, table: Table, prior: Any) -> tuple[Model, NDArray[np.int64] | None]:
        table = table.numeric()
        _refuse_holes(table)
        if self.sd is not None or "sd" in table.per_row:
            return _known_sd_model(table, prior, self.sd), None
        d = table.n_columns
        if d > MOST_FULL_COLUMNS:
            raise ValueError(
                f"X has {d:,} columns; full covariances are limited to {MOST_FULL_COLUMNS:,}. "
                "Reduce the columns first, for instance with PCA."
            )
        if prior is None:
            profile = profile_columns(table)
            return LearnedWishartModel(profile.scaling, profile.resolution), profile.originals
        if isinstance(prior, NormalInverseGamma) and d == 1:
            mean, precision = prior.expanded(1)
            prior = NormalInverseWishart(mean, precision[0, 0], 2 * prior.shape, 2 * prior.scale)
        if isinstance(prior, NormalInverseWishart):
            mean, scale = prior.expanded(d)
            return WishartModel(Scaling.of_all(mean), prior.kappa, prior.dof, scale), None
        return _independent_model(prior, d), None


@dataclass(frozen=True)
class GaussianModel(Model):
    def rows(self, table: Table) -> Rows:
        _refuse_holes(table)
        return super().rows(table)

    def parameters(self, records: Floats) -> dict[str, Floats]:
        means, covariances = moments(self.kernel(), records)
        return {
            "mean": self.scaling.restore(means),
            "covariance": self.scaling.restore_covariances(covariances),
        }


def _refuse_holes(table: Table) -> None:
    for j in np.flatnonzero(table.n_missing):
        raise ValueError(
            f"Column {table.names[j]!r} has {table.n_missing[j]} missing values (NaN)."
        )


@dataclass(frozen=True)
class LearnedWishartModel(GaussianModel):
    resolution: Floats

    def kernel(self, rows: Rows | None = None) -> Kernel:
        return WishartKernel(self.resolution)

    def describe(self) -> str:
        return "Gaussian, full covariance, learned prior"


@dataclass(frozen=True)
class WishartModel(GaussianModel):
    kappa: float
    dof: float
    scale: Floats

    def kernel(self, rows: Rows | None = None) -> Kernel:
        return WishartKernel(np.zeros(len(self.scale)), self.scale, self.kappa, self.dof)

    def describe(self) -> str:
        return "Gaussian, full covariance, normal-inverse-Wishart prior"


@dataclass(frozen=True)
class IndependentModel(GaussianModel):
    mean_covariance: Floats
    dof: float
    scale: Floats

    def kernel(self, rows: Rows | None = None) -> Kernel:
        return IndependentKernel(self.mean_covariance, self.dof, self.scale)

    def describe(self) -> str:
        return "Gaussian, full covariance, independent priors"


@dataclass(frozen=True)
class KnownSdModel(GaussianModel):
    """The unit is the known sd, or the median one. ``sd`` is the family's own, if it has one."""

    prior_variance: Floats
    per_row: bool
    sd: Floats | None

    def rows(self, table: Table) -> Rows:
        if not self.per_row:
            return super().rows(table)
        sd = _sd_of_rows(table, self.sd)
        return self.scaling.rows(table, sd / self.scaling.scale[0])

    def kernel(self, rows: Rows | None = None) -> Kernel:
        return KnownSdKernel(self.prior_variance, self.per_row)

    def describe(self) -> str:
        return "Gaussian, known sd" + (" per row" if self.per_row else "")


def _checked_sd(sd: Any) -> Floats:
    values = np.asarray(sd)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or values.size == 0:
        raise ValueError(f"sd must be a number, or one number per row; got {sd!r}.")
    if not ((values > 0) & np.isfinite(values)).all():
        raise ValueError("sd must be positive and finite.")
    return values.astype(np.float64)


def _sd_of_rows(table: Table, own: Any) -> Floats:
    given = table.per_row.get("sd", own)
    if given is None:
        raise ValueError("The model was fitted with an sd per row; pass sd= for these rows too.")
    sd = _checked_sd(given)
    if sd.ndim and len(sd) != table.n_rows:
        raise ValueError(
            f"sd has {len(sd)} values for {table.n_rows} rows; pass sd= for these rows."
        )
    return np.broadcast_to(sd, table.n_rows)


def _known_sd_model(table: Table, prior: Any, own_sd: Any) -> KnownSdModel:
    sd = _sd_of_rows(table, own_sd)
    sampled = spread_sample(table.n_rows, SAMPLE_SIZE)
    unit = float(np.median(sd[sampled]))
    if prior is None:
        centre = table.read(sampled).mean(axis=0)
        # A quarter of the range covers rare groups that the standard deviation would miss.
        variance = np.maximum((table.high - table.low) / 4, unit) ** 2
    else:
        prior = prior_for("mean", prior)
        centre, covariance = normal_prior(prior, table.n_columns, "With a known sd, the prior")
        variance = np.diag(covariance)
        if np.count_nonzero(covariance) > len(variance):
            raise ValueError("With a known sd, the prior's covariance must be diagonal.")
    per_row = "sd" in table.per_row or np.ndim(own_sd) > 0
    own = None if own_sd is None else _checked_sd(own_sd)
    return KnownSdModel(Scaling.of_all(centre, unit), variance / unit**2, per_row, own)


def _independent_model(prior: Any, d: int) -> IndependentModel:
    if not isinstance(prior, Mapping) or set(prior) not in (
        {"mean", "variance"},
        {"mean", "covariance"},
    ):
        raise ValueError(
            f"A Gaussian cannot use {name_of(prior)} as its prior. Give "
            'fb.priors.NormalInverseWishart, or a dict of "mean" and "variance" or "covariance".'
        )
    centre, mean_covariance = normal_prior(prior["mean"], d, 'The prior for "mean"')
    name = "variance" if "variance" in prior else "covariance"
    reading = read_distribution(prior[name])
    scaling = Scaling.of_all(centre)
    if reading is not None and reading.name == "invwishart" and len(reading["scale"]) == d:
        return IndependentModel(scaling, mean_covariance, float(reading["df"]), reading["scale"])
    if reading is not None and reading.name == "invgamma" and d == 1 and reading["loc"] == 0:
        scale = np.full((1, 1), 2 * reading["scale"])
        return IndependentModel(scaling, mean_covariance, 2 * reading["a"].item(), scale)
    raise ValueError(
        f'The prior for "{name}" must be stats.invwishart for {d} columns (or stats.invgamma '
        f"without loc, for one); got {name_of(prior[name])}."
    )
