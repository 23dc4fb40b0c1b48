"""The Gaussian and Student-t families, and the choice of their model from the prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..chains.settings import check_choice, check_positive
from ..priors import NormalInverseGamma, NormalInverseWishart
from ..priors.reading import read_distribution
from ..rows.profile import Profile, profile_columns
from ..rows.scaling import Scaling
from ..rows.table import Table
from .base import Family, Model
from .continuous import AxesModel, IndependentModel, WishartModel
from .explicit import SIZES, WEIGHTS, check_within, name_of, normal_prior
from .known_sd import checked_sd, known_sd_model

MOST_FULL_COLUMNS = 1000
EXCESSES = (1e-10, WEIGHTS[1])  # they are added to a count of columns
TAIL_DOFS = (0.1, 1e9)


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """Rows are normal about their component's ``mean``, with its ``covariance``.

    Parameters
    ----------
    covariance : {"full", "diag", "tied", "spherical"}
        Each component has its own matrix, or its own variance in each column; all have the same
        matrix; or each has one variance for all columns.
    sd : float or array of shape (n_rows,), optional
        A known standard deviation, the same in every column. Only the means are then unknown.

    Notes
    -----
    For "full" and "tied" the prior may be ``fb.priors.NormalInverseWishart``, or independent ones
    as in ``{"mean": stats.norm(0, 10), "variance": stats.invgamma(3, scale=20)}`` (with several
    columns, ``"covariance": stats.invwishart(...)``). For "diag" and "spherical" it is
    ``fb.priors.NormalInverseGamma``. With ``sd`` it is a normal prior for the mean.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.Gaussian("diag")
    Gaussian(covariance='diag', sd=None)
    """

    covariance: str = "full"
    sd: Any = None

    per_row: ClassVar[str] = "sd"

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ("full", "diag", "tied", "spherical"))
        if self.sd is not None:
            checked_sd(self.sd)

    def prepare(self, table: Table, prior: Any) -> tuple[Model, NDArray[np.int64] | None]:
        table, tied = table.numeric(), self.covariance == "tied"
        if self.sd is not None or "sd" in table.per_row:
            return known_sd_model(table, prior, self.sd), None
        conjugate = prior is None or isinstance(prior, NormalInverseGamma)
        if self.covariance in ("diag", "spherical") and (conjugate or table.n_columns > 1):
            return _axes_model(table, prior, self.covariance == "spherical")
        if conjugate or isinstance(prior, NormalInverseWishart):
            model, originals = _wishart_model(table, prior, "A Gaussian")
            return replace(model, tied=tied), originals
        return _independent_model(table, prior, tied), None


@dataclass(frozen=True, eq=False)
class StudentT(Family):
    """Rows are multivariate Student-t about their component's ``mean``: Gaussian with heavy tails.

    Parameters
    ----------
    dof : float
        The degrees of freedom. Fewer give heavier tails.

    Notes
    -----
    An explicit prior is ``fb.priors.NormalInverseWishart``, for the mean and the scale matrix.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.families.StudentT()
    StudentT(dof=4.0)
    """

    dof: float = 4.0

    def __post_init__(self) -> None:
        check_positive("dof", self.dof, optional=False)
        check_within("dof", self.dof, TAIL_DOFS)

    def prepare(self, table: Table, prior: Any) -> tuple[Model, NDArray[np.int64] | None]:
        model, originals = _wishart_model(table.numeric(), prior, "A Student-t")
        return replace(model, tail_dof=float(self.dof)), originals


def _profile(table: Table, drop_dependent: bool) -> Profile:
    table.refuse_empty_columns()
    return profile_columns(table, drop_dependent)


def check_width(table: Table) -> None:
    if table.n_columns > MOST_FULL_COLUMNS:
        raise ValueError(
            f"X has {table.n_columns:,} columns; full covariances are limited to "
            f'{MOST_FULL_COLUMNS:,}. Use fb.families.Gaussian("diag"), or reduce the columns first.'
        )


def _check_conjugate(kappa: Any, excess: float, scales: Any) -> None:
    check_within("The prior's kappa or precision", kappa, WEIGHTS)
    check_within(
        "The prior's shape, or its dof less the columns after the first,", excess, EXCESSES
    )
    check_within("The prior's scale", scales, SIZES)


def _wishart_model(
    table: Table, prior: Any, subject: str
) -> tuple[WishartModel, NDArray[np.int64] | None]:
    check_width(table)
    d = table.n_columns
    if prior is None:
        profile = _profile(table, drop_dependent=True)
        return WishartModel(profile.scaling, profile.resolution), profile.originals
    if isinstance(prior, NormalInverseGamma) and d == 1:
        mean, precision = prior.expanded(1)
        prior = NormalInverseWishart(mean, precision[0, 0], 2 * prior.shape, 2 * prior.scale)
    if not isinstance(prior, NormalInverseWishart):
        raise ValueError(
            f"{subject} with a full covariance cannot use {name_of(prior)} as its prior. "
            "Give fb.priors.NormalInverseWishart."
        )
    mean, scale = prior.expanded(d)
    _check_conjugate(prior.kappa, prior.dof - (d - 1), scale.diagonal())
    return WishartModel(Scaling.of_all(mean), np.zeros(d), scale, prior.kappa, prior.dof), None


def _axes_model(
    table: Table, prior: Any, spherical: bool
) -> tuple[Model, NDArray[np.int64] | None]:
    d = table.n_columns
    if prior is None:
        profile = _profile(table, drop_dependent=False)
        scaling, resolution = profile.scaling, profile.resolution
        if spherical:
            ratios = scaling.scale / scaling.scale.max()
            ratios /= np.sqrt(np.mean(ratios**2))
            scaling, resolution = (
                replace(scaling, scale=scaling.scale / ratios),
                resolution * ratios,
            )
        return AxesModel(scaling, spherical, resolution), profile.originals
    if not isinstance(prior, NormalInverseGamma):
        raise ValueError(
            f"A diagonal or spherical Gaussian cannot use {name_of(prior)} as its prior. "
            "Give fb.priors.NormalInverseGamma."
        )
    mean, kappa = prior.mean, prior.precision
    if np.ndim(kappa) == 2 and np.count_nonzero(kappa) == len(kappa):
        kappa = np.diag(kappa)
    if not {np.shape(mean), np.shape(kappa)} <= {(), (d,)}:
        raise ValueError(f"The prior's mean and precision must be numbers, or {d} numbers each.")
    _check_conjugate(kappa, prior.shape, prior.scale)
    scaling, scale = Scaling.of_all(np.full(d, mean, float)), np.array(2.0 * prior.scale)
    return AxesModel(scaling, spherical, np.zeros(d), scale, kappa, 2 * prior.shape), None


def _independent_model(table: Table, prior: Any, tied: bool) -> IndependentModel:
    check_width(table)
    if not isinstance(prior, Mapping) or set(prior) not in (
        {"mean", "variance"},
        {"mean", "covariance"},
    ):
        raise ValueError(
            f"A Gaussian cannot use {name_of(prior)} as its prior. Give "
            'fb.priors.NormalInverseWishart, or a dict of "mean" and "variance" or "covariance".'
        )
    d = table.n_columns
    centre, mean_covariance = normal_prior(prior["mean"], d, 'The prior for "mean"')
    name = "variance" if "variance" in prior else "covariance"
    reading = read_distribution(prior[name])
    if reading is not None and reading.name == "invwishart" and len(reading["scale"]) == d:
        dof, scale = float(reading["df"]), reading["scale"]
    elif reading is not None and reading.name == "invgamma" and d == 1 and reading["loc"] == 0:
        dof, scale = 2 * reading["a"].item(), np.full((1, 1), 2 * reading["scale"])
    else:
        raise ValueError(
            f'The prior for "{name}" must be stats.invwishart for {d} columns (or stats.invgamma '
            f"without loc, for one); got {name_of(prior[name])}."
        )
    _check_conjugate(1.0, dof - (d - 1), scale.diagonal())
    return IndependentModel(Scaling.of_all(centre), mean_covariance, dof, scale, tied)
