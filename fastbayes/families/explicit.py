"""Explicit priors, read into the numbers that the kernels take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..priors import Flat
from ..priors.reading import read_distribution
from ..rows.table import Floats

# Past these a kernel's products would leave the range of a double, or its differences of log
# gamma functions would lose all their digits.
WEIGHTS = (1e-30, 1e15)  # shapes, degrees of freedom and other counts of imagined rows
SIZES = (1e-100, 1e100)  # variances and rates


def check_within(what: str, values: ArrayLike, limits: tuple[float, float]) -> None:
    values, (low, high) = np.asarray(values), limits
    for value in values[~((values >= low) & (values <= high))][:1]:
        remedy = " Change the data's units." if limits is SIZES else ""
        raise ValueError(f"{what} must lie between {low:g} and {high:g}; got {value:g}.{remedy}")


def name_of(prior: Any) -> str:
    reading = read_distribution(prior)
    if reading is not None:
        return f"stats.{reading.name}"
    return f"a dict of {list(prior)}" if isinstance(prior, Mapping) else type(prior).__name__


def prior_for(name: str, prior: Any) -> Any:
    """A family with one parameter takes its prior bare, or in a dict under that name."""
    return prior[name] if isinstance(prior, Mapping) and set(prior) == {name} else prior


def normal_prior(prior: Any, d: int, label: str) -> tuple[Floats, Floats]:
    """Return the mean and the covariance."""
    reading = read_distribution(prior)
    if reading is not None and reading.name == "norm":
        mean, sd = reading["loc"], reading["scale"]
        if _fit(d, mean, sd):
            check_within(f"{label}'s variance", sd.clip(1e-150, 1e150) ** 2, SIZES)
            return np.full(d, mean), np.diag(np.full(d, sd**2))
    elif reading and reading.name == "multivariate_normal" and len(reading["mean"]) == d:
        check_within(f"{label}'s variances", reading["cov"].diagonal(), SIZES)
        return reading["mean"], reading["cov"]
    raise ValueError(
        f"{label} must be stats.norm or stats.multivariate_normal for {d} columns; "
        f"got {name_of(prior)}."
    )


def beta_prior(prior: Any, d: int) -> Floats:
    """Return (a, b) for each column."""
    prior = prior_for("p", prior)
    if isinstance(prior, Flat) and prior.low <= 0 and prior.high >= 1:
        return np.ones((d, 2))
    reading = read_distribution(prior)
    if reading is not None and reading.name in ("beta", "uniform"):
        a, b = (reading.parameters.get(shape, np.ones(())) for shape in "ab")
        if _fit(d, a, b) and (reading["loc"] == 0).all() and (reading["scale"] == 1).all():
            weights = np.column_stack([np.full(d, a), np.full(d, b)])
            check_within("The prior's a and b", weights, WEIGHTS)
            return weights
    raise ValueError(
        f'The prior for "p" must be stats.beta on 0 to 1, for {d} columns; got {name_of(prior)}.'
    )


def gamma_prior(prior: Any, d: int) -> tuple[Floats, Floats]:
    """Return each column's shape and scale."""
    prior = prior_for("rate", prior)
    reading = read_distribution(prior)
    if reading is not None and reading.name in ("gamma", "expon"):
        shape, scale = reading.parameters.get("a", np.ones(())), reading["scale"]
        if _fit(d, shape, scale) and (reading["loc"] == 0).all():
            check_within("The prior's shape", shape, WEIGHTS)
            check_within("The prior's scale", scale, SIZES)
            return np.full(d, shape), np.full(d, scale)
    raise ValueError(
        f'The prior for "rate" must be stats.gamma without loc, for {d} columns; '
        f"got {name_of(prior)}."
    )


def dirichlet_prior(prior: Any) -> Floats:
    prior = prior_for("p", prior)
    reading = read_distribution(prior)
    if reading is None or reading.name != "dirichlet":
        raise ValueError(f'The prior for "p" must be stats.dirichlet; got {name_of(prior)}.')
    check_within("The prior's weights", reading["alpha"], WEIGHTS)
    return reading["alpha"]


def _fit(d: int, *values: Floats) -> bool:
    return {value.shape for value in values} <= {(), (1,), (d,)}
